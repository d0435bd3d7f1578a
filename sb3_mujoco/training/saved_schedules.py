"""A schedule that a callback has put on the model, as plain data."""

from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np
from stable_baselines3.common.utils import ConstantSchedule, FloatSchedule, LinearSchedule

from sb3_mujoco.attributes.digests import plain_constants
from sb3_mujoco.config.schedules import CosineSchedule
from sb3_mujoco.errors import SnapshotError

#: The attributes of SB3's models that hold a function of the remaining progress.
SCHEDULES = ("lr_schedule", "learning_rate", "clip_range", "clip_range_vf", "exploration_schedule")
_CLASSES = {cls.__name__: cls for cls in (ConstantSchedule, LinearSchedule, CosineSchedule)}


def schedule_to_plain(schedule: object) -> list[Any]:
    """One of `_CLASSES`, or a function such as `lambda _: 1e-4`."""
    while isinstance(schedule, FloatSchedule):
        schedule = schedule.value_schedule
    if type(schedule) in _CLASSES.values():
        return [type(schedule).__name__, dict(vars(schedule))]
    if isinstance(schedule, FunctionType) and plain_constants(schedule) is not None:
        value, *others = {float(schedule(progress)) for progress in np.linspace(0, 1, 101)}
        if not others:
            return [ConstantSchedule.__name__, {"val": value}]
    raise SnapshotError("A function cannot be saved.")


def schedule_from_plain(plain: list[Any]) -> Callable[[float], float]:
    name, arguments = plain
    return FloatSchedule(_CLASSES[name](**arguments))
