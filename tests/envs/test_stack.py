import numpy as np
import pytest
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

import sb3_mujoco as sm
from tests.support import assert_equal, random_actions, rollout
from tests.user_code import COUNTER, NegateRewards

STAY = np.zeros((1, 1), np.float32)


def test_a_stack_starts_each_episode_filled_with_its_first_frame():
    env = sm.make_vec_env(COUNTER, frame_stack=3, env_kwargs={"length": 2})
    assert env.reset().tolist() == [[1, 1, 1]]
    assert env.step(STAY)[0].tolist() == [[1, 1, 2]]
    observations, _, _, infos = env.step(STAY)
    assert observations.tolist() == [[1, 1, 1]]
    assert infos[0]["terminal_observation"].tolist() == [1, 2, 3]


@pytest.mark.parametrize("as_dict", [False, True])
def test_zero_padding_is_sb3s(as_dict):
    options = {"env_kwargs": {"length": 4, "as_dict": as_dict}}
    ours = sm.make_vec_env(COUNTER, 2, frame_stack={"n": 3, "padding": "zeros"}, **options)
    theirs = VecFrameStack(sm.make_vec_env(COUNTER, 2, **options), 3)
    actions = random_actions(ours, 9)
    assert ours.observation_space == theirs.observation_space
    assert_equal(ours.reset(), theirs.reset())
    for action in actions:
        assert_equal(ours.step(action)[:3], theirs.step(action)[:3])


def test_normalization_is_outermost_and_leaves_images_alone():
    env = sm.make_vec_env(COUNTER, normalize=True, frame_stack=2, env_kwargs={"as_dict": True})
    observations = env.reset()
    assert isinstance(env, VecNormalize)
    assert env.get_original_obs()["count"].tolist() == [[1, 1]]
    assert abs(observations["count"]).max() < 0.1
    assert_equal(observations["image"], np.ones((1, 6, 36, 36), np.uint8))
    assert observations["image"].dtype == np.uint8


def test_a_users_vec_wrapper_is_applied():
    env = sm.make_vec_env(COUNTER, vec_env_wrapper=NegateRewards)
    env.reset()
    assert env.step(STAY)[1].tolist() == [-1]


def test_freeze_covers_a_vec_env_and_its_wrappers():
    env = sm.make_vec_env(
        "reacher-easy", 2, seed=0, normalize=True, frame_stack=2, episode_length=6
    )
    env.reset()
    actions = random_actions(env, 10)
    with sm.freeze(env):
        expected = rollout(env, actions)
    assert_equal(rollout(env, actions), expected)
