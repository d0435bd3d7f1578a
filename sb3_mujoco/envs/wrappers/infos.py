"""The entries of `info` that a Monitor is asked to log."""

from typing import Any, SupportsFloat

import gymnasium

from sb3_mujoco.envs.adapters.divergence import DIVERGED
from sb3_mujoco.errors import ConfigError


class RequireInfo(gymnasium.Wrapper):
    """Names a key that an episode's last `info` lacks. After a divergence it is NaN."""

    snapshot_name = "info_keywords"

    def __init__(self, env: gymnasium.Env, keys: tuple[str, ...]) -> None:
        super().__init__(env)
        self._keys = keys

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        result = _, _, terminated, truncated, info = self.env.step(action)
        for key in self._keys if terminated or truncated else ():
            if key not in info and DIVERGED not in info:
                raise ConfigError(f"info_keywords: the env gives {list(info)}, and no '{key}'.")
            info.setdefault(key, float("nan"))
        return result
