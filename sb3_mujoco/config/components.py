"""A wrapper or callback as a config names it: a class and its keyword arguments."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sb3_mujoco.config.arguments import Converter, error_prefix
from sb3_mujoco.config.imports import Importer, class_path
from sb3_mujoco.config.values import FrozenDict, Plain, describe, to_frozen, to_mapping, to_plain
from sb3_mujoco.errors import ConfigError, Error


@dataclass(frozen=True)
class Component:
    cls: str | type
    kwargs: FrozenDict

    def resolve(self, base: type, importer: Importer) -> tuple[type, dict[str, object]]:
        """The class, which must be a `base`, and its checked keywords."""
        cls = importer.import_class(self.cls, base)
        with error_prefix(cls.__name__):
            return cls, Converter(importer).arguments(cls, self.kwargs)

    def build(self, base: type, importer: Importer, *arguments: object) -> Any:
        """An instance, made from `arguments` and the keywords."""
        import gymnasium  # Here, so that `--help` does not wait for it.

        cls, kwargs = self.resolve(base, importer)
        try:
            return cls(*arguments, **kwargs)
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
    if isinstance(item, str | type):
        return Component(item, FrozenDict())
    if isinstance(item, Mapping) and len(item) == 1:
        ((cls, kwargs),) = item.items()
        return Component(cls, to_frozen(to_mapping(kwargs or {})))
    raise ConfigError(
        f"expected a class's dotted path, with any keywords indented below, got {describe(item)}."
    )
