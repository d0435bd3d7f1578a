"""From plain data back to objects. Those that others may share are restored in place."""

import copy
import functools
import random
import sys
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Container, Mapping, Sequence
from enum import Enum
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.noise import ActionNoise
from stable_baselines3.common.utils import get_device

from sb3_mujoco.attributes.writing import (
    FACTORIES,
    HasStateDict,
    Plain,
    inside,
    is_borrowed,
    is_record,
    name_of,
)
from sb3_mujoco.errors import SnapshotError


def set_attributes(
    owner: object, values: Mapping[str, Plain], *, in_place: Container[str] | None = None
) -> None:
    """:param in_place: the paths of the arrays to write into, since `owner` may keep views of them.
    By default, those are the arrays that MuJoCo or another library owns.
    """
    reader = _Reader(in_place)
    for name, plain in values.items():
        if not (isinstance(plain, dict) and plain.get("__kind__") == "fixed"):
            setattr(owner, name, reader.value(plain, getattr(owner, name, None), name))


def from_plain(plain: Plain, current: object) -> Any:
    """Of what `to_plain` gave."""
    return _Reader(None).value(plain, current, "")


class _Reader:
    def __init__(self, in_place: Container[str] | None) -> None:
        self._in_place = in_place
        #: The arrays and records so far, by their paths.
        self._made: dict[str, object] = {}
        self._taken: set[int] = set()

    def value(self, plain: Any, current: Any, path: str) -> Any:
        match plain:
            case np.ndarray():
                return self._note(self._array(plain, current, path), path)
            case list() | tuple():
                items = self._items(plain, current, path)
                is_named = isinstance(current, tuple) and hasattr(current, "_fields")
                return type(current)(*items) if is_named else type(plain)(items)
            case {"__kind__": "fixed"}:
                return current
            case {"__kind__": "same", "as": str(first)}:
                return self._made[first]
            case {"__kind__": "record", "attributes": dict(attributes), **rest}:
                record = self._note(self._record(rest.get("class"), current), path)
                vars(record).update(self._dict(attributes, vars(record), path))
                return record
            case {"__kind__": "deque", "items": list(items), "limit": int() | None as limit}:
                return deque(self._items(items, current, path), limit)
            case {"__kind__": "set", "items": list(items)}:
                return set(self._items(items, None, path))
            case {"__kind__": "named", "class": str(name), "items": tuple(items)}:
                cls = _class_of(current, name, lambda x: issubclass(x, tuple))
                return tuple.__new__(cls, self._items(items, current, path))
            case {"__kind__": "pairs", "keys": list(keys), "values": list(items)}:
                pairs = zip(self._items(keys, None, path), items, strict=True)
                return self._dict(dict(pairs), current, path)
            case {"__kind__": "filling", "factory": str(factory), "items": dict(items)}:
                empty: object = (
                    Counter() if factory == "Counter" else defaultdict(FACTORIES[factory])
                )
                return self.value(items, current if type(current) is type(empty) else empty, path)
            case {"__kind__": "state_dict", "state": dict(state)}:
                if not isinstance(current, HasStateDict):
                    raise SnapshotError(
                        "A network or an optimizer must exist before its state is put back."
                    )
                current.load_state_dict(self._dict(state, None, path))
                return current
            case {"__kind__": _}:
                return _of_a_library(plain, current)
            case dict():
                return self._dict(plain, current, path)
        return copy.copy(plain)

    def _note(self, made: Any, path: str) -> Any:
        self._made[path] = made
        self._taken.add(id(made))
        return made

    def _items(self, plain: Sequence[Any], current: object, path: str) -> list[Any]:
        is_alike = isinstance(current, list | tuple | deque) and len(current) == len(plain)
        olds: Any = current if is_alike else [None] * len(plain)
        pairs = enumerate(zip(plain, olds, strict=True))
        return [self.value(item, old, f"{path}[{n}]") for n, (item, old) in pairs]

    def _dict(self, plain: Mapping[Any, Plain], current: Any, path: str) -> dict[Any, object]:
        olds = current if isinstance(current, dict) else {}
        factory = getattr(olds, "default_factory", None)
        items = {
            key: self.value(
                x, olds[key] if key in olds else factory and factory(), inside(path, key)
            )
            for key, x in plain.items()
        }
        if factory:
            return defaultdict(factory, items)
        return type(olds)(items) if type(olds) in (Counter, OrderedDict) else items

    def _array(self, plain: np.ndarray, current: object, path: str) -> np.ndarray:
        if not (isinstance(current, np.ndarray) and current.shape == plain.shape):
            return plain.copy()
        is_free = current.flags.writeable and id(current) not in self._taken
        if self._in_place is None:
            is_viewed = is_borrowed(current)
        else:
            is_viewed = path in self._in_place and current.dtype == plain.dtype
        # A new one keeps the layout, as of transposed images: a network's rounding depends on it.
        array = current if is_free and is_viewed else np.empty_like(current, plain.dtype)
        array[...] = plain
        return array

    def _record(self, name: Any, current: object) -> object:
        if current is None and name is None:
            return SimpleNamespace()
        is_alike = name is None or name.partition(":")[2] == type(current).__qualname__
        if is_alike and id(current) not in self._taken:
            return current
        cls = _class_of(current, name or name_of(type(current)), is_record)
        record = cls.__new__(cls)
        if isinstance(record, ActionNoise):
            vars(record)["_dtype"] = np.float32
        return record


