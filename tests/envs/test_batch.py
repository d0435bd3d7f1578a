"""The `batch` back end can stand wherever `dummy` stood, which is the truth here."""

import copy
import pickle
from contextlib import ExitStack, closing

import numpy as np
import pytest
from gymnasium.wrappers import TimeLimit
from stable_baselines3.common.vec_env import VecNormalize

import sb3_mujoco as sm
from sb3_mujoco.envs.batch import task_simulator
from sb3_mujoco.errors import DivergedError, SnapshotError
from tests.support import assert_close, assert_equal, random_actions, whole_steps

#: The resets of the first three change the model: a target, tendons and a terrain. Ant reads
#: positions that are a substep old, and Hopper falls within a few timesteps.
TASKS = ["dmc-reacher-hard", "dmc-point_mass-hard", "dmc-quadruped-escape", "Ant-v5", "Hopper-v5"]


@pytest.fixture
def make():
    """Makes three seeded envs with short episodes, and closes them after the test."""
    with ExitStack() as cleanup:

        def made(env_id, back_end="auto", n_envs=3, **options):
            options = {"seed": 1, "action_repeat": 3, "episode_length": 40, **options}
            venv = sm.make_vec_env(env_id, n_envs, vec_env=back_end, **options)
            return cleanup.enter_context(closing(venv))

        yield made


def play(venv, count, seed=0):
    return whole_steps(venv, random_actions(venv, count, seed))


def started(venv, count=17):
    """In the middle of a later episode."""
    venv.reset()
    play(venv, count)
    return venv


def without_reset_infos(steps):
    """A snapshot does not have them."""
    return [step[:4] for step in steps]


@pytest.mark.parametrize("env_id", ["dmc-cartpole-swingup", "Hopper-v5", "Humanoid-v5"])
@pytest.mark.parametrize("repeat", [1, 7])
def test_whole_episodes_end_where_dummys_do(env_id, repeat, make):
    options = {"action_repeat": repeat, "episode_length": None}
    count = (1003 if env_id.startswith("dmc") else 140) // repeat + 1
    batch, dummy = make(env_id, "batch", **options), make(env_id, "dummy", **options)
    assert_close(batch.reset(), dummy.reset())
    expected = play(dummy, count)
    assert_close(play(batch, count), expected)
    assert np.any([step[2] for step in expected], axis=0).all()


@pytest.mark.parametrize("env_id", TASKS)
@pytest.mark.parametrize(
    ("source", "target"), [("batch", "batch"), ("batch", "dummy"), ("dummy", "batch")]
)
def test_a_state_goes_on_in_other_envs(env_id, source, target, make):
    first, second = started(make(env_id, source)), make(env_id, target, seed=9)
    sm.set_state(second, sm.get_state(first))
    third = make(env_id, source, seed=8)
    sm.set_state(third, sm.get_state(second))  # before `second` has stepped
    expected = without_reset_infos(play(first, 16))
    assert_close(without_reset_infos(play(second, 16)), expected)
    assert_equal(without_reset_infos(play(third, 16)), expected)


@pytest.mark.parametrize("env_id", TASKS)
@pytest.mark.parametrize("count", [0, 5])
def test_looking_ahead_leaves_no_trace(env_id, count, make):
    looking, blind = (started(make(env_id, "batch"), count) for _ in range(2))
    with sm.freeze(looking):
        play(looking, 16, seed=1)
        looking.seed(7)
        looking.reset()
    assert_equal(without_reset_infos(play(looking, 16)), without_reset_infos(play(blind, 16)))


def test_the_state_of_another_task_or_number_of_envs_is_refused(make):
    state = sm.get_state(started(make("dmc-cheetah-run")))
    for env_id, n_envs in (("dmc-cheetah-run", 2), ("dmc-reacher-hard", 3), ("Ant-v5", 3)):
        with pytest.raises(SnapshotError):
            sm.set_state(make(env_id, n_envs=n_envs), state)


@pytest.mark.parametrize("env_id", ["dmc-walker-walk", "Ant-v5"])
def test_threads_change_nothing(env_id, make, monkeypatch):
    def with_cores(cores):
        monkeypatch.setattr(task_simulator, "usable_cores", lambda: cores)
        venv = make(env_id, n_envs=8)
        assert venv.episodes.simulator.sim.nthread == cores
        assert make("dmc-cheetah-run", n_envs=8).episodes.simulator.sim.nthread == 1
        return venv.reset(), play(venv, 16)

    assert_equal(with_cores(3), with_cores(1))


@pytest.mark.parametrize("env_id", ["dmc-walker-walk", "HalfCheetah-v5", "Humanoid-v5"])
def test_diverged_physics_ends_one_episode_as_in_dummy(env_id, make):
    batch, dummy = make(env_id, "batch", 6), started(make(env_id, "dummy", 6), 2)
    dummy.envs[4].get_wrapper_attr("scene").data.qfrc_applied[:] = 1e30
    sm.set_state(batch, sm.get_state(dummy))
    steps = without_reset_infos(play(batch, 16))
    assert_close(steps, without_reset_infos(play(dummy, 16)))
    diverged = [["physics_diverged" in info for info in step[3]] for step in steps]
    assert np.argwhere(diverged).tolist() == [[0, 4]]


