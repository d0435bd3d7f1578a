"""Where Python keeps a value, and how to read and write it there without an object's hooks."""

import gc
from collections.abc import Hashable
from typing import Any, NamedTuple

from torch import Tensor, nn

from sb3_mujoco.compiler.tracing.guards import is_same, key_of

MISSING: Any = object()
_OF_MODULES = ("_parameters", "_buffers", "_modules")


class Place(NamedTuple):
    """An item of a dict, or the gradient of a tensor."""

    owner: Any
    key: Hashable

    def get(self) -> Any:
        return (
            self.owner.grad if isinstance(self.owner, Tensor) else self.owner.get(self.key, MISSING)
        )

    def set(self, value: Any) -> None:
        if isinstance(self.owner, Tensor):
            self.owner.grad = value
        elif value is MISSING:
            self.owner.pop(self.key, None)
        else:
            self.owner[self.key] = value

    @property
    def name(self) -> Hashable:
        return key_of(dict.get, self)


def table_of(namespace: Any) -> dict[str, Any]:
    """The attributes of a namespace. `vars` gives only a view of a class's."""
    return gc.get_referents(vars(namespace))[0] if isinstance(namespace, type) else vars(namespace)


def place_of(thing: Any, name: str) -> Place:
    table = getattr(thing, "__dict__", {})
    members = (table.get(each, {}) for each in _OF_MODULES if isinstance(thing, nn.Module))
    return Place(next((each for each in (table, *members) if name in each), table), name)


def refill(container: Any, items: Any) -> None:
    if isinstance(container, dict):
        for key in container.keys() - items.keys():
            del container[key]
        container.update(items)
    elif not is_same(tuple(container), tuple(items)):
        container.clear()
        (container.update if isinstance(container, set) else container.extend)(items)
