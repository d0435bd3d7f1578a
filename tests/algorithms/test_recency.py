"""Recent replay. The observation of `Clock` is the time at which it was stored."""

import numpy as np
import pytest
from stable_baselines3.common.buffers import ReplayBuffer

import sb3_mujoco as sm
from sb3_mujoco.algorithms.replay.recency import RecentDraws
from sb3_mujoco.errors import ConfigError
from tests.algorithms.test_right_results import Clock, filled
from tests.support import tiny
from tests.training.test_resume import check_exact


def drawn_ages(buffer, share, span, size=200_000):
    """The rank of each drawn time among those that are stored, as a share."""
    np.random.seed(0)
    times = buffer.observations[: buffer.size()].ravel()
    drawn = times[RecentDraws(buffer, share, span).places(size)]
    return 1 - (np.sort(times).searchsorted(drawn) + 0.5) / len(times)


@pytest.mark.parametrize(
    ("steps", "kept_share"), [(200, 0), (320, 0), (777, 0), (200, 0.4), (330, 0.4), (2015, 0.4)]
)
def test_ages_fall_off_exponentially_however_the_buffer_is_laid_out(steps, kept_share):
    ages = drawn_ages(filled(steps, kept_share=kept_share), share=0.6, span=0.2)
    for age in (0.05, 0.1, 0.3, 0.6, 0.9):
        recent = (1 - np.exp(-age / 0.2)) / (1 - np.exp(-1 / 0.2))
        assert (ages < age).mean() == pytest.approx(0.6 * recent + 0.4 * age, abs=0.005)


@pytest.mark.parametrize("cls", [sm.SAC, sm.TD3, sm.TQC, sm.CrossQ, sm.XQC, sm.FlashSAC])
def test_the_compiled_step_gets_the_newest_transitions_of_all_envs(cls):
    class Watching(cls):
        def gradient_step(self, batch):
            return super().gradient_step(batch) | {"time": batch.observations.mean()}

    keys = {"recent_share": 1, "recent_span": 0.05, "policy_kwargs": {"net_arch": [4]}}
    model = Watching("MlpPolicy", sm.make_vec_env(Clock, 3), learning_starts=1200, seed=0, **keys)
    model.learn(1200).train(20, 256)
    assert (model.active_update, set(model._batches._drawn % 3)) == ("compiled", {0, 1, 2})
    assert model.logger.name_to_value["train/time"] == pytest.approx(380, abs=2)


@pytest.mark.parametrize("algo", ["xqc", "td3"])
def test_it_resumes_exactly_through_many_buffers(hook, algo):
    keys = {"buffer_size": 42, "n_timesteps": 200, "n_envs": 2, "kept_share": 0.2}
    check_exact(hook, algo, "dmc-cartpole-swingup", stops=(50, 134), recent_share=0.5, **keys)


def test_where_it_cannot_apply_that_is_said(messages):
    class Own(ReplayBuffer):
        def sample(self, *args):
            return super().sample(*args)

    assert tiny("td3", recent_share=0.5, fast=False).algo_kwargs["recent_share"] == 0
    model = sm.SAC("MlpPolicy", Clock(), recent_share=0.5, replay_buffer_class=Own)
    assert model.recent_share == 0
    assert messages() == [
        "With `fast: false`, SB3's own update runs, in which recent_share is 0.0.",
        "recent_share is not used: Own draws the batches.",
    ]
    with pytest.raises(ConfigError, match="recent_span"):
        tiny("sac", recent_span=0)
