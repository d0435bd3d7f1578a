"""The observations of several envs: an array with a row for each, or a dict of such arrays."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from gymnasium import spaces

Rows: TypeAlias = Any


def stacked(space: spaces.Space, observations: Sequence[Any]) -> Rows:
    """Numbers keep their type. The values of other spaces than Box and Dict stay objects."""
    if isinstance(space, spaces.Box):
        return np.array(observations)
    if isinstance(space, spaces.Dict):
        return {key: stacked(part, [x[key] for x in observations]) for key, part in space.items()}
    return np.fromiter(observations, object, len(observations))


def row(rows: Rows, index: int) -> Any:
    """A copy."""
    if isinstance(rows, dict):
        return {key: row(part, index) for key, part in rows.items()}
    return rows[index] if rows.dtype.hasobject else np.array(rows[index])


def put(rows: Rows, index: int | list[int], new: Rows) -> None:
    if isinstance(rows, dict):
        for key, part in rows.items():
            put(part, index, new[key])
    else:
        rows[index] = new
