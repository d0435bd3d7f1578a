"""One seed and the same actions give the same episodes on every back end, with every option."""

import random
from contextlib import ExitStack, closing

import cloudpickle
import pytest

import sb3_mujoco as sm
from sb3_mujoco.config.env_options import VecEnvOptions
from sb3_mujoco.envs.vec import shmem
from sb3_mujoco.machine import CORES_VARIABLE
from sb3_mujoco.runs.state_file import state_from_bytes, state_to_bytes
from sb3_mujoco.workers import start_workers
from tests.support import assert_close, assert_equal, random_actions, whole_steps
from tests.user_code import Goal
from tests.user_tasks import Learner

BACK_ENDS = ["dummy", "batch", "shmem", "subproc"]
N_ENVS, TIMESTEPS = 3, 25
DISTURBED = {"action_delay": [0, 2], "observation_noise": 0.01}
DRAWN = {"body_mass": {"scale": [0.5, 2], "also": "body_inertia"}, "gravity": {"scale": [0.9, 1.1]}}
OPTIONS = {
    "env_kwargs": {"gain": 2},
    "episode_length": 7,
    "action_repeat": 3,
    "randomize": {
        **DRAWN,
        **DISTURBED,
        "pushes": {"body": "pole", "force": [0, 1], "every_seconds": 0.1},
    },
    "distractors": {"noise_dims": 2, "noise_scale": [0.1, 1, 2]},
    "pixels": {"size": 12, "quality": "fast", "with_state": True},
    "monitor_kwargs": {"info_keywords": ["reward_near"]},
    "discretize": 3,
    "delay_reward": 4,
    "env_wrapper": "tests.user_code.AddReward",
    "vec_env_wrapper": "stable_baselines3.common.vec_env.VecCheckNan",
    "frame_stack": 2,
    "privileged": True,
    "normalize": True,
    "reward_scale": 0.5,
}
#: They need no more than a Gymnasium env with continuous actions.
FOR_ANY_ENV = {
    **{key: OPTIONS[key] for key in "action_repeat discretize delay_reward frame_stack".split()},
    "episode_length": 20,
    "randomize": DISTURBED,
}
FOR_MUJOCO = {**FOR_ANY_ENV, "randomize": DRAWN | DISTURBED, "distractors": OPTIONS["distractors"]}


def combination(seed):
    keys = random.Random(seed).sample(sorted(OPTIONS.keys() - {"pixels"}), 7)
    return {key: OPTIONS[key] for key in keys}


CASES = {
    "no option": (Learner, {}),
    **{key: (Learner, {key: value}) for key, value in OPTIONS.items()},
    **{f"combination {seed}": (Learner, combination(seed)) for seed in range(5)},
    "dm_control": ("dmc-reacher-hard", FOR_MUJOCO),
    "Gymnasium": ("Hopper-v5", FOR_MUJOCO),
    "no MuJoCo": (Goal, FOR_ANY_ENV),
}


def test_every_option_has_a_case():
    """test_pixels.py has the encoder, and the others choose no episode."""
    others = {"n_envs", "seed", "conventions", "normalize_first", "encoder"}
    assert VecEnvOptions.model_fields.keys() - others == OPTIONS.keys()


def serve_one_after_another(pipe):
    while True:
        cloudpickle.loads(pipe.recv_bytes())(pipe)


@pytest.fixture(scope="module")
def started_workers():
    started = start_workers([serve_one_after_another] * (N_ENVS + 2))
    yield started
    for worker in started:
        worker.kill()


@pytest.fixture
def reused_workers(started_workers, monkeypatch):
    """A start of Python takes longer than all else, so the same processes serve every case."""
    idle = iter(started_workers)

    def start(functions):
        return [(worker := next(idle)).start(function) or worker for function in functions]

    monkeypatch.setenv(CORES_VARIABLE, "2")
    monkeypatch.setattr(shmem, "start_workers", start)
    monkeypatch.setattr(shmem, "stop_workers", lambda own, last: [x.send(last) for x in own])


def stored_state(venv):
    return state_from_bytes(state_to_bytes(sm.get_state(venv)))


@pytest.mark.slow
@pytest.mark.parametrize(
    "case", [pytest.param(x, marks=[pytest.mark.gl] * (x == "pixels")) for x in CASES]
)
def test_all_back_ends_give_the_same_episodes_and_take_each_others_states(case, reused_workers):
    env, options = CASES[case]
    # dm_control's and Gymnasium's own arithmetic rounds the last bit otherwise than ours.
    assert_alike = assert_close if case in ("dm_control", "Gymnasium") else assert_equal
    names = [name for name in BACK_ENDS if name != "batch" or "env_wrapper" not in options]
    with ExitStack() as cleanup:
        venvs = [
            cleanup.enter_context(closing(sm.make_vec_env(env, N_ENVS, vec_env=name, **options)))
            for name in names
        ]
        actions = random_actions(venvs[0], 2 * TIMESTEPS)

        def start(venv, seed):
            venv.seed(seed)
            return venv.reset(), whole_steps(venv, actions[:TIMESTEPS])

        def go_on(venv):
            return [step[:4] for step in whole_steps(venv, actions[TIMESTEPS:])]

        starts = [start(venv, 1) for venv in venvs]
        states, sequels = list(map(stored_state, venvs)), list(map(go_on, venvs))
        assert all(sum(step[2] for step in sequels[0]))
        for index, venv in enumerate(venvs):
            assert_alike((starts[index], sequels[index]), (starts[0], sequels[0]))
            for source, compare in ((index, assert_equal), (index - 1, assert_alike)):
                start(venv, 2)
                sm.set_state(venv, states[source])
                compare(go_on(venv), sequels[index])
