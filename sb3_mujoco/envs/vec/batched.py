"""SB3's conventions on a simulator that steps many envs in one call."""

import math
import secrets
import time
from typing import Any, NoReturn, Protocol

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from sb3_mujoco.envs.adapters.divergence import DIVERGED, refuse_nan
from sb3_mujoco.envs.protocols import Snapshottable
from sb3_mujoco.envs.snapshots.attributes import Attributes, get_attributes, set_attributes
from sb3_mujoco.envs.step_types import Info

_EPISODE_ATTRIBUTES = ("_observations", "_frames", "_returns", "_seeds", "_is_seeded")


class BatchSimulator(Snapshottable, Protocol):
    """`n_envs` copies of one task. Each call returns new arrays, with one row per env."""

    n_envs: int
    episode_length: int
    observation_space: spaces.Box
    action_space: spaces.Box

    def seed(self, seed: int) -> None: ...

    def reset(self, indices: np.ndarray) -> np.ndarray:
        """Start new episodes in these envs, and return their first observations."""

    def step(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """One frame: observations, rewards and terminations. It has no time limit of its own."""

    def close(self) -> None: ...


class BatchedVecEnv(VecEnv):
    """Adds action repeat, a time limit, episode statistics and the reset within the same step."""

    snapshot_name = "batched"

    def __init__(
        self, batch: BatchSimulator, action_repeat: int, episode_length: int | None
    ) -> None:
        self.batch = batch
        self.render_mode = None
        super().__init__(batch.n_envs, batch.observation_space, batch.action_space)
        self._repeat, self._episode_length = action_repeat, episode_length or batch.episode_length
        self._low, self._high = batch.action_space.low, batch.action_space.high
        self._observations = np.empty(0)
        self._frames = np.zeros(self.num_envs, dtype=np.int64)
        self._returns = np.zeros(self.num_envs)
        self._is_seeded = False
        self._start_time = time.time()

    def reset(self) -> np.ndarray:
        if self._seeds[0] is not None or not self._is_seeded:
            self.batch.seed(secrets.randbits(31) if self._seeds[0] is None else self._seeds[0])
        self._is_seeded = True
        self._reset_seeds()
        self._frames[:] = self._returns[:] = 0
        self._observations = self.batch.reset(np.arange(self.num_envs))
        return self._observations.copy()

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = np.minimum(np.maximum(actions, self._low), self._high)

    def step_wait(self) -> VecEnvStepReturn:
        rewards = np.zeros(self.num_envs)
        dones = np.zeros(self.num_envs, dtype=bool)
        infos: list[Info] = [{"TimeLimit.truncated": False} for _ in range(self.num_envs)]
        for _ in range(self._repeat):
            # An env whose episode is over steps on with the others. Nothing that it gives is used.
            observations, frame_rewards, terminated = self.batch.step(self._actions)
            is_sound = np.isfinite(observations.sum(axis=1) + frame_rewards)
            np.add(rewards, frame_rewards, out=rewards, where=is_sound & ~dones)
            self._frames += 1
            ended = terminated | ~is_sound | (self._frames >= self._episode_length)
            for index in (ended & ~dones).nonzero()[0].tolist():
                last = observations if is_sound[index] else self._observations
                infos[index] = self._last_info(index, last[index], rewards[index])
                infos[index]["TimeLimit.truncated"] = not (terminated[index] and is_sound[index])
                if not is_sound[index]:
                    refuse_nan(self._actions[index])
                    infos[index][DIVERGED] = True
            dones |= ended
            self._observations = observations
        self._returns += rewards
        if len(indices := dones.nonzero()[0]):
            self._observations[indices] = self.batch.reset(indices)
            self._frames[indices] = self._returns[indices] = 0
        return self._observations.copy(), rewards.astype(np.float32), dones, infos

    def _last_info(self, index: int, observation: np.ndarray, reward: float) -> Info:
        episode = {
            "r": round(float(self._returns[index] + reward), 6),
            "l": math.ceil(self._frames[index] / self._repeat),
            "t": round(time.time() - self._start_time, 6),
        }
        return {"terminal_observation": observation.copy(), "episode": episode}

    def get_snapshot(self) -> tuple[object, Attributes]:
        return self.batch.get_snapshot(), get_attributes(self, _EPISODE_ATTRIBUTES)

    def set_snapshot(self, snapshot: tuple[object, Attributes]) -> None:
        self.batch.set_snapshot(snapshot[0])
        set_attributes(self, snapshot[1])

    def close(self) -> None:
        self.batch.close()

    # There are no single envs, so what SB3 would ask of each is asked of this object.

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: object, indices: VecEnvIndices = None) -> None:
        raise NotImplementedError(f"This back end has no single envs to set `{attr_name}` on.")

    def env_method(self, method_name: str, *args: object, **kwargs: object) -> NoReturn:
        raise NotImplementedError(f"This back end has no single envs to call `{method_name}` on.")

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        """True for Monitor, whose statistics it gives."""
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]