def _of_a_library(plain: Plain, current: Any) -> object:
    match plain:
        case {"__kind__": "enum", "class": str(cls), "name": str(name)}:
            return _class_of(current, cls, lambda x: issubclass(x, Enum))[name]
        case {"__kind__": "bytes", "hex": str(digits)}:
            return bytes.fromhex(digits)
        case {"__kind__": "tensor", "array": np.ndarray() as array, "is_cpu": is_cpu}:
            return _tensor(array, current, is_cpu=bool(is_cpu))
        case {"__kind__": "torch.Generator", "state": np.ndarray() as array}:
            return _own(current, torch.Generator).set_state(torch.tensor(array))
        case {"__kind__": "Random", "state": tuple(parts)}:
            (current := _own(current, random.Random)).setstate(parts)
        case {"__kind__": "RandomState", "state": dict(state)}:
            (current := _own(current, np.random.RandomState)).set_state(state)
        case {"__kind__": "Generator", "state": dict(state)}:
            current = (
                current if isinstance(current, np.random.Generator) else np.random.default_rng()
            )
            current.bit_generator.state = state
        case _:
            raise SnapshotError(f"This state has a value of an unknown kind: {plain!r:.80}.")
    return current


def _own(current: Any, cls: type) -> Any:
    return current if isinstance(current, cls) else cls()


def _class_of(current: object, path: str, is_allowed: Callable[[type], bool]) -> Any:
    """That of `current` if it has this name, or else one that has been imported already."""
    module, _, name = path.partition(":")
    cls: Any = type(current)
    if cls.__qualname__ != name:
        cls = functools.reduce(
            lambda x, y: getattr(x, y, None), name.split("."), sys.modules.get(module)
        )
    if not (isinstance(cls, type) and is_allowed(cls)):
        raise SnapshotError(f"The class {name} must exist before its objects are put back.")
    return cls


def _tensor(array: np.ndarray, current: object, *, is_cpu: bool) -> torch.Tensor:
    if not isinstance(current, torch.Tensor):
        return torch.tensor(array, device="cpu" if is_cpu else get_device())
    if current.requires_grad and current.is_leaf:  # An optimizer holds this very tensor.
        current.detach().copy_(torch.tensor(array))
        return current
    return torch.tensor(array, device=current.device)
