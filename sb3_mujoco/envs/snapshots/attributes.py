"""An object's attributes as plain data: numbers, text, arrays, lists, tuples and dicts."""

import copy
import functools
import random
import sys
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum
from pathlib import PurePath
from typing import Any, Protocol, TypeAlias, runtime_checkable

import gymnasium
import numpy as np
import torch
from gymnasium.wrappers.utils import RunningMeanStd as GymnasiumMeanStd
from stable_baselines3.common.noise import ActionNoise
from stable_baselines3.common.running_mean_std import RunningMeanStd
from stable_baselines3.common.utils import get_device
from stable_baselines3.common.vec_env import VecEnv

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

# Objects that are copied attribute by attribute, and restored in place: others may share them.
_RECORDS = (RunningMeanStd, GymnasiumMeanStd, ActionNoise)
# Attributes that describe an env or link to the next one, and that stepping leaves alone.
_FIXED_NAMES = (
    "_saved_kwargs",
    "_metadata",
    "metadata",
    "_cached_spec",
    "spec",
    "class_attributes",
    "obs_spaces",
)
_FACTORIES = {cls.__name__: cls for cls in (Counter, dict, float, int, list, set)}
_FIXED_TYPES = (gymnasium.Env, gymnasium.Space, VecEnv, np.dtype, PurePath)


@runtime_checkable
class HasStateDict(Protocol):
    """Torch's modules, optimizers and schedulers."""

    def state_dict(self) -> Mapping[str, object]: ...

    def load_state_dict(self, state: dict[str, object], /) -> object: ...


def get_attributes(owner: object, names: Iterable[str] | None = None) -> Attributes:
    """Copies of the named attributes, or of all that can change."""
    names = changing_names(owner) if names is None else names
    return {name: to_plain(getattr(owner, name), owner, name) for name in names}


def changing_names(owner: object) -> list[str]:
    return [
        name
        for name, value in vars(owner).items()
        if name not in _FIXED_NAMES
        and not (isinstance(value, _FIXED_TYPES) or _is_function(value))
        and not _is_part_of_the_simulation(value, owner)
    ]


def _is_part_of_the_simulation(value: object, owner: object) -> bool:
    """The env's model, its data, or a view such as `data.body("torso")`. They are saved with it."""
    if not type(value).__module__.startswith("mujoco."):
        return False
    task = getattr(getattr(owner, "unwrapped", None), "__dict__", {})
    is_view = type(value).__name__.endswith("Views")
    return is_view or value is task.get("model") or value is task.get("data")


def set_attributes(owner: object, attributes: Mapping[str, Plain]) -> None:
    for name, plain in attributes.items():
        setattr(owner, name, from_plain(plain, getattr(owner, name, None)))


def _is_function(value: object) -> bool:
    return callable(value) and not isinstance(value, _RECORDS)


def to_plain(value: object, owner: object, name: str) -> Plain:
    """A dict with the key `__kind__` stands for an object."""
    if isinstance(value, Enum):
        return {"__kind__": "enum", "class": _name_of(value), "name": value.name}
    if value is None or isinstance(value, bool | int | float | str | np.number | np.bool_):
        return value
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return value.copy()
    if isinstance(value, dict):
        items = {key: to_plain(item, owner, name) for key, item in value.items()}
        factory = getattr(value, "default_factory", type(value))
        if not all(map(_is_a_plain_key, items)):
            keys = to_plain(list(items), owner, name)
            items = {"__kind__": "pairs", "keys": keys, "values": list(items.values())}
        if factory in _FACTORIES.values() and type(value) in (Counter, defaultdict):
            return {"__kind__": "filling", "factory": factory.__name__, "items": items}
        return items
    if isinstance(value, bytes):
        return {"__kind__": "bytes", "hex": value.hex()}
    if isinstance(value, deque):
        return {
            "__kind__": "deque",
            "items": to_plain(list(value), owner, name),
            "limit": value.maxlen,
        }
    if type(value) is set:
        return {"__kind__": "set", "items": to_plain(list(value), owner, name)}
    if isinstance(value, random.Random):
        return {"__kind__": "Random", "state": value.getstate()}
    if type(value) is list:
        return [to_plain(item, owner, name) for item in value]
    if isinstance(value, tuple):
        fields = tuple(to_plain(item, owner, name) for item in value)
        is_named = hasattr(value, "_fields")
        return (
            {"__kind__": "named", "class": _name_of(value), "items": fields} if is_named else fields
        )
    if isinstance(value, np.random.Generator):
        return {"__kind__": "Generator", "state": value.bit_generator.state}
    if isinstance(value, np.random.RandomState):
        return {
            "__kind__": "RandomState",
            "state": to_plain(value.get_state(legacy=False), owner, name),
        }
    if isinstance(value, torch.Tensor) and value.dtype != torch.bfloat16:  # NumPy has none.
        return {
            "__kind__": "tensor",
            "array": value.numpy(force=True).copy(),
            "is_cpu": value.is_cpu,
        }
    if isinstance(value, torch.Generator):
        return {"__kind__": "torch.Generator", "state": value.get_state().numpy()}
    if isinstance(value, HasStateDict):
        return {"__kind__": "state_dict", "state": to_plain(value.state_dict(), owner, name)}
    if isinstance(value, _RECORDS):
        return {"__kind__": "record", "class": _name_of(value), "attributes": get_attributes(value)}
    raise SnapshotError(
        f"{type(owner).__name__} keeps a {type(value).__name__} in `{name}`, which cannot be "
        "saved. Give the class get_snapshot() and set_snapshot(snapshot) methods."
    )


