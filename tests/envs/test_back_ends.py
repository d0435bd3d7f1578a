"""What every back end must do, and how one is chosen."""

import os
from contextlib import closing

import numpy as np
import pytest
import stable_baselines3 as sb3
from stable_baselines3.common.monitor import Monitor

import sb3_mujoco as sm
from sb3_mujoco.config.env_options import VecEnvOptions
from sb3_mujoco.config.extras import EXTRAS
from sb3_mujoco.config.imports import Importer
from sb3_mujoco.envs.back_ends import (
    BACK_ENDS,
    VecEnvRequest,
    choose_back_end,
    evaluation_back_end,
    give_same_episodes,
)
from sb3_mujoco.envs.lookup import find_source
from sb3_mujoco.errors import ConfigError
from tests.support import assert_equal, needs, python, random_actions, rollout, tiny, whole_steps
from tests.user_code import COUNTER, Counter

#: For each back end, a cart that swings a pole up.
TASKS = {
    **dict.fromkeys(("batch", "dummy", "subproc", "shmem", "envpool"), "dmc-cartpole-swingup"),
    "playground": "playground-CartpoleSwingup",
}
#: A value other than the default for each key that a back end may be unable to honour.
VALUES = {
    "action_repeat": 2,
    "episode_length": 9,
    "env_kwargs": {"time_limit": 1},
    "randomize": {"action_delay": 1},
    "pixels": True,
    "distractors": {"noise_dims": 2},
    "monitor_kwargs": {"info_keywords": ["x"]},
    "discretize": 3,
    "delay_reward": 2,
    "env_wrapper": "tests.user_code.AddReward",
}
SHORT_EPISODES = {"action_repeat": 3, "episode_length": 10}


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(name, marks=pytest.mark.slow if back_end.extra else [])
        for name, back_end in BACK_ENDS.items()
    ],
)
def name(request):
    if extra := BACK_ENDS[request.param].extra:
        needs(EXTRAS[extra])
    return request.param


@pytest.fixture(scope="module")
def venv(name):
    """Three envs whose episodes last 10 frames, which are 4 timesteps."""
    with closing(sm.make_vec_env(TASKS[name], 3, vec_env=name, **SHORT_EPISODES)) as made:
        yield made


def request_for(env_id, render_mode=None, **options):
    return VecEnvRequest(find_source(env_id, Importer()), VecEnvOptions.parse(options), render_mode)


def test_every_back_end_in_the_table_has_a_task():
    assert TASKS.keys() == BACK_ENDS.keys()


def test_the_table_imports_nothing_heavy():
    program = (
        "import sys; from sb3_mujoco.envs.back_ends import BACK_ENDS; print(*BACK_ENDS); "
        "heavy = {'torch', 'stable_baselines3', 'gymnasium', 'mujoco', 'numpy', 'pydantic'}; "
        "print(sorted(heavy & set(sys.modules)))"
    )
    assert python("-c", program)[0].splitlines() == [" ".join(BACK_ENDS), "[]"]


def test_a_key_that_it_cannot_honour_is_refused_by_name(name):
    back_end = BACK_ENDS[name]
    assert set(back_end.refused_keys) <= VALUES.keys()
    for key, value in VALUES.items():
        expected = f"cannot honour {key}" if key in back_end.refused_keys else None
        assert back_end.obstacle(request_for(TASKS[name], **{key: value})) == expected
    around_it = {"normalize": True, "frame_stack": 2, "reward_scale": 2}
    assert back_end.obstacle(request_for(TASKS[name], **around_it)) is None


@pytest.mark.slow
@pytest.mark.parametrize("name", ["envpool", "playground"])
def test_other_engines_have_the_options_that_need_no_model(name):
    needs(EXTRAS[name])

    def play(actions, **options):
        with closing(sm.make_vec_env(TASKS[name], 2, vec_env=name, seed=0, **options)) as env:
            env.reset()
            steps = rollout(env, actions)
            return np.array([step[0] for step in steps]), np.array([step[1] for step in steps])

    observations, rewards = play(np.array([0, 1, -1, 1])[:, None, None] * np.ones((2, 1)))
    options = {"discretize": 3, "delay_reward": 2, "randomize": {"action_delay": 1}}
    changed, paid = play(np.array([2, 0, 2, 1])[:, None] * np.ones(2, int), **options)
    assert_equal(changed, observations)
    np.testing.assert_allclose(paid[1::2], rewards[::2] + rewards[1::2], rtol=1e-5)
    assert not paid[::2].any()
    with pytest.raises(ConfigError, match=r"cannot honour randomize\.body_mass"):
        chosen(TASKS[name], name, randomize={"body_mass": {"scale": 2}})


