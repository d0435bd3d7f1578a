import numpy as np
import pytest

import sb3_mujoco as sm
from sb3_mujoco.errors import ConfigError, DivergedError, SnapshotError
from tests.support import assert_equal, random_actions, rollout
from tests.user_code import COUNTER, AddReward, Explode


def episode(env, action):
    """The rewards, and how the episode ended."""
    env.reset(seed=0)
    rewards, ends = [], (False, False)
    while not any(ends):
        _, reward, *ends, info = env.step(np.full(env.action_space.shape, action, np.float32))
        rewards.append(reward)
    return rewards, tuple(ends), info


@pytest.mark.parametrize("env_id", ["dmc-cartpole-swingup", "dmc-lqr-lqr_2_1"])
def test_step_1000_truncates(env_id):
    rewards, ends, _ = episode(sm.make_env(env_id), 0.5)
    assert len(rewards) == 1000
    assert ends == (False, True)


def test_a_discount_of_zero_terminates():
    env = sm.make_env("dmc-lqr-lqr_2_1", seed=0)
    env.unwrapped.physics.data.qpos[:] = 0  # The task is solved at rest in the origin.
    env.unwrapped.physics.forward()
    assert env.step(np.zeros(1, np.float32))[2:4] == (True, False)


@pytest.mark.parametrize(("repeat", "timesteps"), [(4, 250), (3, 334)])
def test_action_repeat_sums_all_1000_rewards(repeat, timesteps):
    single, _, _ = episode(sm.make_env("dmc-cartpole-swingup"), 0.5)
    repeated, ends, info = episode(sm.make_env("dmc-cartpole-swingup", action_repeat=repeat), 0.5)
    assert len(repeated) == timesteps
    assert ends == (False, True)
    assert repeated[0] == pytest.approx(sum(single[:repeat]))
    assert info["episode"]["r"] == pytest.approx(sum(single))


@pytest.mark.parametrize(("env_id", "bound"), [("dmc-cheetah-run", 1), ("InvertedPendulum-v5", 3)])
def test_actions_are_clipped_to_the_tasks_bounds(env_id, bound):
    env = sm.make_env(env_id, episode_length=5)
    assert env.action_space.high.max() == bound
    assert episode(env, 50)[0] == episode(env, bound)[0]
    assert getattr(env.unwrapped, "physics", env.unwrapped).data.ctrl.max() == bound


def test_the_logged_return_is_raw_under_a_users_wrapper():
    env = sm.make_env(COUNTER, env_wrapper={AddReward: {"amount": "1e1"}})
    rewards, _, info = episode(env, 0)
    assert sum(rewards) == 110
    assert info["episode"]["r"] == 10


def test_an_episode_that_a_users_wrapper_ends_has_its_return():
    limit = {"gymnasium.wrappers.TimeLimit": {"max_episode_steps": 4}}
    assert episode(sm.make_env(COUNTER, env_wrapper=limit), 0)[2]["episode"]["r"] == 4


@pytest.mark.parametrize("env_id", ["dmc-walker-walk", "HalfCheetah-v5"])
def test_diverged_physics_ends_the_episode_with_finite_values(env_id):
    env = sm.make_env(env_id, env_wrapper={Explode: {"every": 4}})
    rewards, ends, info = episode(env, 0.1)
    assert len(rewards) == 4
    assert ends == (False, True)
    assert info["physics_diverged"]
    assert episode(env, 0.1)[0] == rewards
    assert np.isfinite(rewards).all()


@pytest.mark.parametrize("env_id", ["dmc-walker-walk", "HalfCheetah-v5"])
def test_a_nan_action_is_an_error_and_no_divergence(env_id):
    with pytest.raises(DivergedError, match="not a number"):
        episode(sm.make_env(env_id), np.nan)


@pytest.mark.parametrize(
    ("env_id", "options", "message"),
    [
        ("cheetah-run", {"action_repeats": 2}, "Did you mean 'action_repeat'"),
        ("cheetah-run", {"action_repeat": 0}, "action_repeat"),
        ("cheetah-run", {"env_kwargs": {"time_limt": 1}}, "Did you mean 'time_limit'"),
        ("Hopper-v5", {"env_kwargs": {"colour": 1}}, "colour.*env_kwargs"),
        ("Hopper-v5", {"env_wrapper": "pathlib.Path"}, "not a subclass of gymnasium"),
        ("Hopper-v5", {"env_wrapper": {AddReward: {"amout": 1}}}, "Did you mean 'amount'"),
    ],
)
def test_a_bad_option_is_named(env_id, options, message):
    with pytest.raises(ConfigError, match=message):
        sm.make_env(env_id, **options)


@pytest.mark.parametrize("env_id", ["Ant-v5", "Humanoid-v5", "dmc-reacher-hard", "dmc-lqr-lqr_6_2"])
def test_a_state_moves_to_another_env_with_the_next_reward_equal(env_id):
    first, second = (sm.make_env(env_id, seed=seed, action_repeat=2) for seed in (0, 1))
    actions = random_actions(first, 15)
    rollout(first, actions)
    sm.set_state(second, sm.get_state(first))
    assert_equal(rollout(second, actions), rollout(first, actions))


def test_freeze_restores_after_an_error_and_covers_gymnasiums_wrappers():
    wrappers = [
        "gymnasium.wrappers.NormalizeObservation",
        {"gymnasium.wrappers.FrameStackObservation": {"stack_size": 2}},
    ]
    env, twin = (sm.make_env("Hopper-v5", seed=0, env_wrapper=wrappers) for _ in range(2))
    actions = random_actions(env, 40)

    def look_ahead():
        with sm.freeze(env):
            rollout(env, actions)
            raise KeyError

    with pytest.raises(KeyError):
        look_ahead()
    assert_equal(rollout(env, actions), rollout(twin, actions))


def test_a_state_of_another_task_or_an_unknown_env_is_refused():
    with pytest.raises(SnapshotError, match="another task"):
        sm.set_state(sm.make_env("walker-walk"), sm.get_state(sm.make_env("cartpole-balance")))
    with pytest.raises(SnapshotError, match=r"Counter.*get_snapshot"):
        sm.get_state(sm.make_env(COUNTER, seed=0))
