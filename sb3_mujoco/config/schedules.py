"""Values that change during training: a number stays constant, `lin_3e-4` falls linearly to 0."""

from collections.abc import Callable

from sb3_mujoco.config.values import describe, to_float
from sb3_mujoco.errors import ConfigError

_LINEAR = "lin_"


def to_schedule(value: object) -> float | str:
    """The one spelling of a schedule: a number, or `lin_<number>`."""
    is_linear = isinstance(value, str) and value.lower().startswith(_LINEAR)
    try:
        start = to_float(str(value)[len(_LINEAR) :] if is_linear else value)
    except ConfigError:
        raise ConfigError(
            f"expected a number (0.001) or a schedule (lin_3e-4), got {describe(value)}."
        ) from None
    if not 0 <= start < float("inf"):
        raise ConfigError(f"must be finite and not negative, got {describe(value)}.")
    return f"{_LINEAR}{start}" if is_linear else start


def build_schedule(schedule: float | str) -> float | Callable[[float], float]:
    """What SB3 takes. It is SB3's own class, so that a saved model loads without this package."""
    from stable_baselines3.common.utils import LinearSchedule

    if isinstance(schedule, str):
        return LinearSchedule(float(schedule.removeprefix(_LINEAR)), end=0.0, end_fraction=1.0)
    return schedule
