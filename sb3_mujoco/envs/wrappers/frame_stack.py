"""Stacks of the latest observations, for one env."""

import copy
from typing import Any

import gymnasium

from sb3_mujoco.envs.vec.frame_stack import Stacker


class StackFrames(gymnasium.ObservationWrapper):
    """Gives the rows that `FrameStack` gives for a VecEnv."""

    snapshot_name = "frame_stack"

    def __init__(self, env: gymnasium.Env, n: int, padding: str) -> None:
        super().__init__(env)
        self._stacker = Stacker(env.observation_space, n, padding)
        self._stack: Any = None
        self.observation_space = self._stacker.space

    @property
    def stack_size(self) -> int:
        """Under the name that Gymnasium's wrapper has for it."""
        return self._stacker.n

    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        self._stack = None
        return super().reset(**kwargs)

    def observation(self, observation: Any) -> Any:
        self._stack = self._stacker.advance(self._stack, observation, None)
        return copy.deepcopy(self._stack)

    def get_snapshot(self) -> Any:
        return copy.deepcopy(self._stack)

    def set_snapshot(self, snapshot: Any) -> None:
        self._stack = copy.deepcopy(snapshot)