@pytest.mark.gl
def test_it_draws_or_says_that_it_cannot(name):
    options = {"vec_env": name, "render_mode": "rgb_array"}
    if BACK_ENDS[name].can_draw:
        with closing(sm.make_vec_env(TASKS[name], **options)) as env:
            env.reset()
            assert env.get_images()[0].std() > 10
    else:
        with pytest.raises(ConfigError, match="cannot draw"):
            sm.make_vec_env(TASKS[name], **options)


@pytest.mark.slow
def test_a_seed_gives_dummys_episodes_exactly_where_that_is_declared(name, venv):
    def play(env):
        env.seed(4)
        return np.array([env.reset(), *(step[0] for step in rollout(env, random_actions(env, 9)))])

    with closing(sm.make_vec_env(TASKS[name], 3, vec_env="dummy", **SHORT_EPISODES)) as dummy:
        is_same = np.array_equal(play(venv), play(dummy))
    assert BACK_ENDS[name].same_episodes_as_dummy == is_same
    assert give_same_episodes(name, "dummy") == is_same
    assert give_same_episodes(name, name)
    evaluating = evaluation_back_end(name, request_for(TASKS[name], n_envs=2))
    assert (evaluating == name) == is_same
    assert give_same_episodes(evaluating, "dummy")


def test_arrays_have_the_declared_shapes_and_types_and_are_never_reused(venv):
    first = venv.reset()
    kept = first.copy()
    observations, rewards, dones, infos = venv.step(np.ones((3, 1), np.float32))
    assert observations.shape == (3, 5)
    assert observations.dtype == venv.observation_space.dtype
    assert rewards.dtype == np.float32
    assert dones.dtype == np.bool_
    assert len({id(info) for info in infos}) == 3
    assert_equal(first, kept)
    assert venv.env_is_wrapped(Monitor) == [True] * 3
    assert not venv.has_attr("no_such_thing")


def test_a_seed_repeats_and_each_env_and_episode_starts_elsewhere(venv):
    def play(seed):
        venv.seed(seed)
        return [venv.reset(), *(step[0] for step in rollout(venv, random_actions(venv, 8)))]

    observations = play(1)
    assert_equal(observations, play(1))
    starts = np.vstack([*observations[::4], play(7)[0]])
    assert len(np.unique(starts, axis=0)) == 12


def test_an_episode_ends_and_the_next_begins_in_the_same_step(venv):
    venv.reset()
    for _ in range(2):
        steps = [venv.step(np.full((3, 1), 5.0)) for _ in range(4)]
        assert [step[2].tolist() for step in steps] == [[False] * 3] * 3 + [[True] * 3]
        assert not any("episode" in info or info["TimeLimit.truncated"] for info in steps[2][3])
        for index, info in enumerate(steps[-1][3]):
            assert info["TimeLimit.truncated"]
            assert info["episode"]["l"] == 4
            assert info["episode"]["r"] == pytest.approx(sum(s[1][index] for s in steps), abs=2e-6)
            # Pushed with the clipped force for 0.1 s, the cart moves at 1 m/s. A new one stands.
            assert info["terminal_observation"][3] == pytest.approx(0.97, abs=0.06)
            assert abs(steps[-1][0][index, 3]) < 0.05


def test_no_stored_transition_spans_two_episodes(venv):
    model = sb3.SAC(
        "MlpPolicy", venv, learning_starts=999, buffer_size=99, policy_kwargs={"net_arch": [4]}
    )
    model._sample_action = lambda *_: (np.ones((3, 1)), np.ones((3, 1)))
    buffer = model.learn(36).replay_buffer
    gained = (buffer.next_observations - buffer.observations)[:12, :, 3]
    np.testing.assert_allclose(gained.T, [[0.29, 0.29, 0.29, 0.097] * 3] * 3, atol=0.01)
    assert_equal(buffer.timeouts[:12, 0], np.array([0, 0, 0, 1] * 3))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("env_id", "options"), [("Hopper-v5", {}), (COUNTER, {"env_kwargs": {"as_dict": True}})]
)
def test_shared_memory_gives_what_dummy_gives_infos_included(env_id, options):
    def play(back_end):
        with closing(sm.make_vec_env(env_id, 5, seed=0, vec_env=back_end, **options)) as env:
            return env.reset(), whole_steps(env, random_actions(env, 30))

    assert_equal(play("shmem"), play("dummy"))


