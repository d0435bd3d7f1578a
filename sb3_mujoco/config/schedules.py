"""Values that change during training.

A number stays constant. `lin_3e-4` falls to 0 in a straight line, and `lin_3e-4_3e-5` to 3e-5.
`cos_` does the same along half a cosine.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

from sb3_mujoco.config.values import describe, to_float
from sb3_mujoco.errors import ConfigError

_SHAPES = ("lin", "cos")


@dataclass(frozen=True)
class CosineSchedule:
    start: float
    end: float

    def __call__(self, progress_remaining: float) -> float:
        share = (1 - math.cos(math.pi * max(progress_remaining, 0))) / 2
        return self.end + share * (self.start - self.end)


def to_schedule(value: object) -> float | str:
    """The one spelling of a schedule: a number, or its shape and its ends with `_` between."""
    shape, *ends = value.lower().split("_", 2) if isinstance(value, str) else [""]
    has_shape = shape in _SHAPES and ends
    try:
        numbers = [to_float(each) for each in (ends if has_shape else [value])]
    except ConfigError:
        raise ConfigError(
            f"expected a number (0.001) or a schedule (lin_3e-4), got {describe(value)}."
        ) from None
    if not all(0 <= number < math.inf for number in numbers):
        raise ConfigError(f"must be finite and not negative, got {describe(value)}.")
    return "_".join([shape, *map(str, numbers)]) if has_shape else numbers[0]


def build_schedule(schedule: float | str) -> float | Callable[[float], float]:
    """What SB3 takes. A line is SB3's own class, so that its model loads without this package."""
    from stable_baselines3.common.utils import LinearSchedule

    if not isinstance(schedule, str):
        return schedule
    shape, start, end, *_ = *schedule.split("_"), "0"
    if shape == "cos":
        return CosineSchedule(float(start), float(end))
    return LinearSchedule(float(start), float(end), end_fraction=1.0)
