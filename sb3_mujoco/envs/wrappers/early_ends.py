"""Raw returns for episodes that a wrapper outside the Monitor ends."""

import time
from typing import Any, SupportsFloat

import gymnasium
from stable_baselines3.common.monitor import Monitor

from sb3_mujoco.envs.wrappers.rewards import DelayReward


class ReportEarlyEnds(gymnasium.Wrapper):
    """Adds `info["episode"]` and the delayed reward when a wrapper, such as TimeLimit, ends one."""

    snapshot_name = "early_ends"

    def __init__(self, env: gymnasium.Env, monitor: Monitor, delay: DelayReward | None) -> None:
        super().__init__(env)
        self._monitor = monitor
        self._settle = delay.settle if delay else lambda: 0.0

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        if terminated or truncated:
            reward = float(reward) + self._settle()
        # Atari wrappers report a lost life as an end, while the game and its return go on.
        is_over = truncated or (terminated and not info.get("lives"))
        if is_over and "episode" not in info:
            rewards = self._monitor.rewards
            seconds = time.time() - self._monitor.t_start
            info["episode"] = {"r": round(sum(rewards), 6), "l": len(rewards), "t": seconds}
        return observation, reward, terminated, truncated, info
