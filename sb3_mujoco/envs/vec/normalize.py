"""VecNormalize as a config asks for it."""

from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

from sb3_mujoco.config.env_options import Normalize
from sb3_mujoco.errors import ConfigError


class ScaledVecNormalize(VecNormalize):
    """Multiplies rewards after normalizing them.

    Replay buffers store raw rewards and call `normalize_reward` on each sample, so a wrapper
    outside this one would never reach an off-policy algorithm.
    """

    snapshot_name = "reward_scale"

    def __init__(self, venv: VecEnv, reward_scale: float, **kwargs: Any) -> None:
        super().__init__(venv, **kwargs)
        self.reward_scale = reward_scale

    def normalize_reward(self, reward: np.ndarray) -> np.ndarray:
        return super().normalize_reward(reward) * np.float32(self.reward_scale)

    def unnormalize_reward(self, reward: np.ndarray) -> np.ndarray:
        return super().unnormalize_reward(reward / self.reward_scale)


def build_normalizer(
    venv: VecEnv, options: Normalize | None, reward_scale: float | None, gamma: float
) -> VecNormalize:
    """It covers the real-valued observations. Images are left as they are."""
    options = options or Normalize(norm_obs=False, norm_reward=False)
    space = venv.observation_space
    entries = dict(space.spaces) if isinstance(space, spaces.Dict) else {"": space}
    keys = [k for k, s in entries.items() if isinstance(s, spaces.Box) and not is_image_space(s)]
    if options.norm_obs_keys is not None:
        if unknown := [key for key in options.norm_obs_keys if key not in keys]:
            raise ConfigError(f"norm_obs_keys: {unknown} are not among {list(filter(None, keys))}.")
        keys = list(options.norm_obs_keys)
    settings: dict[str, Any] = {
        **dict(options),
        "norm_obs": options.norm_obs and bool(keys),
        "gamma": gamma if options.gamma is None else options.gamma,
        "norm_obs_keys": keys if isinstance(space, spaces.Dict) else None,
    }
    if reward_scale is None:
        return VecNormalize(venv, **settings)
    return ScaledVecNormalize(venv, reward_scale, **settings)
