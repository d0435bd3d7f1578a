"""`sim.model`, which refuses to give one number where the simulations have several."""

import functools
from collections.abc import Callable
from typing import Any, NoReturn

import mujoco
import numpy as np
from mujoco.batch import MODEL_FIELDS

from sb3_mujoco.envs.batch.watched_model import TERRAIN
from sb3_mujoco.errors import ConfigError

#: From a field's name to its value in each simulation, if it has such rows.
RowsOf = Callable[[str], np.ndarray | None]
_FIELDS = MODEL_FIELDS.union(TERRAIN)
_KINDS = frozenset(
    "actuator body cam camera eq equality geom hfield jnt joint light mat material pair site "
    "tendon".split()
)
_plain = mujoco.MjModel.__getattribute__


class TaskModel(mujoco.MjModel):
    """It is a real MjModel, so MuJoCo's functions take it."""

    is_saved_elsewhere = True
    #: While it is None, nothing is refused.
    rows_of: RowsOf | None = None

    @classmethod
    def copy_of(cls, model: mujoco.MjModel) -> "TaskModel":
        new = cls.__new__(cls)
        new.__setstate__(model.__getstate__())
        new._signature = model.signature  # A copy loses it, and `bind` needs it.
        return new

    @property
    def signature(self) -> int:
        return self._signature

    def __getattribute__(self, name: str) -> Any:
        value = _plain(self, name)
        if (rows_of := _plain(self, "rows_of")) is None:
            return value
        if name in _FIELDS:
            return _guarded(name, value, _differs(rows_of(name), value))
        if name == "opt":
            return _View(value, functools.partial(_of_the_options, rows_of))
        if name in _KINDS:
            guarded = functools.partial(_of_an_object, self, rows_of)
            return lambda *args, **kwargs: _View(value(*args, **kwargs), guarded)
        return value


class _View:
    """`model.opt`, or an object such as `model.body("torso")`."""

    is_saved_elsewhere = True

    def __init__(self, view: object, guarded: Callable[[str, Any], Any]) -> None:
        vars(self).update(_view=view, _guarded=guarded)

    def __getattr__(self, name: str) -> Any:
        return self._guarded(name, getattr(self._view, name))

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self._view, name, value)


class _Differing(np.lib.mixins.NDArrayOperatorsMixin):
    """An array of which only the entries that all simulations share can be read."""

    is_saved_elsewhere = True

    def __init__(self, name: str, values: np.ndarray, differs: np.ndarray) -> None:
        self._name, self._values, self._differs = name, values, differs
        self.shape, self.size, self.dtype = values.shape, values.size, values.dtype

    def __len__(self) -> int:
        return len(self._values)

    def __getitem__(self, key: Any) -> Any:
        return _guarded(self._name, self._values[key], self._differs[key])

    def __setitem__(self, key: Any, values: Any) -> None:
        before = self._values[key].copy()
        self._values[key] = values
        if (self._differs[key] & (self._values[key] == before)).any():  # It would go unnoticed.
            _refuse(self._name)

    def __array__(self, *_: object, **__: object) -> NoReturn:
        _refuse(self._name)

    __array_ufunc__ = __array__

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        _refuse(self._name)


def _differs(rows: np.ndarray | None, value: Any) -> np.ndarray | None:
    is_whole = rows is not None and rows.shape[1:] == np.shape(value)
    return (rows != value).any(axis=0) if is_whole else None


def _guarded(name: str, value: Any, differs: np.ndarray | None) -> Any:
    if differs is None or not differs.any():
        return value
    return _Differing(name, value, differs) if np.ndim(value) else _refuse(name)


def _of_the_options(rows_of: RowsOf, option: str, value: Any) -> Any:
    return _guarded(f"opt.{option}", value, _differs(rows_of(f"opt.{option}"), value))


def _of_an_object(model: TaskModel, rows_of: RowsOf, attribute: str, part: Any) -> Any:
    for name in _fields_ending_with(attribute) if isinstance(part, np.ndarray) else ():
        whole = _plain(model, name)
        if (
            np.may_share_memory(whole, part)
            and (differs := _differs(rows_of(name), whole)) is not None
        ):
            start = (part.ctypes.data - whole.ctypes.data) // whole.itemsize
            return _guarded(
                name, part, differs.ravel()[start : start + part.size].reshape(part.shape)
            )
    return part


@functools.cache
def _fields_ending_with(attribute: str) -> list[str]:
    return [name for name in _FIELDS if name.endswith(attribute) and "." not in name]


def _refuse(name: str) -> NoReturn:
    raise ConfigError(
        f"sim.model.{name} differs between the simulations, so it has no one value here. Use "
        f'sim.expand("{name}"), which has a row for each, or copy the first value in setup().'
    )
