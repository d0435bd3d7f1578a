"""Extra dimensions of pure noise after a task's state."""

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.core import ActType

from sb3_mujoco.envs.distractors.stream import own_stream
from sb3_mujoco.envs.step_types import Info
from sb3_mujoco.errors import ConfigError


class NoiseDimensions(gymnasium.ObservationWrapper[np.ndarray, ActType, np.ndarray]):
    """Appends `count` normal numbers with the standard deviation `scale`, new at every step."""

    snapshot_name = "noise_dims"

    def __init__(self, env: gymnasium.Env[np.ndarray, ActType], count: int, scale: float) -> None:
        super().__init__(env)
        space = env.observation_space
        if not (
            isinstance(space, spaces.Box) and len(space.shape) == 1 and space.dtype.kind == "f"
        ):
            raise ConfigError(
                f"noise_dims needs a vector of real numbers, and the env has {space}."
            )
        self._count, self._scale, self._dtype = count, scale, space.dtype
        self._stream = own_stream(None, "noise")
        unbounded = np.full(count, np.inf, space.dtype)
        low, high = np.append(space.low, -unbounded), np.append(space.high, unbounded)
        self.observation_space = spaces.Box(low, high, dtype=space.dtype.type)

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[np.ndarray, Info]:
        if seed is not None:
            self._stream = own_stream(seed, "noise")
        return super().reset(seed=seed, options=options)

    def observation(self, observation: np.ndarray) -> np.ndarray:
        noise = self._scale * self._stream.standard_normal(self._count)
        return np.concatenate((observation, noise), dtype=self._dtype)
