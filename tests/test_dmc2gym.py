"""The old interface, against raw dm_control."""

import numpy as np
import pytest
from dm_control import suite
from gymnasium.utils.env_checker import check_env

import sb3_mujoco as sm
from sb3_mujoco import dmc2gym
from tests.support import assert_equal


def flat(step):
    return np.concatenate([np.ravel(entry) for entry in step.observation.values()])


def test_the_old_protocol_gives_dm_controls_float64_trajectory():
    env = dmc2gym.make("walker", "walk", seed=4, frame_skip=3, episode_length=10)
    raw = suite.load("walker", "walk", task_kwargs={"random": 4})
    np.testing.assert_array_equal(env.reset(), flat(raw.reset()), strict=True)
    assert env._max_episode_steps == 4
    assert env.unwrapped.spec.id == "dmc_walker_walk_4-v1"
    assert env.reward_range == (0, 3)
    assert env.state_space.dtype == np.float64
    for count in range(1, 5):
        action, before = env.action_space.sample(), raw.physics.get_state()
        steps = [raw.step(action) for _ in range(3)]
        observation, reward, done, info = env.step(action)
        assert_equal([observation, env.current_state], [flat(steps[-1])] * 2)
        assert_equal(
            [info["internal_state"], env.physics.get_state()], [before, raw.physics.get_state()]
        )
        assert reward == sum(step.reward for step in steps)
        assert info["discount"] == 1
        assert done is info["TimeLimit.truncated"] is (count == 4)


def test_seed_reseeds_the_task_and_a_second_call_takes_its_own_arguments():
    first, second = (dmc2gym.make("cartpole", "swingup", 1, frame_skip=skip) for skip in (1, 8))
    assert first._max_episode_steps == 1000
    assert second._max_episode_steps == 125
    start = first.reset()
    assert not np.array_equal(first.reset(), start)
    first.seed(1)
    assert_equal(first.reset(), start)


def test_the_tasks_time_limit_applies_too_and_freeze_works():
    env = dmc2gym.make("cartpole", "swingup", time_limit=0.03)
    env.reset()
    with sm.freeze(env):
        env.step(np.ones(1))
    assert [env.step(np.zeros(1))[2] for _ in range(3)] == [False, False, True]


@pytest.mark.gl
@pytest.mark.parametrize("channels_first", [True, False])
def test_pixels_and_render_are_dm_controls(channels_first):
    view = {"height": 30, "width": 40, "camera_id": 1, "channels_first": channels_first}
    env = dmc2gym.make("cheetah", "run", visualize_reward=False, from_pixels=True, **view)
    image, expected = env.reset(), env.physics.render(30, 40, 1)
    assert_equal(image, expected.transpose(2, 0, 1) if channels_first else expected)
    assert_equal(
        env.render(mode="rgb_array", height=20, width=24, camera_id=0),
        env.physics.render(20, 24, 0),
    )
    assert env.current_state.shape == env.state_space.shape == (17,)


@pytest.mark.filterwarnings("ignore::UserWarning:gymnasium")
def test_the_modern_protocol_passes_gymnasiums_checker():
    env = dmc2gym.make("finger", "spin", episode_length=4, frame_skip=2, gymnasium_api=True)
    check_env(env, skip_render_check=True, skip_close_check=True)
    env.reset()
    assert [env.step(np.zeros(2))[2:4] for _ in range(2)] == [(False, False), (False, True)]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"task_name": "rnu"}, "dmc-cheetah-run"),
        ({"from_pixels": True}, "visualize_reward"),
        ({"frame_skip": 0}, "frame_skip"),
    ],
)
def test_bad_arguments_are_named(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        dmc2gym.make(**{"domain_name": "cheetah", "task_name": "run", **arguments})


def test_old_scripts_find_what_they_reach_for():
    env = dmc2gym.make("cheetah", "run", frame_skip=4)
    env.reset()
    env.step(env.action_space.sample())
    assert (env._elapsed_steps, env.unwrapped._env._step_count) == (1, 4)
    assert env.env._env.physics is env.physics
    assert not hasattr(env.env, "env")
