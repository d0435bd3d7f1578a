"""From objects to plain data: numbers, text, arrays, lists, tuples and dicts.

A dict with the key `__kind__` stands for anything else.
"""

import dataclasses
import random
import sys
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum
from pathlib import PurePath
from types import ModuleType, SimpleNamespace
from typing import Any, Protocol, TypeAlias, runtime_checkable

import gymnasium
import numpy as np
import torch
from gymnasium.wrappers.utils import RunningMeanStd as GymnasiumMeanStd
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.noise import ActionNoise
from stable_baselines3.common.running_mean_std import RunningMeanStd
from stable_baselines3.common.vec_env import VecEnv

from sb3_mujoco.config.user_modules import file_of, is_users
from sb3_mujoco.errors import SnapshotError

#: What a resume point can hold.
Plain: TypeAlias = (
    bool
    | int
    | float
    | str
    | np.generic
    | np.ndarray
    | Sequence["Plain"]
    | Mapping[str, "Plain"]
    | None
)
Attributes: TypeAlias = dict[str, Plain]

FACTORIES = {cls.__name__: cls for cls in (Counter, dict, float, int, list, set)}
_RECORDS = (RunningMeanStd, GymnasiumMeanStd, ActionNoise, SimpleNamespace)
# These describe an env or link to the next one, and stepping leaves them alone.
_FIXED_NAMES = (
    "_saved_kwargs _metadata metadata _cached_spec spec class_attributes obs_spaces".split()
)
_FIXED_TYPES = (
    gymnasium.Env,
    gymnasium.Space,
    VecEnv,
    np.dtype,
    PurePath,
    ModuleType,
    slice,
    range,
)


@runtime_checkable
class HasStateDict(Protocol):
    """Torch's modules, optimizers and schedulers."""

    def state_dict(self) -> Mapping[str, object]: ...

    def load_state_dict(self, state: dict[str, object], /) -> object: ...


class Writer:
    """The one walk over an object's values. A subclass may leave some out, or condense them.

    An array or a record that is met again is written as the path where it was first met.
    """

    def __init__(self, owner: object) -> None:
        self.owner = owner
        self._paths: dict[int, tuple[str, object]] = {}

    def is_fixed(self, value: object) -> bool:
        """Whether it is left as it is, when the rest is put back."""
        return False

    def array(self, array: np.ndarray) -> Plain:
        return array.copy()

    def unknown(self, value: object, path: str) -> Plain:
        raise SnapshotError(
            f"{type(self.owner).__name__} keeps a {type(value).__name__} in `{path}`, which "
            f"cannot be saved. {self.advice()}"
        )

    def advice(self) -> str:
        return "Give the class get_snapshot() and set_snapshot(snapshot) methods."

    def attributes(self, values: Mapping[Any, object], path: str = "") -> dict[Any, Plain]:
        return {key: self.plain(x, inside(path, key)) for key, x in values.items()}

    def plain(self, value: object, path: str) -> Plain:
        if isinstance(value, Enum):
            return {"__kind__": "enum", "class": name_of(type(value)), "name": value.name}
        if value is None or isinstance(value, bool | int | float | str | np.number | np.bool_):
            return value
        if self.is_fixed(value):
            return {"__kind__": "fixed"}
        if isinstance(value, dict):
            return self._dict(value, path)
        if isinstance(value, tuple | deque) or type(value) in (list, set):
            return self._sequence(value, path)
        is_array = isinstance(value, np.ndarray) and not value.dtype.hasobject
        if not (is_array or is_record(type(value))):
            return self._of_a_library(value, path)
        if (first := self._paths.setdefault(id(value), (path, value))[0]) != path:
            return {"__kind__": "same", "as": first}
        if isinstance(value, np.ndarray):
            return self.array(value)
        parts = {k: x for k, x in vars(value).items() if k != "_dtype"}  # SB3's noise has a type.
        attributes = self.attributes(parts, path)
        return {"__kind__": "record", "class": name_of(type(value)), "attributes": attributes}

    def _dict(self, value: dict[Any, object], path: str) -> Plain:
        items = self.attributes(value, path)
        if not all(map(_is_a_plain_key, items)):
            keys = self.plain(list(items), path)
            items = {"__kind__": "pairs", "keys": keys, "values": list(items.values())}
        factory = getattr(value, "default_factory", type(value))
        if factory in FACTORIES.values() and type(value) in (Counter, defaultdict):
            return {"__kind__": "filling", "factory": factory.__name__, "items": items}
        return items

    def _sequence(self, value: Any, path: str) -> Plain:
        items = [self.plain(item, f"{path}[{n}]") for n, item in enumerate(value)]
        if isinstance(value, deque):
            return {"__kind__": "deque", "items": items, "limit": value.maxlen}
        if isinstance(value, set):
            return {"__kind__": "set", "items": items}
        if hasattr(value, "_fields"):
            return {"__kind__": "named", "class": name_of(type(value)), "items": tuple(items)}
        return tuple(items) if isinstance(value, tuple) else items

    def _of_a_library(self, value: object, path: str) -> Plain:
        if isinstance(value, bytes):
            return {"__kind__": "bytes", "hex": value.hex()}
        if isinstance(value, random.Random):
            return {"__kind__": "Random", "state": value.getstate()}
        if isinstance(value, np.random.Generator):
            return {"__kind__": "Generator", "state": value.bit_generator.state}
        if isinstance(value, np.random.RandomState):
            return {"__kind__": "RandomState", "state": self.plain(value.get_state(False), path)}
        if isinstance(value, torch.Tensor) and value.dtype != torch.bfloat16:  # NumPy has none.
            array = self.array(value.numpy(force=True))
            return {"__kind__": "tensor", "array": array, "is_cpu": value.is_cpu}
        if isinstance(value, torch.Generator):
            return {"__kind__": "torch.Generator", "state": self.array(value.get_state().numpy())}
        if isinstance(value, HasStateDict):
            return {"__kind__": "state_dict", "state": self.plain(value.state_dict(), path)}
        return self.unknown(value, path)


