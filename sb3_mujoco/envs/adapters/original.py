"""dm_control's or Gymnasium's own env, as the stand-in for any simulation of a batch.

One such env starts the episodes of all simulations, draws them and writes their snapshots. For
that it takes on the random streams, the model and the state of one simulation at a time.
"""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, cast

import gymnasium
import numpy as np
from gymnasium.wrappers import TimeLimit
from stable_baselines3.common.env_util import unwrap_wrapper
from stable_baselines3.common.monitor import Monitor

from sb3_mujoco.envs.adapters.gym_mujoco import GymMujoco
from sb3_mujoco.envs.protocols import require_scene

if TYPE_CHECKING:
    from gymnasium.envs.mujoco import MujocoEnv

    from sb3_mujoco.envs.adapters.dmc import DMCEnv

#: The objects that an env draws its episodes from, with their seeds. Only `Original` looks inside.
Streams = tuple[object, ...]


class Original(ABC):
    #: Physics steps in a frame.
    substeps: int
    episode_length: int
    observes_each_frame: bool

    def __init__(self, env: gymnasium.Env) -> None:
        """`env` is as `build_env` gives it, without the wrappers that a batch does not have."""
        self.env = cast("Monitor", env)
        self.scene = require_scene(env)
        self.model, self.data = self.scene.model, self.scene.data
        # The owner and the attribute of each stream.
        self._streams: list[tuple[object, str]] = [
            (env.unwrapped, "_np_random"),
            (env.unwrapped, "_np_random_seed"),
        ]

    def new_streams(self) -> Streams:
        """Those of an env that has never been seeded."""
        return None, None

    def get_streams(self) -> Streams:
        return tuple(getattr(owner, name) for owner, name in self._streams)

    def set_streams(self, streams: Streams) -> None:
        for (owner, name), stream in zip(self._streams, streams, strict=True):
            setattr(owner, name, stream)

    def controls(self, actions: np.ndarray) -> np.ndarray:
        return actions

    @abstractmethod
    def get_progress(self) -> tuple[int, np.ndarray | None]:
        """The frames of the episode so far, and the latest observation."""

    @abstractmethod
    def set_progress(self, frames: int, observation: np.ndarray) -> None: ...


class SuiteOriginal(Original):
    observes_each_frame = False

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        task = self._task = cast("DMCEnv", env.unwrapped)
        self.substeps, self.episode_length = task._env._n_sub_steps, task.episode_length
        self._streams.append((task.task, "_random"))
        self._is_scaled = bool(task.action_center.any() or (task.action_scale != 1).any())

    def new_streams(self) -> Streams:
        return *super().new_streams(), np.random.RandomState()

    def controls(self, actions: np.ndarray) -> np.ndarray:
        task = self._task
        return task.action_center + task.action_scale * actions if self._is_scaled else actions

    def get_progress(self) -> tuple[int, np.ndarray | None]:
        return self._task._frames, self._task._observation

    def set_progress(self, frames: int, observation: np.ndarray) -> None:
        self._task._frames, self._task._observation = frames, observation


class GymnasiumOriginal(Original):
    observes_each_frame = True

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        self._adapter = cast("GymMujoco", unwrap_wrapper(env, GymMujoco))
        self._clock = cast("TimeLimit", unwrap_wrapper(env, TimeLimit))
        self.substeps = cast("MujocoEnv", env.unwrapped).frame_skip
        self.episode_length = self._clock._max_episode_steps

    def get_progress(self) -> tuple[int, np.ndarray | None]:
        return self._clock._elapsed_steps or 0, cast("np.ndarray", self._adapter._observation)

    def set_progress(self, frames: int, observation: np.ndarray) -> None:
        vars(self._clock)["_elapsed_steps"], self._adapter._observation = frames, observation
