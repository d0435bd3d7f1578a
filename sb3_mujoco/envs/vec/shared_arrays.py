"""The arrays of one step of all envs, in memory that the parent and its workers share."""

import math
import mmap
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import DTypeLike
from stable_baselines3.common.vec_env.util import obs_space_info

from sb3_mujoco.errors import ConfigError

_ALIGNMENT = 64  # a cache line


class SharedArrays:
    """Equal arguments give the same arrays in every process. `memory_of` takes the size."""

    def __init__(
        self,
        memory_of: Callable[[int], mmap.mmap],
        n_envs: int,
        observation_space: spaces.Space,
        action_space: spaces.Space,
    ) -> None:
        keys, shapes, dtypes = obs_space_info(observation_space)
        if None in shapes.values():
            raise ConfigError("Workers need observations that are arrays of a fixed shape.")
        #: False for Dict and Tuple actions, and others that have no fixed shape.
        self.holds_actions = action_space.shape is not None
        action_shape = action_space.shape or ()
        rows: list[tuple[tuple[int, ...], DTypeLike]] = [
            ((), np.float32),
            ((), bool),
            # Room for any number type, since the envs get the actions in the type that is given.
            ((8 * math.prod(action_shape),), np.uint8),
            *((shapes[key], dtypes[key]) for key in keys),
        ]
        sizes = [n_envs * math.prod(shape) * np.dtype(dtype).itemsize for shape, dtype in rows]
        starts = np.cumsum([0, *(size + -size % _ALIGNMENT for size in sizes)]).tolist()
        memory = memory_of(starts[-1])
        self.rewards, self.dones, self._actions, *observations = (
            np.ndarray((n_envs, *shape), dtype, memory, start)
            for (shape, dtype), start in zip(rows, starts, strict=False)
        )
        #: By the key in a dict, the place in a tuple, or None for a lone array.
        self.observations: dict[str | int | None, np.ndarray] = dict(
            zip(keys, observations, strict=True)
        )
        self._action_shape = (n_envs, *action_shape)

    def actions(self, dtype: str) -> np.ndarray:
        return np.ndarray(self._action_shape, dtype, self._actions)

    def write_observations(self, rows: slice, observations: Any) -> None:
        for key, array in self.observations.items():
            array[rows] = observations if key is None else observations[key]
