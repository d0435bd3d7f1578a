"""Wrappers that change how an action reaches the task."""

from typing import cast

import gymnasium
import numpy as np
from gymnasium.core import ActType, ObsType

from sb3_mujoco.envs.protocols import holds_actions
from sb3_mujoco.envs.reward_terms import add_terms
from sb3_mujoco.envs.step_types import SameSpacesWrapper, Step


class ClipAction(gymnasium.ActionWrapper[ObsType, np.ndarray, np.ndarray]):
    """Clips to the Box's bounds. Unlike Gymnasium's wrapper, it leaves the declared space alone."""

    snapshot_name = "clip_action"

    def __init__(self, env: gymnasium.Env[ObsType, np.ndarray]) -> None:
        super().__init__(env)
        space = cast("gymnasium.spaces.Box", env.action_space)
        self._low, self._high = space.low, space.high

    def action(self, action: np.ndarray) -> np.ndarray:
        return np.minimum(np.maximum(action, self._low), self._high)


class ActionRepeat(SameSpacesWrapper[ObsType, ActType]):
    """Holds each action for `repeat` frames, or until the episode ends.

    It sums their rewards, and the reward's terms in `info`.
    """

    snapshot_name = "action_repeat"

    def __init__(self, env: gymnasium.Env[ObsType, ActType], repeat: int) -> None:
        super().__init__(env)
        self.repeat = repeat
        if frame_rate := env.metadata.get("render_fps"):
            self.metadata = {**env.metadata, "render_fps": frame_rate / repeat}

    def step(self, action: ActType) -> Step[ObsType]:
        if holds_actions(self.env):
            return self.env.hold(action, self.repeat)
        total, terms = 0.0, dict[str, object]()
        for _ in range(self.repeat):
            observation, reward, terminated, truncated, info = self.env.step(action)
            total += float(reward)
            terms = add_terms(terms, info)
            if terminated or truncated:
                break
        return observation, total, terminated, truncated, {**info, **terms}
