"""The entries of `info` that a Monitor is asked to log."""

import gymnasium
from gymnasium.core import ActType, ObsType

from sb3_mujoco.envs.adapters.divergence import DIVERGED
from sb3_mujoco.envs.step_types import SameSpacesWrapper, Step
from sb3_mujoco.errors import ConfigError


class RequireInfo(SameSpacesWrapper[ObsType, ActType]):
    """Names a key that an episode's last `info` lacks. After a divergence it is NaN."""

    snapshot_name = "info_keywords"

    def __init__(self, env: gymnasium.Env[ObsType, ActType], keys: tuple[str, ...]) -> None:
        super().__init__(env)
        self._keys = keys

    def step(self, action: ActType) -> Step[ObsType]:
        result = _, _, terminated, truncated, info = self.env.step(action)
        for key in self._keys if terminated or truncated else ():
            if key not in info and DIVERGED not in info:
                raise ConfigError(f"info_keywords: the env gives {list(info)}, and no '{key}'.")
            info.setdefault(key, float("nan"))
        return result