@pytest.mark.slow
def test_shared_memory_reaches_each_env_in_its_worker():
    with closing(
        sm.ShmemVecEnv([lambda n=n: Counter(length=n) for n in range(5)], n_workers=2)
    ) as env:
        env.set_attr("length", 9, [1, 4])
        assert env.get_attr("length") == [0, 9, 2, 3, 9]
        assert env.env_method("reset", seed=1, indices=3)[0][0] == [1]
        with pytest.raises(AttributeError):
            env.get_attr("no_such_thing")
        assert len(env.processes) == 2
        assert env.reset().shape == (5, 1)


def chosen(env_id, vec_env="auto", **options):
    return choose_back_end(vec_env, request_for(env_id, **options))


def test_auto_takes_batch_wherever_it_can_serve_and_so_do_evaluations(messages):
    for n_envs in (1, 64):
        assert chosen("dmc-dog-run", n_envs=n_envs, **SHORT_EPISODES) == "batch"
        assert chosen("Ant-v5", n_envs=n_envs, normalize=True, frame_stack=2) == "batch"
    assert chosen("Ant-v4") == chosen("dmc-stacker-stack_2") == "batch"
    assert chosen("Ant-v5", env_wrapper=VALUES["env_wrapper"]) == "dummy"
    assert messages() == []
    for training in ("batch", "envpool", "shmem"):
        assert evaluation_back_end(training, request_for("Ant-v5", "rgb_array")) == "batch"
        assert evaluation_back_end(training, request_for("Ant-v5", "human")) == "dummy"
        assert evaluation_back_end(training, request_for("Ant-v5", delay_reward=2)) == "batch"


def test_auto_picks_by_rule_and_never_envpool(messages):
    needs("envpool")
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("One core gets no workers.")
    workers = "shmem"
    assert chosen("dmc-humanoid_CMU-run", n_envs=7) == workers
    assert chosen("dmc-humanoid-run", n_envs=8, delay_reward=2) == "batch"
    assert chosen("dmc-humanoid-run", n_envs=8, env_wrapper=VALUES["env_wrapper"]) == workers
    assert chosen("dmc-cartpole-balance", n_envs=2, pixels=True) == workers
    assert chosen("Reacher-v5", n_envs=7) == chosen("dmc-humanoid_CMU-run") == "batch"
    assert chosen(COUNTER, n_envs=64) == "batch"
    assert chosen("Humanoid-v4", n_envs=8) == workers
    assert messages() == []


@pytest.mark.slow
def test_auto_steps_a_playground_task_in_one_call_unless_each_env_is_wrapped():
    needs("mujoco_playground")
    assert chosen(TASKS["playground"], n_envs=8) == "playground"
    assert chosen(TASKS["playground"], n_envs=8, discretize=3) == "playground"
    assert chosen(TASKS["playground"], n_envs=8, env_wrapper=VALUES["env_wrapper"]) == "dummy"


def test_one_usable_core_gets_no_workers():
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    try:
        assert chosen("dmc-humanoid_CMU-run", n_envs=7) == "batch"
    finally:
        os.sched_setaffinity(0, cores)


@pytest.mark.parametrize(
    ("back_end", "env_id", "options", "cause"),
    [
        ("envpool", "dmc-cheetah-run", {"pixels": True, "discretize": 3}, "cannot honour pixels"),
        ("envpool", "Ant-v5", {"env_kwargs": {"ctrl_cost_weight": 0}}, "cannot honour env_kwargs"),
        ("envpool", "Pendulum-v1", {}, "does not have the task"),
        ("batch", "Ant-v5", {"env_wrapper": VALUES["env_wrapper"]}, "cannot honour env_wrapper"),
    ],
)
def test_a_named_back_end_that_cannot_honour_the_config_says_why(back_end, env_id, options, cause):
    with pytest.raises(ConfigError, match=f"The {back_end} back end {cause}.* Use --vec-env auto"):
        chosen(env_id, back_end, **options)


def test_a_misspelt_back_end_is_refused_with_the_names():
    with pytest.raises(ConfigError, match=r"vec_env: .*subproc.*Did you mean 'shmem'"):
        sm.make_vec_env(COUNTER, vec_env="shmen")
    with pytest.raises(ConfigError, match=r"vec_env: .*subproc"):
        tiny(vec_env="shmen")
