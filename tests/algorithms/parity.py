"""Training one of our algorithms beside its SB3 parent."""

import pytest
import torch

import sb3_mujoco as sm


def twins(ours, theirs, timesteps, settings, env="Pendulum-v1", precision="fp32", **env_options):
    """Both, after learning from the same seed."""

    def learn(cls, **own):
        venv = sm.make_vec_env(env, **{"episode_length": 25, **env_options})
        copies = {k: dict(v) if isinstance(v, dict) else v for k, v in settings.items()}
        return cls("MlpPolicy", venv, seed=0, device="cpu", **copies, **own).learn(timesteps)

    return learn(ours, precision=precision), learn(theirs)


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