class _OfAnEnv(Writer):
    """Code is no state, and a simulation is saved by itself."""

    def advice(self) -> str:
        """Nothing asks a task for a snapshot."""
        if isinstance(self.owner, gymnasium.Env | VecEnv):
            return super().advice()
        return "Keep its state in arrays, or if it never changes, make it a class attribute."

    def is_fixed(self, value: object) -> bool:
        if isinstance(value, np.ndarray):
            return not value.flags.writeable and is_borrowed(value)
        is_code = callable(value) and not is_record(type(value))
        is_link = value is self.owner or isinstance(value, _FIXED_TYPES)
        return is_code or is_link or self._is_simulation(value)

    def _is_simulation(self, value: object) -> bool:
        """The env's model or data, or a view such as `data.body("torso")`."""
        cls = type(value)
        if cls.__module__.startswith("sb3_mujoco."):
            return getattr(cls, "is_saved_elsewhere", False)
        if not cls.__module__.startswith("mujoco."):
            return False
        if (env := getattr(self.owner, "unwrapped", None)) is None or cls.__name__.endswith(
            "Views"
        ):
            return True
        return any(value is getattr(env, name, None) for name in ("model", "data"))


class _Unwritten(_OfAnEnv):
    def array(self, array: np.ndarray) -> Plain:
        return None

    def unknown(self, value: object, path: str) -> Plain:
        return None


def arrays_by_path(owner: object) -> dict[str, np.ndarray]:
    """The very arrays of which `get_attributes` gives copies."""
    walk = _Unwritten(owner)
    walk.attributes(vars(owner))
    return {path: x for path, x in walk._paths.values() if isinstance(x, np.ndarray)}


def to_plain(value: object) -> Plain:
    return Writer(value).plain(value, "")


def get_attributes(owner: object, names: Iterable[str] | None = None) -> Attributes:
    """Copies of the named attributes, or of all that can change in an env, a wrapper or a task."""
    if names is None:
        return _OfAnEnv(owner).attributes({x: vars(owner)[x] for x in changing_names(owner)})
    return Writer(owner).attributes({name: getattr(owner, name) for name in names})


def changing_names(owner: object) -> list[str]:
    is_fixed = _OfAnEnv(owner).is_fixed
    is_env = isinstance(owner, gymnasium.Env | VecEnv)
    values = vars(owner).items()
    return [name for name, x in values if not (is_fixed(x) or (is_env and name in _FIXED_NAMES))]


def is_record(cls: type) -> bool:
    """Whether its objects are no more than their attributes, as a user's small classes are."""
    if issubclass(cls, _RECORDS):
        return True
    is_more = issubclass(cls, (HasStateDict, BaseAlgorithm, gymnasium.Env, VecEnv))
    has_only_attributes = cls.__new__ is object.__new__ and cls.__dictoffset__ and not is_more
    if not has_only_attributes or (module := sys.modules.get(cls.__module__)) is None:
        return False
    is_own = is_users(file) if (file := file_of(module)) else module.__name__ == "__main__"
    return is_own or dataclasses.is_dataclass(cls)


def is_borrowed(array: np.ndarray) -> bool:
    """Whether it is a view of memory that a compiled library owns."""
    base: object = array
    while isinstance(base, np.ndarray):
        base = base.base
    modules = (cls.__module__ for cls in type(base).__mro__)
    return type(base).__name__ == "PyCapsule" or any(x.startswith("mujoco.") for x in modules)


def inside(path: str, key: object) -> str:
    return f"{path}.{key}" if path else str(key)


def name_of(cls: type) -> str:
    return f"{cls.__module__}:{cls.__qualname__}"


def _is_a_plain_key(key: object) -> bool:
    if type(key) is tuple:
        return all(map(_is_a_plain_key, key))
    return key is None or (
        isinstance(key, int | float | str | np.number) and not isinstance(key, Enum)
    )
