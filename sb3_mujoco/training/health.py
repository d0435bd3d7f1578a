"""Noticing that learning has diverged, before anything is saved."""

import torch
from stable_baselines3.common.base_class import BaseAlgorithm

from sb3_mujoco.algorithms.base.finite import finite_loss
from sb3_mujoco.errors import DivergedError
from sb3_mujoco.runs.folder import Run


def check_losses(model: BaseAlgorithm) -> None:
    """Cheap enough to call after every update."""
    for name, value in model.logger.name_to_value.items():
        finite_loss(name, value)


def check_weights(model: BaseAlgorithm) -> None:
    if not all(torch.isfinite(weights).all() for weights in model.policy.parameters()):
        raise DivergedError("the weights are not finite")


def is_divergence(error: Exception) -> bool:
    """torch's distributions are the first to notice NaN inside SB3's own updates."""
    return isinstance(error, DivergedError) or (
        isinstance(error, ValueError) and "found invalid values" in str(error)
    )


def explain_divergence(error: Exception, timesteps: int, run: Run) -> DivergedError:
    cause = str(error).rstrip(".") if isinstance(error, DivergedError) else "the policy outputs NaN"
    kept = run.checkpoints
    saved = f"The checkpoint at {kept[-1]:,} is kept." if kept else "There is no checkpoint yet."
    return DivergedError(
        f"Training diverged at timestep {timesteps:,}: {cause}. {saved} Try a lower learning_rate, "
        "`normalize: true` or `precision: fp32`, and check that the env's observations and rewards "
        "are finite."
    )
