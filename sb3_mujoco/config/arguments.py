"""Checking config values against the constructor that will receive them."""

import collections.abc
import inspect
import types
import typing
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from sb3_mujoco.config.imports import Importer, class_path
from sb3_mujoco.config.schedules import build_schedule, to_schedule
from sb3_mujoco.config.values import describe, to_bool, to_float, to_int, to_mapping, to_mutable
from sb3_mujoco.errors import ConfigError, suggestion

_SCALARS = {int: to_int, float: to_float, bool: to_bool}
_SCHEDULES = (
    collections.abc.Callable[[float], float],
    collections.abc.Callable,
)  # TQC has the latter


@contextmanager
def error_prefix(where: str) -> Iterator[None]:
    """Put `where`, such as a key's name, before the message of a ConfigError raised inside."""
    try:
        yield
    except ConfigError as error:
        raise ConfigError(f"{where}: {error}") from error.__cause__


def parameters(cls: type) -> tuple[dict[str, object], bool]:
    """The annotation of each keyword that `cls(...)` takes, and whether it may take any others.

    A keyword without a usable annotation has `object`.
    """
    found = {name: _annotation(each, init) for name, (each, init) in _keywords(cls).items()}
    # Ours pass the rest on to their parent. What another class does with it is not known.
    for init in _constructors(cls):
        if not _takes_any_keyword(init):
            return found, False
        if not init.__module__.startswith("sb3_mujoco."):
            break
    return found, True


def defaults(cls: type) -> dict[str, object]:
    """The default of each keyword of `cls(...)` that has one."""
    keywords = _keywords(cls).items()
    return {name: each.default for name, (each, _) in keywords if each.default is not each.empty}


def _constructors(cls: type) -> list[Callable[..., object]]:
    """Its own and its parents', as far as `**kwargs` can hand keywords on."""
    found = []
    for ancestor in cls.__mro__[:-1]:
        if init := vars(ancestor).get("__init__"):
            found.append(init)
            if not _takes_any_keyword(init):
                break
    return found


def _takes_any_keyword(init: Callable[..., object]) -> bool:
    return any(
        each.kind is each.VAR_KEYWORD for each in inspect.signature(init).parameters.values()
    )


def _keywords(cls: type) -> dict[str, tuple[inspect.Parameter, Callable[..., object]]]:
    found: dict[str, tuple[inspect.Parameter, Callable[..., object]]] = {}
    for init in _constructors(cls):
        for each in list(inspect.signature(init).parameters.values())[1:]:
            if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
                found.setdefault(each.name, (each, init))
    return found


def _annotation(parameter: inspect.Parameter, function: Callable[..., object]) -> object:
    """One at a time, since a signature's others may name what only type checkers import."""
    if not isinstance(parameter.annotation, str):
        return object if parameter.annotation is parameter.empty else parameter.annotation
    holder = types.SimpleNamespace(__annotations__={"it": parameter.annotation})
    try:
        return typing.get_type_hints(holder, getattr(function, "__globals__", {}))["it"]
    except (NameError, TypeError, AttributeError, SyntaxError):
        return object


@dataclass(frozen=True)
class Converter:
    """Turns config values into what annotations ask for, or says why it cannot.

    With `build`, classes and schedules come back as objects; without, in their one spelling.
    """

    importer: Importer
    build: bool = True

    def arguments(self, cls: type, given: Mapping[str, object]) -> dict[str, Any]:
        annotations, takes_others = parameters(cls)
        converted = {}
        for key, value in given.items():
            if key not in annotations and not takes_others:
                hint = suggestion(str(key), annotations)
                raise ConfigError(f"{cls.__name__} has no argument '{key}'.{hint}")
            with error_prefix(key):
                converted[key] = self.value(value, annotations.get(key, object))
        return converted

    def value(self, value: object, annotation: object) -> Any:
        origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
        if origin in (typing.Union, types.UnionType):
            return self._one_of(value, arguments)
        if origin is typing.Literal and value not in arguments:
            raise ConfigError(f"expected one of {list(arguments)}, got {describe(value)}.")
        if origin is type:
            return self._class(value, arguments[0])
        if origin in (list, tuple):
            return origin(self._items(value, arguments, fixed=origin is tuple))
        if origin is dict:
            return {k: self.value(v, arguments[1]) for k, v in to_mapping(value).items()}
        if annotation is str and not isinstance(value, str):
            raise ConfigError(f"expected text, got {describe(value)}.")
        if isinstance(annotation, type) and annotation in _SCALARS:
            return _SCALARS[annotation](value)
        return to_mutable(value)

    def _one_of(self, value: object, options: tuple[object, ...]) -> object:
        if value in (None, "None") and type(None) in options:
            return None
        if any(option in _SCHEDULES for option in options):
            schedule = to_schedule(value)
            return build_schedule(schedule) if self.build else schedule
        # Try first what has the value's own shape, and text last, so that "0.5" is a number.
        shape = dict if isinstance(value, Mapping) else type(to_mutable(value))
        ranked = sorted(
            (option for option in options if option is not type(None)),
            key=lambda option: (option is str, not _has_shape(option, shape)),
        )
        errors = []
        for option in ranked:
            try:
                return self.value(value, option)
            except ConfigError as error:
                errors.append(error)
        raise errors[0]

    def _class(self, value: object, base: object) -> object:
        if callable(value) and not isinstance(value, type):  # as in a model that SB3 saved
            return value
        if not isinstance(value, str | type):
            raise ConfigError(f"expected the dotted path of a class, got {describe(value)}.")
        cls = self.importer.import_class(value, base if inspect.isclass(base) else object)
        return cls if self.build or isinstance(value, type) else class_path(value)

    def _items(
        self, value: object, annotations: tuple[object, ...], *, fixed: bool
    ) -> list[object]:
        if not isinstance(value, list | tuple):
            raise ConfigError(f"expected a list such as [1, 2], got {describe(value)}.")
        if not fixed or Ellipsis in annotations:
            annotations = annotations[:1] * len(value)
        if len(value) != len(annotations):
            raise ConfigError(f"expected {len(annotations)} values, got {describe(value)}.")
        return [self.value(*pair) for pair in zip(value, annotations, strict=True)]


def _has_shape(annotation: object, shape: type) -> bool:
    origin = typing.get_origin(annotation) or annotation
    return origin is shape or (origin, shape) == (tuple, list)
