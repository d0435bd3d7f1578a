"""The Gymnasium wrappers that lie outside a user's own."""

import copy
from typing import Any

import gymnasium
from gymnasium.core import ActType

from sb3_mujoco.envs.step_types import Info, Observation, Step
from sb3_mujoco.envs.vec.frame_stack import Stacker


class ReportEarlyEnds(gymnasium.Wrapper):
    """Adds `info["episode"]` and the delayed reward when a wrapper, such as TimeLimit, ends one."""

    snapshot_name = "early_ends"

    def __init__(self, env: gymnasium.Env, inside: Any) -> None:
        """`inside` is the `SingleEnv` under the wrappers."""
        super().__init__(env)
        self._inside = inside

    def step(self, action: Any) -> Step[Any]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        episodes = self._inside.own_batch
        if terminated or truncated:
            reward = float(reward) + episodes.accounts.settle(0)
        # Atari wrappers report a lost life as an end, while the game and its return go on.
        is_over = truncated or (terminated and not info.get("lives"))
        if is_over and "episode" not in info:
            info["episode"] = episodes.accounts.summary(0, episodes.length(0))
        return observation, reward, terminated, truncated, info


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
