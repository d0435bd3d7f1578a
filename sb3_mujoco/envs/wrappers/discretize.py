"""Continuous actions as a grid of choices."""

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.core import ObsType

from sb3_mujoco.config.env_options import Discretize
from sb3_mujoco.errors import ConfigError, InputError

#: A Q-network has one output for each action, and every one of them must be tried.
MAX_ACTIONS = 65_536


class DiscretizeAction(gymnasium.ActionWrapper[ObsType, np.integer | np.ndarray, np.ndarray]):
    """One index over all combinations, the first dimension slowest, or one index per dimension."""

    snapshot_name = "discretize"

    def __init__(self, env: gymnasium.Env[ObsType, np.ndarray], options: Discretize) -> None:
        super().__init__(env)
        space, bins = env.action_space, options.bins
        if not (isinstance(space, spaces.Box) and space.is_bounded()):
            raise ConfigError(f"it needs bounded continuous actions, and the env has {space}.")
        self._low, self._range = space.low.astype(float), space.high.astype(float) - space.low
        self._dtype, self._factored = space.dtype, options.factored
        self._bins = (bins,) * space.low.size
        # DI-engine's grid leaves out the upper end.
        self._intervals = bins - 1 if options.grid == "ends" else bins
        if options.factored:
            self.action_space = spaces.MultiDiscrete(list(self._bins))
        elif bins**space.low.size <= MAX_ACTIONS:
            self.action_space = spaces.Discrete(bins**space.low.size)
        else:
            raise ConfigError(
                f"{bins} bins in {space.low.size} dimensions make {bins}^{space.low.size} actions, "
                f"and over {MAX_ACTIONS:,} are too many to learn. Use fewer bins, or the factored "
                f"form, `discretize: {{bins: {bins}, factored: true}}`, with ppo, a2c or trpo."
            )

    def action(self, action: np.integer | np.ndarray) -> np.ndarray:
        action = np.reshape(action, -1 if self._factored else ())
        if not self.action_space.contains(action):
            raise InputError(f"The action {action} is not one of {self.action_space}.")
        digits = action if self._factored else np.unravel_index(action, self._bins)
        fractions = np.reshape(digits, self._low.shape) / self._intervals
        return (self._low + self._range * fractions).astype(self._dtype)
