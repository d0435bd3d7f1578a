"""From what the agent gives to the task's actions: clipped to its bounds, or chosen on a grid."""

from typing import Any

import numpy as np
from gymnasium import spaces

from sb3_mujoco.config.env_options import Discretize
from sb3_mujoco.errors import ConfigError, InputError

#: A Q-network has one output for each action, and every one of them must be tried.
MAX_ACTIONS = 65_536


class Actions:
    def __init__(self, space: spaces.Space) -> None:
        #: The agent's.
        self.space = space
        self._box = space if isinstance(space, spaces.Box) else None
        if self._box is not None:
            self._low, self._high = self._box.low.ravel(), self._box.high.ravel()

    def for_the_task(self, actions: Any, count: int) -> Any:
        if self._box is None:
            return actions
        rows = np.asarray(actions).reshape(count, -1)
        return np.minimum(np.maximum(rows, self._low), self._high).reshape(count, *self._box.shape)


class Grid(Actions):
    """One index over all combinations, the first dimension slowest, or one index per dimension."""

    def __init__(self, space: spaces.Space, options: Discretize) -> None:
        if not (isinstance(space, spaces.Box) and space.is_bounded()):
            raise ConfigError(f"it needs bounded continuous actions, and the env has {space}.")
        bins, size = options.bins, space.low.size
        if not options.factored and bins**size > MAX_ACTIONS:
            raise ConfigError(
                f"{bins} bins in {size} dimensions make {bins}^{size} actions, "
                f"and over {MAX_ACTIONS:,} are too many to learn. Use fewer bins, or the factored "
                f"form, `discretize: {{bins: {bins}, factored: true}}`, with ppo, a2c or trpo."
            )
        self._is_factored, self._shape = options.factored, space.shape
        super().__init__(
            spaces.MultiDiscrete([bins] * size) if options.factored else spaces.Discrete(bins**size)
        )
        # DI-engine's grid leaves out the upper end.
        fractions = np.arange(bins)[:, None] / (bins - 1 if options.grid == "ends" else bins)
        low, high = space.low.astype(float).ravel(), space.high.astype(float).ravel()
        #: [choices, dimensions]
        self._values = (low + (high - low) * fractions).astype(space.dtype)
        self._dimensions = np.arange(size)
        if not options.factored:
            digits = np.transpose(np.unravel_index(np.arange(bins**size), (bins,) * size))
            self._values = self._values[digits, self._dimensions]

    def for_the_task(self, actions: Any, count: int) -> np.ndarray:
        choices = np.asarray(actions).reshape(count, -1)
        is_shaped = choices.shape[1] == (len(self._dimensions) if self._is_factored else 1)
        is_whole = is_shaped and choices.dtype.kind in "iu"
        if not is_whole or np.count_nonzero(choices.astype(np.uint64) >= len(self._values)):
            raise InputError(f"The action {np.squeeze(choices)} is not one of {self.space}.")
        return self._values[choices, self._dimensions].reshape(count, *self._shape)
