"""One simulation's share of what a `Task` keeps in its attributes.

An array or a list with an entry for each simulation gives that simulation's entry. All else is
shared, and is saved whole. So a snapshot does not depend on how many simulations there are.
"""

import copy
import dataclasses
import types
from collections import deque
from collections.abc import Callable, Iterator, MutableMapping
from pathlib import PurePath
from typing import Any

import numpy as np

from sb3_mujoco.config.conventions import Conventions
from sb3_mujoco.envs.snapshots.attributes import Plain, from_plain, to_plain
from sb3_mujoco.envs.tasks.simulations import Named, Simulations

_FIXED = (Conventions, Named, Simulations, PurePath, slice, range, np.dtype, types.ModuleType)


def get_row(task: object, index: int, sim: Simulations) -> Plain:
    paths: dict[int, str] = {}

    def entry(value: object, path: str) -> Plain:
        if _is_fixed(value, sim):
            return ["fixed"]
        if isinstance(value, np.ndarray) and paths.setdefault(id(value), path) != path:
            return ["same", paths[id(value)]]
        if isinstance(value, np.ndarray | list) and _has_rows(value, sim.nsim):
            kind = "row" if isinstance(value, np.ndarray) else "item"
            return [kind, to_plain(value[index], task, path)]
        if isinstance(value, list | tuple | deque):
            items = [entry(item, f"{path}[{n}]") for n, item in enumerate(value)]
            return [_kind_of_sequence(value), items, getattr(value, "maxlen", None)]
        if isinstance(value, dict) or value is task or _is_record(value, task):
            parts = [(k, entry(v, f"{path}.{k}".lstrip("."))) for k, v in _parts(value).items()]
            return ["dict" if isinstance(value, dict) else "object", parts]
        return ["whole", to_plain(value, task, path)]

    return entry(task, "")


def set_row(task: object, index: int, sim: Simulations, row: Any) -> None:
    arrays: dict[str, np.ndarray] = {}

    def restored(stored: Any, current: Any, path: str) -> object:
        match stored:
            case ["same", other]:
                return arrays.get(other, current)
            case ["row", values]:
                is_taken = any(current is each for each in arrays.values())
                array = current.copy() if is_taken else current
                return arrays.setdefault(path, _with_row(array, index, sim.nsim, values))
            case ["item", value]:
                items = current if isinstance(current, list) and current else [None] * sim.nsim
                if len(items) == sim.nsim:
                    items[index] = from_plain(value, items[index])
                return items
            case ["list" | "tuple" | "deque" as kind, entries, limit]:
                olds = list(current) if isinstance(current, list | tuple | deque) else []
                olds += [None] * len(entries)
                items = [restored(e, olds[n], f"{path}[{n}]") for n, e in enumerate(entries)]
                return _sequence(kind, items, limit, current)
            case ["dict" | "object" as kind, entries]:
                owner = current if current is not None else _EMPTY[kind]()
                parts, kept = _parts(owner), {key for key, _ in entries}
                for key in parts.keys() - kept:
                    if not isinstance(parts[key], Conventions):
                        del parts[key]
                for key, each in entries:
                    if each[0] != "fixed":
                        parts[key] = restored(each, parts.get(key), f"{path}.{key}".lstrip("."))
                return owner
            case ["whole", value]:
                whole = from_plain(value, current)
                return arrays.setdefault(path, whole) if isinstance(whole, np.ndarray) else whole
        return current

    restored(row, task, "")


_EMPTY: dict[str, Callable[[], object]] = {"dict": dict, "object": types.SimpleNamespace}


def _is_fixed(value: object, sim: Simulations) -> bool:
    """Code, and views of the model or the simulations, which are saved with those."""
    if isinstance(value, np.ndarray):
        return not value.flags.writeable or any(map(_is_compiled, _bases(value)))
    is_function = isinstance(value, types.FunctionType | types.MethodType | type | np.ufunc)
    return is_function or isinstance(value, _FIXED) or _is_compiled(value) or value is sim.rngs


def _bases(array: Any) -> Iterator[object]:
    while isinstance(array, np.ndarray):
        yield (array := array.base)


def _is_compiled(value: object) -> bool:
    return type(value).__name__ == "PyCapsule" or type(value).__module__.startswith("mujoco.")


def _has_rows(value: np.ndarray | list[object], count: int) -> bool:
    if isinstance(value, np.ndarray):
        return value.shape[:1] == (count,)
    # A list of whole batches, such as the latest actions, can be as long by chance.
    holds_batches = any(isinstance(x, np.ndarray) and _has_rows(x, count) for x in value)
    return len(value) == count and not holds_batches and not any(map(_is_view, value))


def _is_view(value: object) -> bool:
    return isinstance(value, _FIXED) or _is_compiled(value) or callable(value)


def _is_record(value: object, task: object) -> bool:
    """A plain object, or one of a class beside the task's."""
    is_plain = isinstance(value, types.SimpleNamespace) or dataclasses.is_dataclass(value)
    is_users = type(value).__module__ in (cls.__module__ for cls in type(task).__mro__[:-2])
    return (is_plain or is_users) and hasattr(value, "__dict__")


def _parts(owner: object) -> MutableMapping[Any, object]:
    return owner if isinstance(owner, dict) else vars(owner)


def _kind_of_sequence(value: object) -> str:
    return next(kind.__name__ for kind in (list, tuple, deque) if isinstance(value, kind))


def _sequence(kind: str, items: list[object], limit: int | None, current: object) -> object:
    if kind == "deque":
        return deque(items, limit)
    if hasattr(current, "_fields"):
        return type(current)(*items)
    return tuple(items) if kind == "tuple" else items


def _with_row(array: object, index: int, count: int, values: np.ndarray) -> np.ndarray:
    """In place where it can be, since the task may keep views of the array."""
    values = np.asarray(values)
    if not isinstance(array, np.ndarray) or array.shape[1:] != values.shape or not array.ndim:
        array = np.zeros((count, *values.shape), values.dtype)
    if len(array) != count:  # a constant, which was as long as the batch by chance
        return array
    if array.dtype != values.dtype:
        array = array.astype(values.dtype)
    array[index] = copy.copy(values)
    return array
