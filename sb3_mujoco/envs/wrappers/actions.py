"""Wrappers that change how an action reaches the task."""

from typing import Any, cast

import gymnasium
import numpy as np


class ClipAction(gymnasium.ActionWrapper):
    """Clips to the Box's bounds. Unlike Gymnasium's wrapper, it leaves the declared space alone."""

    snapshot_name = "clip_action"

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        space = cast("gymnasium.spaces.Box", env.action_space)
        self._low, self._high = space.low, space.high

    def action(self, action: np.ndarray) -> np.ndarray:
        return np.minimum(np.maximum(action, self._low), self._high)


class ActionRepeat(gymnasium.Wrapper):
    """Holds each action for `repeat` frames, or until the episode ends, and sums their rewards."""

    snapshot_name = "action_repeat"

    def __init__(self, env: gymnasium.Env, repeat: int) -> None:
        super().__init__(env)
        self.repeat = repeat
        if frame_rate := env.metadata.get("render_fps"):
            self.metadata = {**env.metadata, "render_fps": frame_rate / repeat}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if hasattr(type(self.env), "hold"):  # The task can skip the observations in between.
            return cast("Any", self.env).hold(action, self.repeat)
        total = 0.0
        for _ in range(self.repeat):
            observation, reward, terminated, truncated, info = self.env.step(action)
            total += float(reward)
            if terminated or truncated:
                break
        return observation, total, terminated, truncated, info
