"""Training one of our algorithms beside its SB3 parent."""

from contextlib import suppress
from unittest import mock

import pytest
import torch

import sb3_mujoco as sm

#: How far rounding can move a layer's output.
ROUNDING = 1e-6


def twins(ours, theirs, timesteps, settings, env="Pendulum-v1", precision="fp32", **env_options):
    """Both, after learning from the same seed.

    Now and then a ReLU's input is within rounding of 0, or Adam magnifies a gradient that is only
    rounding, and the two rightly part ways. Which seeds that befalls depends on the CPU. A seed is
    passed over only if a change of that size parts SB3 from itself too.
    """

    def learn(cls, seed, **own):
        venv = sm.make_vec_env(env, **{"episode_length": 25, **env_options})
        copies = {k: dict(v) if isinstance(v, dict) else v for k, v in settings.items()}
        return cls(
            **{"policy": "MlpPolicy", **copies}, env=venv, seed=seed, device="cpu", **own
        ).learn(timesteps)

    def hangs_on_rounding(reference, seed):
        for edge in (-ROUNDING, ROUNDING):
            with mock.patch.object(torch.nn.ReLU, "forward", lambda _, x, by=edge: (x + by).relu()):
                if not agree(reference, learn(theirs, seed)):
                    return True
        return False

    for seed in range(3):
        pair = learn(ours, seed, precision=precision), learn(theirs, seed)
        if precision != "fp32" or agree(*pair) or not hangs_on_rounding(pair[1], seed):
            break
    return pair


def agree(one, other):
    with suppress(AssertionError):
        assert_close_weights(one, other)
        return True
    return False


def assert_close_weights(ours, theirs, tolerance=2e-5):
    """The tolerance is a small part of one Adam step, which moves a weight by up to 3e-4."""
    torch.testing.assert_close(
        ours.policy.state_dict(), theirs.policy.state_dict(), atol=tolerance, rtol=0
    )


def assert_same_log(ours, theirs):
    logs = [
        {key: float(value) for key, value in model.logger.name_to_value.items() if "train/" in key}
        for model in (ours, theirs)
    ]
    assert len(logs[1]) >= 4
    assert logs[0] == pytest.approx(logs[1], rel=2e-3, abs=1e-6)
