"""What `BatchedVecEnv` asks of a simulator that steps many envs in one call."""

from abc import ABC, abstractmethod
from typing import Any, TypeAlias

import numpy as np
from gymnasium import spaces

from sb3_mujoco.envs.step_types import Info
from sb3_mujoco.errors import SnapshotError

#: The rewards, which envs have terminated, and which have diverged. None stands for none of them.
FrameOutcome: TypeAlias = tuple[np.ndarray, np.ndarray | None, np.ndarray | None]


class BatchSimulator(ABC):
    """`n_envs` copies of one task, without a time limit. Arrays are new, with one row per env."""

    n_envs: int
    episode_length: int
    observation_space: spaces.Box
    action_space: spaces.Box
    #: Whether an episode that diverges ends on the last good frame, or on the last good timestep.
    observes_each_frame = True

    @abstractmethod
    def seed(self, seed: int) -> None: ...

    @abstractmethod
    def reset(self, indices: np.ndarray) -> np.ndarray:
        """Start new episodes in these envs, and return their first observations."""

    @abstractmethod
    def act(self, actions: np.ndarray) -> None:
        """Set the actions for the frames to come."""

    @abstractmethod
    def advance(self) -> FrameOutcome:
        """Step one frame."""

    @abstractmethod
    def observe(self) -> np.ndarray:
        """After a frame."""

    def infos(self) -> list[Info]:
        """After a frame, for episodes that go on."""
        return [{"TimeLimit.truncated": False} for _ in range(self.n_envs)]

    def reset_info(self, index: int) -> Info:
        """Of the latest reset of env `index`."""
        return {}

    def get_snapshot(self) -> object:
        raise SnapshotError(f"The state of {type(self).__name__} cannot be saved.")

    def set_snapshot(self, snapshot: Any) -> None:
        self.get_snapshot()

    def close(self) -> None:  # noqa: B027
        pass


class SingleCallSimulator(BatchSimulator):
    """One call acts, steps and observes. A value that is not finite marks a divergence."""

    @abstractmethod
    def step(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """One frame: observations, rewards and terminations."""

    def act(self, actions: np.ndarray) -> None:
        self._actions = actions

    def advance(self) -> FrameOutcome:
        self._observations, rewards, terminated = self.step(self._actions)
        diverged = ~np.isfinite(self._observations.sum(axis=1) + rewards)
        return rewards, none_if_empty(terminated), none_if_empty(diverged)

    def observe(self) -> np.ndarray:
        return self._observations


def none_if_empty(mask: np.ndarray | None) -> np.ndarray | None:
    return mask if mask is not None and np.count_nonzero(mask) else None