def from_plain(plain: Plain, current: object) -> object:
    """The value for `plain`. Objects that others may share are restored in place, in `current`."""
    match plain:
        case list() | tuple():
            olds: Sequence[object] = [None] * len(plain)
            if isinstance(current, list | tuple) and len(current) == len(plain):
                olds = current
            values = map(from_plain, plain, olds)
            is_named_tuple = isinstance(current, tuple) and hasattr(current, "_fields")
            return type(current)(*values) if is_named_tuple else type(plain)(values)
        case {"__kind__": "tensor", "array": np.ndarray() as array, "is_cpu": is_cpu}:
            return _to_tensor(array, current, is_cpu=bool(is_cpu))
        case {"__kind__": "torch.Generator", "state": np.ndarray() as array}:
            generator = current if isinstance(current, torch.Generator) else torch.Generator()
            return generator.set_state(torch.tensor(array))
        case {"__kind__": "state_dict", "state": dict(state)}:
            if not isinstance(current, HasStateDict):
                raise SnapshotError(
                    "A network or an optimizer must exist before its state is put back."
                )
            current.load_state_dict({key: from_plain(item, None) for key, item in state.items()})
            return current
        case {"__kind__": "deque", "items": list(items), "limit": int() | None as limit}:
            return deque((from_plain(item, None) for item in items), limit)
        case {"__kind__": "set", "items": list(items)}:
            return {from_plain(item, None) for item in items}
        case {"__kind__": "enum", "class": str(cls), "name": str(name)}:
            return _class_of(current, cls, Enum)[name]
        case {"__kind__": "named", "class": str(cls), "items": tuple(items)}:
            fields: Any = from_plain(items, current)
            return tuple.__new__(_class_of(current, cls, tuple), fields)
        case {"__kind__": "bytes", "hex": str(digits)}:
            return bytes.fromhex(digits)
        case {"__kind__": "pairs", "keys": list(keys), "values": list(items)}:
            pairs = zip((from_plain(key, None) for key in keys), items, strict=True)
            return _to_dict(dict(pairs), current if isinstance(current, dict) else {})
        case {"__kind__": "filling", "factory": str(factory), "items": dict(items)}:
            empty: object = Counter() if factory == "Counter" else defaultdict(_FACTORIES[factory])
            return from_plain(items, current if type(current) is type(empty) else empty)
        case {"__kind__": "Random", "state": tuple(parts)}:
            own = current if isinstance(current, random.Random) else random.Random()
            own.setstate(parts)
            return own
        case {"__kind__": "Generator", "state": dict(state)}:
            if not isinstance(current, np.random.Generator):
                current = np.random.default_rng()
            current.bit_generator.state = state
            return current
        case {"__kind__": "RandomState", "state": dict(state)}:
            if not isinstance(current, np.random.RandomState):
                current = np.random.RandomState()
            current.set_state(state)
            return current
        case {"__kind__": "record", "attributes": dict(attributes), **rest}:
            if _name_of(current) != (path := str(rest.get("class", _name_of(current)))):
                current = object.__new__(_class_of(None, path, _RECORDS))
                vars(current)["_dtype"] = np.float32  # SB3's noise has it, and it is not data.
            set_attributes(current, attributes)
            return current
        case np.ndarray() if isinstance(current, np.ndarray) and current.shape == plain.shape:
            if _is_borrowed(current):  # such as `self.goal = data.mocap_pos[0]`
                current[...] = plain
                return current
            # In the same layout, as of transposed images: a network's rounding depends on it.
            array = np.empty_like(current, plain.dtype)
            array[...] = plain
            return array
        case dict():
            return _to_dict(plain, current if isinstance(current, dict) else {})
    return copy.copy(plain)


def _is_a_plain_key(key: object) -> bool:
    if type(key) is tuple:
        return all(map(_is_a_plain_key, key))
    return key is None or (
        isinstance(key, int | float | str | np.number) and not isinstance(key, Enum)
    )


def _name_of(value: object) -> str:
    return f"{type(value).__module__}:{type(value).__qualname__}"


def _class_of(current: object, path: str, base: type | tuple[type, ...]) -> Any:
    """That of `current` if it has this name, or else one that has been imported already."""
    module, _, name = path.partition(":")
    cls: Any = type(current)
    if cls.__qualname__ != name:
        cls = functools.reduce(
            lambda x, y: getattr(x, y, None), name.split("."), sys.modules.get(module)
        )
    if not (isinstance(cls, type) and issubclass(cls, base)):
        raise SnapshotError(f"The class {name} must exist before its objects are put back.")
    return cls


def _to_dict(plain: Mapping[Any, Plain], current: dict[Any, object]) -> dict[Any, object]:
    if isinstance(current, defaultdict) and (factory := current.default_factory):
        olds = {key: current[key] if key in current else factory() for key in plain}
        return defaultdict(factory, {key: from_plain(plain[key], olds[key]) for key in plain})
    items = {key: from_plain(item, current.get(key)) for key, item in plain.items()}
    return type(current)(items) if type(current) in (Counter, OrderedDict) else items


def _is_borrowed(array: np.ndarray) -> bool:
    """Whether it is a view of memory that a compiled library owns."""
    base: object = array
    while isinstance(base, np.ndarray):
        base = base.base
    is_compiled = type(base).__name__ == "PyCapsule" or type(base).__module__.startswith("mujoco.")
    return is_compiled and array.flags.writeable


def _to_tensor(array: np.ndarray, current: object, *, is_cpu: bool) -> torch.Tensor:
    if not isinstance(current, torch.Tensor):
        return torch.tensor(array, device="cpu" if is_cpu else get_device())
    if current.requires_grad and current.is_leaf:  # An optimizer holds this very tensor.
        current.detach().copy_(torch.tensor(array))
        return current
    return torch.tensor(array, device=current.device)
