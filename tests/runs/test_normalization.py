from pathlib import Path

import numpy as np
import pytest
from stable_baselines3.common.vec_env import VecNormalize

import sb3_mujoco as sm
from sb3_mujoco.errors import InputError, RunError
from tests.support import assert_equal, random_actions, rollout
from tests.user_code import COUNTER

SETTINGS = {"clip_obs": 1.25, "clip_reward": 2.0, "gamma": 0.8, "epsilon": 1e-3}


def used(as_dict=False, **settings):
    """SB3's own VecNormalize, after some steps."""
    keys = {"norm_obs_keys": ["count"]} if as_dict else {}
    env = VecNormalize(
        sm.make_vec_env(COUNTER, env_kwargs={"as_dict": as_dict}), **keys, **settings
    )
    env.reset()
    rollout(env, random_actions(env, 15))
    return env


@pytest.mark.parametrize("into_a_normalizer", [False, True])
@pytest.mark.parametrize("as_dict", [False, True])
@pytest.mark.parametrize("off", [{}, {"norm_obs": False}, {"norm_reward": False}])
def test_a_loaded_normalizer_goes_on_like_the_saved_one(off, as_dict, into_a_normalizer):
    saved = used(as_dict, **SETTINGS, **off)
    sm.save_normalization(saved, "statistics.npz")
    fresh = sm.make_vec_env(COUNTER, normalize=into_a_normalizer, env_kwargs={"as_dict": as_dict})
    loaded = sm.load_normalization("statistics.npz", fresh)
    actions = random_actions(saved, 12)
    assert_equal(*([env.reset(), rollout(env, actions)] for env in (saved, loaded)))
    arrays = dict(np.load("statistics.npz", allow_pickle=False))  # It raises on a pickled one.
    assert {"settings", "returns/mean"} <= arrays.keys()


def test_an_evaluation_env_follows_the_statistics_and_never_changes_them():
    training = used()
    evaluation = sm.share_normalization(training, sm.make_vec_env(COUNTER))
    rollout(training, random_actions(training, 7))
    mean, variance, count = (vars(training.obs_rms)[name] for name in ("mean", "var", "count"))
    evaluation.reset()
    observations, rewards, _, _ = evaluation.step(np.zeros((1, 1)))
    assert observations[0] == pytest.approx((2 - mean) / np.sqrt(variance))
    assert (rewards.tolist(), evaluation.get_original_obs().tolist()) == ([1], [[2]])
    assert training.obs_rms.count == count


def test_what_does_not_fit_is_refused():
    sm.save_normalization(used(), "statistics.npz")
    with pytest.raises(RunError, match=r"\(1,\).*\(17,\)"):
        sm.load_normalization("statistics.npz", sm.make_vec_env("cheetah-run"))
    with pytest.raises(RunError, match=r"absent\.npz"):
        sm.load_normalization("absent.npz", used())
    Path("junk.npz").write_text("junk")
    with pytest.raises(RunError, match="not a whole normalization file"):
        sm.load_normalization("junk.npz", used())
    with pytest.raises(InputError, match="no VecNormalize"):
        sm.save_normalization(sm.make_vec_env(COUNTER), "none.npz")
