"""Single config values: numbers as people type them, and containers that cannot change."""

import json
import math
import re
import sys
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any, NoReturn, TypeAlias, overload

from pydantic import BaseModel

from sb3_mujoco.config.expressions import looks_like_dict, parse_expression
from sb3_mujoco.config.imports import class_path
from sb3_mujoco.errors import ConfigError

Scalar: TypeAlias = bool | int | float | str | None
#: What YAML and JSON can hold.
Plain: TypeAlias = "Scalar | list[Plain] | dict[str, Plain]"


class DottedThousands(float):
    """A number written like `20.000`: twenty, or twenty thousand in much of the world."""


def to_float(value: object) -> float:
    if isinstance(value, str):
        text = value
        try:
            value = float(text)
        except ValueError:
            hint = " Write numbers without commas: 0.001, 20000." if _has_comma(text) else ""
            raise ConfigError(f"expected a number, got {text!r}.{hint}") from None
    if isinstance(value, bool) or not isinstance(value, int | float) or math.isnan(value):
        raise ConfigError(f"expected a number, got {describe(value)}.")
    return float(value)


def to_int(value: object) -> int:
    if isinstance(value, int) and not isinstance(value, bool):
        return value
    if isinstance(value, DottedThousands):
        raise ConfigError(f"{value:.3f} is ambiguous. Write {value:.0f} or {value * 1000:.0f}.")
    if not (number := to_float(value)).is_integer():
        raise ConfigError(f"expected a whole number, got {value!r}.")
    return int(number)


def to_bool(value: object) -> bool:
    words = {"true": True, "false": False, "1": True, "0": False}
    if (word := str(value).strip().lower()) not in words:
        raise ConfigError(f"expected true or false, got {describe(value)}.")
    return words[word]


def to_mapping(value: object) -> Mapping[str, object]:
    """A mapping, from one or from RL Zoo's "dict(...)" text."""
    if isinstance(value, str) and looks_like_dict(value):
        value = parse_expression(value)
    if not isinstance(value, Mapping):
        raise ConfigError(f"expected a mapping such as {{key: value}}, got {describe(value)}.")
    return value


def describe(value: object) -> str:
    return "nothing" if value is None else repr(to_mutable(value))[:80]


def as_text(value: object) -> str:
    """A setting as a config has it."""
    return value if isinstance(value, str) else json.dumps(to_plain(value), ensure_ascii=False)


def _has_comma(text: str) -> bool:
    return bool(re.search(r"\d,\d", text))


class FrozenDict(dict[str, Any]):
    """A dict that cannot be changed."""

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError("A config cannot be changed. Pass the new value to load_config().")

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[type, tuple[dict[str, object]]]:
        return type(self), (dict(self),)


@overload
def to_frozen(value: Mapping[str, object]) -> FrozenDict: ...
@overload
def to_frozen(value: object) -> object: ...
def to_frozen(value: object) -> object:
    """`value` with every dict a `FrozenDict` and every list a tuple."""
    if isinstance(value, Mapping):
        return FrozenDict({key: to_frozen(item) for key, item in value.items()})
    if isinstance(value, list | tuple):
        return tuple(to_frozen(item) for item in value)
    numpy = sys.modules.get("numpy")  # Until it is imported, no value can be one of its scalars.
    return value.item() if numpy and isinstance(value, numpy.generic) else value


@overload
def to_mutable(value: Mapping[str, object]) -> dict[str, Any]: ...
@overload
def to_mutable(value: object) -> object: ...
def to_mutable(value: object) -> object:
    """A fresh copy of `value` made of dicts and lists, for code that may change it."""
    if isinstance(value, Mapping):
        return {key: to_mutable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_mutable(item) for item in value]
    return float(value) if isinstance(value, float) else value


@overload
def to_plain(value: Mapping[str, object]) -> dict[str, Plain]: ...
@overload
def to_plain(value: object) -> Plain: ...
def to_plain(value: object) -> object:
    """`value` as data that YAML and JSON can hold. Classes become their dotted paths."""
    if isinstance(value, Mapping | BaseModel):
        return {to_plain(key): to_plain(item) for key, item in dict(value).items()}
    if isinstance(value, list | tuple):
        return [to_plain(item) for item in value]
    if isinstance(value, type):
        return class_path(value)
    if isinstance(value, PurePath):
        return str(value)
    if value is None or isinstance(value, bool | int | float | str):
        return float(value) if isinstance(value, float) else value
    raise ConfigError(f"{describe(value)} cannot be stored with a run. Use plain data and classes.")
