"""A wrapper or callback as a config names it: a class and its keyword arguments."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sb3_mujoco.config.arguments import Converter, error_prefix
from sb3_mujoco.config.imports import Importer, Maker, class_path, is_safe
from sb3_mujoco.config.values import (
    FrozenDict,
    Plain,
    describe,
    to_frozen,
    to_mapping,
    to_mutable,
    to_plain,
)
from sb3_mujoco.errors import ConfigError, Error


@dataclass(frozen=True)
class Component:
    cls: str | Maker
    kwargs: FrozenDict

    def resolve(self, base: type, importer: Importer) -> tuple[Maker, dict[str, object]]:
        """The class, which must be a `base`, or the function that wraps, and its keywords."""
        cls = importer.import_wrapper(self.cls, base)
        if not isinstance(cls, type):
            return cls, to_mutable(self.kwargs)
        if is_safe(cls):
            importer.require_trust_for_paths(cls.__name__, self.kwargs)
        with error_prefix(cls.__name__):
            return cls, Converter(importer).arguments(cls, self.kwargs)

    def build(self, base: type, importer: Importer, *arguments: object) -> Any:
        """An instance, made from `arguments` and the keywords."""
        import gymnasium  # Here, so that `--help` does not wait for it.

        cls, kwargs = self.resolve(base, importer)
        try:
            built = cls(*arguments, **kwargs)
        except Error:
            raise
        except (
            TypeError,
            ValueError,
            AssertionError,
            OSError,
            ImportError,
            gymnasium.error.Error,
        ) as error:
            raise ConfigError(f"{cls.__name__}: {str(error) or repr(error)}") from error
        if not (isinstance(built, base) or any(built is each for each in arguments)):
            raise ConfigError(f"{cls.__name__} must return a {base.__name__}, not {built!r}.")
        return built

    def to_plain(self) -> Plain:
        path = class_path(self.cls)
        return {path: to_plain(self.kwargs)} if self.kwargs else path


def to_components(value: object) -> tuple[Component, ...]:
    """RL Zoo's forms: a path, `{path: {keyword: value}}`, or a list of these."""
    if value is None:
        return ()
    return tuple(map(_to_component, value if isinstance(value, list | tuple) else [value]))


def _to_component(item: object) -> Component:
    if isinstance(item, Component):
        return item
    if isinstance(item, str | type) or (inspect.isfunction(item) and "<" not in item.__qualname__):
        return Component(item, FrozenDict())
    if isinstance(item, Mapping) and len(item) == 1:
        ((cls, kwargs),) = item.items()
        return Component(cls, to_frozen(to_mapping(kwargs or {})))
    raise ConfigError(
        f"expected a class's dotted path, with any keywords indented below, got {describe(item)}."
    )
