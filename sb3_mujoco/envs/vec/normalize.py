"""VecNormalize as a config asks for it."""

from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.running_mean_std import RunningMeanStd
from stable_baselines3.common.vec_env import VecEnv, VecNormalize
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from sb3_mujoco.config.env_options import Normalize
from sb3_mujoco.errors import ConfigError

_FLOATS = (np.dtype(np.float32), np.dtype(np.float64))


class LeanVecNormalize(VecNormalize):
    """VecNormalize's arithmetic, bit for bit, in fewer NumPy calls.

    On a few short rows, `np.mean`, `np.var` and `np.clip` take longer than a step of the physics.
    """

    snapshot_name = "VecNormalize"

    def step_wait(self) -> VecEnvStepReturn:
        statistics = self.obs_rms if self.norm_obs else None
        if not isinstance(statistics, RunningMeanStd):
            return super().step_wait()
        observations, rewards, dones, infos = self.venv.step_wait()
        assert isinstance(observations, np.ndarray)
        self.old_obs, self.old_reward = observations, rewards
        if self.training:
            _update(statistics, observations)
            self.returns = self.returns * self.gamma + rewards
            _update(self.ret_rms, self.returns)
        scaled = (observations - statistics.mean) / np.sqrt(statistics.var + self.epsilon)
        np.minimum(np.maximum(scaled, -self.clip_obs, out=scaled), self.clip_obs, out=scaled)
        for index in dones.nonzero()[0].tolist():
            self.returns[index] = 0
            if (last := infos[index].get("terminal_observation")) is not None:
                infos[index]["terminal_observation"] = self.normalize_obs(last)
        return scaled.astype(np.float32), self.normalize_reward(rewards), dones, infos

    def __reduce__(self) -> tuple[object, ...]:
        """It pickles as SB3's own class, so that the file loads without this package."""
        cls = VecNormalize if type(self) is LeanVecNormalize else type(self)
        return object.__new__, (cls,), self.__getstate__()


def _update(statistics: RunningMeanStd, rows: np.ndarray) -> None:
    if rows.dtype not in _FLOATS:  # NumPy averages the others in a wider type.
        statistics.update(rows)
        return
    count = len(rows)
    mean = np.add.reduce(rows) / count
    statistics.update_from_moments(mean, np.add.reduce(np.square(rows - mean)) / count, count)


class ScaledVecNormalize(LeanVecNormalize):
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
        return LeanVecNormalize(venv, **settings)
    return ScaledVecNormalize(venv, reward_scale, **settings)
