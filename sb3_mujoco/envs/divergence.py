"""What a step returns when the physics has blown up."""

import numpy as np

from sb3_mujoco.envs.step_types import DIVERGED, Info
from sb3_mujoco.errors import DivergedError


def diverged(action: np.ndarray) -> tuple[float, bool, bool, Info]:
    """All but the observation, which is the last good one."""
    refuse_nan(action)
    return 0.0, False, True, {DIVERGED: True}


def refuse_nan(action: np.ndarray) -> None:
    if np.isnan(action).any():
        raise DivergedError(f"The env was given an action that is not a number: {action}.")
