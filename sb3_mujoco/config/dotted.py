"""Nested mappings, by keys such as `env_kwargs.time_limit`."""

from collections.abc import Iterable, Mapping
from typing import Any


def value_at(values: object, dotted_key: str) -> Any:
    """None if there is none."""
    for name in dotted_key.split("."):
        values = values.get(name) if isinstance(values, Mapping) else None
    return values


def without(values: Mapping[str, Any], dotted_keys: Iterable[str]) -> dict[str, Any]:
    kept = dict(values)
    for first, _, rest in (key.partition(".") for key in dotted_keys):
        if not rest:
            kept.pop(first, None)
        elif isinstance(kept.get(first), Mapping):
            kept[first] = without(kept[first], [rest])
    return kept
