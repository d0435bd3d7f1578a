"""A task's single env, as the stand-in for any simulation of a batch.

One such env starts the episodes of all simulations, draws them and writes their snapshots. For
that it takes on the random streams, the model and the state of one simulation at a time.
"""

from typing import TYPE_CHECKING, cast

import gymnasium
import numpy as np
from gymnasium.wrappers import TimeLimit
from stable_baselines3.common.env_util import unwrap_wrapper
from stable_baselines3.common.monitor import Monitor

from sb3_mujoco.envs.adapters.gym_mujoco import GymMujoco
from sb3_mujoco.envs.protocols import require_scene
from sb3_mujoco.envs.randomization.disturbances import Disturbances
from sb3_mujoco.envs.randomization.wrapper import Randomize

if TYPE_CHECKING:
    from gymnasium.envs.mujoco import MujocoEnv

    from sb3_mujoco.envs.adapters.dmc import DMCEnv
    from sb3_mujoco.envs.adapters.task_env import TaskEnv

#: The objects that an env draws its episodes from, with their seeds. Only `Original` looks inside.
Streams = tuple[object, ...]


class Original:
    #: Physics steps in a frame.
    substeps: int
    episode_length: int
    observes_each_frame: bool
    #: The attributes of `env` that hold for all simulations.
    shared_attributes: tuple[str, ...] = (
        *("render_mode", "metadata", "spec", "observation_space", "action_space"),
    )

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
        self._randomize = cast("Randomize | None", unwrap_wrapper(env, Randomize))
        if self._randomize is not None:
            self._streams += [(self._randomize, "stream"), (self._randomize, "disturbances")]

    @property
    def disturbances(self) -> Disturbances | None:
        return None if self._randomize is None else self._randomize.disturbances

    def new_streams(self) -> Streams:
        """Those of an env that has never been seeded."""
        return (None,) * len(self._streams)

    def get_streams(self) -> Streams:
        return tuple(getattr(owner, name) for owner, name in self._streams)

    def turn_to(self, index: int, streams: Streams) -> None:
        for (owner, name), stream in zip(self._streams, streams, strict=True):
            setattr(owner, name, stream)

    def controls(self, actions: np.ndarray) -> np.ndarray:
        return actions

    def get_progress(self) -> tuple[int, np.ndarray | None]:
        """The frames of the episode so far, and the latest observation."""
        task = cast("DMCEnv | TaskEnv", self.env.unwrapped)
        return task._frames, task._observation

    def set_progress(self, frames: int, observation: np.ndarray) -> None:
        task = cast("DMCEnv | TaskEnv", self.env.unwrapped)
        task._frames, task._observation = frames, observation


class SuiteOriginal(Original):
    observes_each_frame = False

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        task = self._task = cast("DMCEnv", env.unwrapped)
        self.substeps, self.episode_length = task._env._n_sub_steps, task.episode_length
        self._streams.append((task.task, "_random"))
        self._is_scaled = bool(task.action_center.any() or (task.action_scale != 1).any())

    def new_streams(self) -> Streams:
        return *super().new_streams()[:-1], np.random.RandomState()

    def controls(self, actions: np.ndarray) -> np.ndarray:
        task = self._task
        return task.action_center + task.action_scale * actions if self._is_scaled else actions


class TaskOriginal(Original):
    """The env of a user's task, which has the batch's own simulations."""

    observes_each_frame = False
    shared_attributes = (*Original.shared_attributes, "task", "n_privileged")

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        task = self._task = cast("TaskEnv", env.unwrapped)
        self.steps, self.substeps = task.steps, task.steps.substeps
        self.episode_length = task.episode_length

    def turn_to(self, index: int, streams: Streams) -> None:
        super().turn_to(index, streams)
        self._task.index = index

    def controls(self, actions: np.ndarray) -> np.ndarray:
        return self._task.controls(actions)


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