@pytest.mark.parametrize("env_id", ["dmc-walker-walk", "HalfCheetah-v5"])
def test_a_nan_action_is_an_error_and_no_divergence(env_id, make):
    venv = started(make(env_id), 1)
    with pytest.raises(DivergedError, match="not a number"):
        venv.step(np.full((3, 6), [[0], [np.nan], [0]]))


def test_actions_may_be_lists_or_have_one_number_for_each_env(make):
    batch, dummy = (started(make("dmc-cartpole-swingup", name)) for name in ("batch", "dummy"))
    actions = [[[0.1], [1], [-3]], np.array([0.5, -1, 0]), np.ones((3, 1), int)]
    assert_close(whole_steps(batch, actions), whole_steps(dummy, actions))


def test_envs_without_a_seed_start_elsewhere_and_need_a_reset(make):
    venv, other = (make("dmc-cheetah-run", seed=None) for _ in range(2))
    with pytest.raises(RuntimeError, match="reset"):
        play(venv, 1)
    assert len(np.unique(np.vstack([venv.reset(), other.reset()]), axis=0)) == 6


@pytest.mark.gl
@pytest.mark.parametrize("env_id", ["dmc-reacher-hard", "dmc-quadruped-escape", "Hopper-v5"])
def test_it_draws_what_dummy_draws_and_goes_on_as_before(env_id, make):
    def film(venv):
        venv.reset()
        return venv.render(), play(venv, 17), venv.get_images(), play(venv, 2)

    assert_close(film(make(env_id, "batch", 2)), film(make(env_id, "dummy", 2)))


def test_what_describes_the_envs_needs_no_single_envs(make, messages):
    def describe(venv):
        names = ("render_mode", "metadata", "spec", "observation_space", "action_space")
        with pytest.raises(AttributeError):
            venv.get_attr("no_such_thing")
        facts = venv.has_attr("model"), venv.env_is_wrapped(TimeLimit, 1), venv.metadata
        return [venv.get_attr(name, [0, 2]) for name in names], facts

    assert describe(make("Hopper-v5")) == describe(make("Hopper-v5", "dummy"))
    assert messages() == []


def _weaken_motors(venv):
    venv.envs[1].get_wrapper_attr("scene").model.actuator_gear[:] /= 2


#: What programs do with the single envs of a DummyVecEnv.
REACHES = {
    "get_attr": lambda venv: [scene.data.qpos.copy() for scene in venv.get_attr("scene")],
    "set_attr": lambda venv: (venv.set_attr("note", 5, 1), venv.get_attr("note", 1))[1],
    "env_method": lambda venv: venv.env_method("get_episode_rewards", indices=[0, 2]),
    "envs": _weaken_motors,
}


@pytest.mark.parametrize("env_id", ["dmc-reacher-hard", "Hopper-v5"])
@pytest.mark.parametrize("reach", REACHES)
@pytest.mark.parametrize("has_started", [True, False])
def test_a_program_that_reaches_for_single_envs_gets_them_and_is_told_once(
    env_id, reach, has_started, make, messages
):
    def program(venv):
        found = REACHES[reach](started(venv) if has_started else venv) or []
        first = play(venv, 3) if has_started else venv.reset()
        with sm.freeze(venv):
            play(venv, 2)
        venv.seed(3)
        return found, first, venv.reset(), play(venv, 16), venv.env_method("get_total_steps")

    batch, dummy = (make(env_id, name, normalize=True) for name in ("auto", "dummy"))
    assert_close(program(batch), program(dummy))
    assert ["needs single envs" in text for text in messages()] == [True]


def test_a_deep_copy_goes_on_by_itself(make):
    venv = started(make("dmc-reacher-hard", normalize=True).venv)
    with closing(copy.deepcopy(venv)) as twin:
        assert_close(play(twin, 16), play(venv, 16))


@pytest.mark.parametrize("env_id", ["dmc-cheetah-run", "Hopper-v5"])  # float32 and float64
@pytest.mark.parametrize("settings", [{}, {"norm_reward": False, "clip_obs": 1.0}])
def test_normalization_is_sb3s_bit_for_bit_and_pickles_as_sb3s(env_id, settings, make):
    ours = make(env_id, normalize=settings or True)
    theirs = VecNormalize(make(env_id), **settings)
    assert_equal(ours.reset(), theirs.reset())
    for training in (True, False):
        ours.training = theirs.training = training
        assert_equal(play(ours, 16), play(theirs, 16))
    loaded = pickle.loads(pickle.dumps(ours))
    assert type(loaded) is VecNormalize
    assert_equal(*([vars(each.obs_rms), vars(each.ret_rms)] for each in (loaded, theirs)))
