"""An object's attributes as plain data: numbers, text, arrays, lists, tuples and dicts."""

import copy
from collections import deque
from collections.abc import Iterable
from typing import Any

import gymnasium
import numpy as np
from gymnasium.wrappers.utils import RunningMeanStd as GymnasiumMeanStd
from stable_baselines3.common.noise import ActionNoise
from stable_baselines3.common.running_mean_std import RunningMeanStd
from stable_baselines3.common.vec_env import VecEnv

from sb3_mujoco.errors import SnapshotError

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
_FIXED_TYPES = (gymnasium.Env, gymnasium.Space, VecEnv, np.dtype)
_KIND = "__kind__"  # marks plain data that stands for an object


def get_attributes(owner: object, names: Iterable[str] | None = None) -> dict[str, Any]:
    """Copies of the named attributes, or of all that can change."""
    if names is None:
        names = [
            name
            for name, value in vars(owner).items()
            if not (name in _FIXED_NAMES or isinstance(value, _FIXED_TYPES) or _is_function(value))
        ]
    return {name: _to_plain(getattr(owner, name), owner, name) for name in names}


def set_attributes(owner: object, attributes: dict[str, Any]) -> None:
    for name, plain in attributes.items():
        setattr(owner, name, _from_plain(plain, getattr(owner, name, None)))


def _is_function(value: Any) -> bool:
    return callable(value) and not isinstance(value, _RECORDS)


def _to_plain(value: Any, owner: object, name: str) -> Any:
    if value is None or isinstance(value, bool | int | float | str | np.number | np.bool_):
        return value
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return value.copy()
    if isinstance(value, dict):
        return {key: _to_plain(item, owner, name) for key, item in value.items()}
    if isinstance(value, deque):
        return {_KIND: "deque", "items": _to_plain(list(value), owner, name), "limit": value.maxlen}
    if type(value) in (list, tuple):
        return type(value)(_to_plain(item, owner, name) for item in value)
    if isinstance(value, np.random.Generator):
        return {_KIND: "Generator", "state": value.bit_generator.state}
    if isinstance(value, np.random.RandomState):
        return {_KIND: "RandomState", "state": value.get_state(legacy=False)}
    if isinstance(value, _RECORDS):
        return {_KIND: "record", "attributes": get_attributes(value)}
    raise SnapshotError(
        f"{type(owner).__name__} keeps a {type(value).__name__} in `{name}`, which cannot be "
        "saved. Give the class get_snapshot() and set_snapshot(snapshot) methods."
    )


def _from_plain(plain: Any, current: Any) -> Any:
    if isinstance(plain, list | tuple):
        olds = current if isinstance(current, list | tuple) and len(current) == len(plain) else None
        return type(plain)(map(_from_plain, plain, olds or [None] * len(plain)))
    if not isinstance(plain, dict):
        return copy.copy(plain)
    match plain.get(_KIND):
        case "deque":
            return deque(_from_plain(plain["items"], None), plain["limit"])
        case "Generator":
            generator = (
                current if isinstance(current, np.random.Generator) else np.random.default_rng()
            )
            generator.bit_generator.state = plain["state"]
            return generator
        case "RandomState":
            stream = (
                current if isinstance(current, np.random.RandomState) else np.random.RandomState()
            )
            stream.set_state(plain["state"])
            return stream
        case "record":
            set_attributes(current, plain["attributes"])
            return current
    old = current if isinstance(current, dict) else {}
    return {key: _from_plain(item, old.get(key)) for key, item in plain.items()}
