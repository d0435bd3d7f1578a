"""Observations whose last numbers are for the critic alone. Envs make them, and policies hide them.

This module is apart from both, since neither may import the other.
"""

from typing import TypeVar

import numpy as np
from gymnasium import spaces

_Observed = TypeVar("_Observed")


class PrivilegedBox(spaces.Box):
    """The `actor_space`, followed by `n_privileged` more numbers."""

    def __init__(self, actor_space: spaces.Box, n_privileged: int) -> None:
        unbounded = np.full(n_privileged, np.inf, actor_space.dtype)
        low, high = np.append(actor_space.low, -unbounded), np.append(actor_space.high, unbounded)
        super().__init__(low, high, dtype=actor_space.dtype.type)
        self.actor_space, self.n_privileged = actor_space, n_privileged


def actor_space(space: spaces.Space) -> spaces.Space:
    return space.actor_space if isinstance(space, PrivilegedBox) else space


def padded(observation: _Observed, space: spaces.Space) -> _Observed:
    """One that has only the actor's numbers gets zeros for the rest, which the actor ignores."""
    if not isinstance(space, PrivilegedBox):
        return observation
    array = np.asarray(observation)
    if array.shape[-1:] != space.actor_space.shape:
        return observation
    zeros = np.zeros((*array.shape[:-1], space.n_privileged), array.dtype)
    return np.concatenate((array, zeros), axis=-1)  # type: ignore[return-value]
