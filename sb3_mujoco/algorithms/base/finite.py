"""Stopping at a NaN or an infinity, which would otherwise spread to the weights in silence."""

import math
from typing import Any

import numpy as np

from sb3_mujoco.errors import DivergedError


def require_finite_step(
    observations: object, rewards: np.ndarray, dones: np.ndarray, infos: list[dict[str, Any]]
) -> None:
    require_finite(observations, "an observation")
    require_finite(rewards, "a reward")
    for index in dones.nonzero()[0].tolist():
        require_finite(infos[index].get("terminal_observation"), "an observation")


def require_finite(values: Any, what: str) -> None:
    if isinstance(values, dict):
        for part in values.values():
            require_finite(part, what)
    is_real = isinstance(values, np.ndarray) and values.dtype.kind == "f"
    if is_real and np.count_nonzero(np.isfinite(values)) < values.size:
        raise DivergedError(f"The env gave {what} that is NaN or infinite.")


def finite_loss(name: str, value: float) -> float:
    if name.endswith("loss") and not math.isfinite(value):
        raise DivergedError(f"{name} is {value}.")
    return value
