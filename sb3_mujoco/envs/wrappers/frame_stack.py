"""Stacks of the latest observations, for one env."""

import copy

import gymnasium
from gymnasium.core import ActType

from sb3_mujoco.envs.step_types import Info, Observation
from sb3_mujoco.envs.vec.frame_stack import Stacker


class StackFrames(gymnasium.ObservationWrapper[Observation, ActType, Observation]):
    """Gives the rows that `FrameStack` gives for a VecEnv."""

    snapshot_name = "frame_stack"

    def __init__(self, env: gymnasium.Env[Observation, ActType], n: int, padding: str) -> None:
        super().__init__(env)
        self._stacker = Stacker(env.observation_space, n, padding)
        self._stack: Observation | None = None
        self.observation_space = self._stacker.space

    @property
    def stack_size(self) -> int:
        """Under the name that Gymnasium's wrapper has for it."""
        return self._stacker.n

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Observation, Info]:
        self._stack = None
        return super().reset(seed=seed, options=options)

    def observation(self, observation: Observation) -> Observation:
        self._stack = self._stacker.advance(self._stack, observation, None)
        return copy.deepcopy(self._stack)

    def get_snapshot(self) -> Observation | None:
        return copy.deepcopy(self._stack)

    def set_snapshot(self, snapshot: Observation | None) -> None:
        self._stack = copy.deepcopy(snapshot)
