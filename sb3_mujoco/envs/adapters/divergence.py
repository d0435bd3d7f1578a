"""What a step returns when the physics has blown up."""

import copy

import numpy as np
from gymnasium.core import ObsType

from sb3_mujoco.envs.step_types import Step
from sb3_mujoco.errors import DivergedError

#: The key in `info` that marks such a step.
DIVERGED = "physics_diverged"


def diverged_step(
    action: np.ndarray, last_observation: ObsType, earned: float = 0.0
) -> Step[ObsType]:
    """The last good observation, and only the reward `earned` before it went wrong.

    The episode is truncated and not terminated, since the failure is the simulator's and says
    nothing about the value of the state.
    """
    refuse_nan(action)
    return copy.deepcopy(last_observation), earned, False, True, {DIVERGED: True}


def refuse_nan(action: np.ndarray) -> None:
    if np.isnan(action).any():
        raise DivergedError(f"The env was given an action that is not a number: {action}.")
