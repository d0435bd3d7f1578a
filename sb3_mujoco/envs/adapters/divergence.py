"""What a step returns when the physics has blown up."""

import copy
from typing import Any

import numpy as np

from sb3_mujoco.errors import DivergedError

#: The key in `info` that marks such a step.
DIVERGED = "physics_diverged"


def diverged_step(
    action: np.ndarray, last_observation: Any, earned: float = 0.0
) -> tuple[Any, float, bool, bool, dict[str, Any]]:
    """The last good observation, and only the reward `earned` before it went wrong.

    The episode is truncated and not terminated, since the failure is the simulator's and says
    nothing about the value of the state.
    """
    refuse_nan(action)
    return copy.deepcopy(last_observation), earned, False, True, {DIVERGED: True}


def refuse_nan(action: np.ndarray) -> None:
    if np.isnan(action).any():
        raise DivergedError(f"The env was given an action that is not a number: {action}.")
