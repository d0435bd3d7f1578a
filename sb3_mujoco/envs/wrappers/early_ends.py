"""Raw returns for episodes that a wrapper outside the Monitor ends."""

import time

import gymnasium
from gymnasium.core import ActType, ObsType
from stable_baselines3.common.monitor import Monitor

from sb3_mujoco.envs.step_types import SameSpacesWrapper, Step
from sb3_mujoco.envs.wrappers.rewards import DelayReward


class ReportEarlyEnds(SameSpacesWrapper[ObsType, ActType]):
    """Adds `info["episode"]` and the delayed reward when a wrapper, such as TimeLimit, ends one."""

    snapshot_name = "early_ends"

    def __init__(
        self, env: gymnasium.Env[ObsType, ActType], monitor: Monitor, delay: DelayReward | None
    ) -> None:
        super().__init__(env)
        self._monitor = monitor
        self._settle = delay.settle if delay else lambda: 0.0

    def step(self, action: ActType) -> Step[ObsType]:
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
