"""Moving plain data from some batches to others, which hold the same envs in other groups.

A tree of *axes* has the shape of the data. It has a number where an array or a list has an entry
for each env along that axis, and None where all envs share a value.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from sb3_mujoco.errors import SnapshotError

_UNKNOWN = "unknown"
#: For a dict whose keys are the indices of the envs.
_BY_INDEX = "by index"


def axes_that_follow(values: Sequence[Any], counts: Sequence[int]) -> Any:
    """From the data of batches of different sizes: the axes that are as long as each batch."""
    if all(isinstance(x, np.ndarray) for x in values):
        lengths = list(zip(*(x.shape for x in values), strict=False))
        if all(len(set(each)) == 1 for each in lengths):
            return None
        following = [axis for axis, each in enumerate(lengths) if len(set(each)) > 1]
        return following[0] if [lengths[a] for a in following] == [tuple(counts)] else _UNKNOWN
    if all(isinstance(x, dict) for x in values):
        if _have_indices_as_keys(values, counts):
            return _BY_INDEX
        keys = (key for key in values[0] if all(key in x for x in values))
        return {key: axes_that_follow([x[key] for x in values], counts) for key in keys}
    if all(isinstance(x, list | tuple) for x in values):
        if list(map(len, values)) == list(counts):
            return 0
        return [axes_that_follow(items, counts) for items in zip(*values, strict=False)]
    return _UNKNOWN


def regroup(values: Sequence[Any], axes: Any, old: Sequence[int], new: Sequence[int]) -> list[Any]:
    """From the data of batches with the sizes `old`, that of batches with the sizes `new`."""
    first, stops = values[0], list(itertools.accumulate(new))
    if axes is None or not isinstance(first, np.ndarray | dict | list | tuple):
        return [first] * len(new)
    if isinstance(first, np.ndarray):
        if isinstance(axes, int) and _lengths(values, axes) == list(old):
            return np.split(np.concatenate(values, axes), stops[:-1], axes)
        if any(_lengths(values, axis) == list(old) for axis in range(first.ndim)):
            raise _unmovable()
        return [first] * len(new)
    if axes == _BY_INDEX:
        if not _have_indices_as_keys(values, old):
            raise _unmovable()
        lists = [[x[index] for index in range(len(x))] for x in values]
        return [dict(enumerate(x)) for x in regroup(lists, 0, old, new)]
    if isinstance(first, dict):
        if any(not isinstance(x, dict) or x.keys() != first.keys() for x in values):
            raise _unmovable()
        columns = {k: regroup([x[k] for x in values], _inside(axes, k), old, new) for k in first}
        return [{key: each[n] for key, each in columns.items()} for n in range(len(new))]
    if axes == 0 and list(map(len, values)) == list(old):
        whole = list(itertools.chain(*values))
        return [type(first)(whole[a:b]) for a, b in itertools.pairwise([0, *stops])]
    if any(len(x) != len(first) for x in values):  # such as a record of each reset
        return [first] * len(new)
    items = [
        regroup(x, _inside(axes, n), old, new) for n, x in enumerate(zip(*values, strict=True))
    ]
    return [type(first)(each[n] for each in items) for n in range(len(new))]


def _inside(axes: Any, key: Any) -> Any:
    """A number holds for all that a dict has, and a list may have grown."""
    if isinstance(axes, dict):
        return axes.get(key, _UNKNOWN)
    if isinstance(axes, list):
        return axes[min(key, len(axes) - 1)] if axes and isinstance(key, int) else _UNKNOWN
    return axes


def _have_indices_as_keys(values: Sequence[Any], counts: Sequence[int]) -> bool:
    pairs = zip(values, counts, strict=True)
    return all(isinstance(x, dict) and x.keys() == set(range(count)) for x, count in pairs)


def _lengths(values: Sequence[Any], axis: int) -> list[int | None]:
    return [np.shape(x)[axis] if np.ndim(x) > axis else None for x in values]


def _unmovable() -> SnapshotError:
    return SnapshotError(
        "The task keeps a value of which it is not known how it belongs to the simulations, so "
        "its envs cannot be grouped in another way. Make it in setup(), with a row for each."
    )
