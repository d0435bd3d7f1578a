"""SB3's conventions on a simulator that steps many envs in one call."""

import math
import secrets
import time
from typing import Any

import numpy as np
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from sb3_mujoco.envs.adapters.divergence import DIVERGED, refuse_nan
from sb3_mujoco.envs.adapters.simulator import BatchSimulator, FrameOutcome
from sb3_mujoco.envs.snapshots.attributes import Attributes, get_attributes, set_attributes
from sb3_mujoco.envs.step_types import Info

_EPISODE_ATTRIBUTES = ("_observations", "_frames", "_returns", "_seeds", "_is_seeded")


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
        # No time limit falls within so many frames. 0 is always safe.
        self._frames_to_spare = 0
        self._is_seeded = False
        self._start_time = time.time()

    def reset(self) -> np.ndarray:
        if self._seeds[0] is not None or not self._is_seeded:
            self.batch.seed(secrets.randbits(31) if self._seeds[0] is None else self._seeds[0])
        self._is_seeded = True
        self._reset_seeds()
        self._reset_options()
        self._observations = self._start_episodes(np.arange(self.num_envs))
        self._frames_to_spare = self._episode_length - 1
        return self._observations.copy()

    def _start_episodes(self, indices: np.ndarray) -> np.ndarray:
        observations = self.batch.reset(indices)
        self._frames[indices] = self._returns[indices] = 0
        for index in indices.tolist():
            self.reset_infos[index] = self.batch.reset_info(index)
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        if not len(self._observations):
            raise RuntimeError("The envs have no episodes yet. Call reset() before step().")
        rows = np.asarray(actions).reshape(self.num_envs, -1)
        self._actions = np.minimum(np.maximum(rows, self._low), self._high)

    def step_wait(self) -> VecEnvStepReturn:
        """An env whose episode is over steps on with the others. Nothing that it gives is used."""
        batch, repeat = self.batch, self._repeat
        batch.act(self._actions)
        rewards, dones = np.zeros(self.num_envs), np.zeros(self.num_envs, dtype=bool)
        last_infos: dict[int, Info] = {}
        for frame in range(1, repeat + 1):
            outcome = frame_rewards, terminated, diverged = batch.advance()
            if terminated is None and diverged is None and frame <= self._frames_to_spare:
                np.add(rewards, frame_rewards, out=rewards, where=~dones if last_infos else True)
            else:
                last_infos |= self._end_episodes(outcome, frame, rewards, dones)
            if frame == repeat or batch.observes_each_frame:
                self._observations = batch.observe()
        infos = batch.infos()
        self._returns += rewards
        self._frames += repeat
        self._frames_to_spare -= repeat
        if last_infos:
            self._observations[dones] = self._start_episodes(dones.nonzero()[0])
            infos = [last_infos.get(index, info) for index, info in enumerate(infos)]
        if self._frames_to_spare <= 0:
            self._frames_to_spare = self._episode_length - 1 - int(self._frames.max())
        return self._observations.copy(), rewards.astype(np.float32), dones, infos

    def _end_episodes(
        self, outcome: FrameOutcome, frame: int, rewards: np.ndarray, dones: np.ndarray
    ) -> dict[int, Info]:
        """Add this frame to `rewards` and `dones`, and return the infos of envs that it ends."""
        frame_rewards, terminated, diverged = outcome
        nowhere = np.zeros(self.num_envs, dtype=bool)
        terminated = nowhere if terminated is None else terminated
        diverged = nowhere if diverged is None else diverged
        np.add(rewards, frame_rewards, out=rewards, where=~(dones | diverged))
        ended = (terminated | diverged | (self._frames >= self._episode_length - frame)) & ~dones
        if not np.count_nonzero(ended):
            return {}
        dones |= ended
        observations, infos = self.batch.observe(), self.batch.infos()
        last_infos = {}
        for index in ended.nonzero()[0].tolist():
            if diverged[index]:
                refuse_nan(self._actions[index])
                infos[index], last = {DIVERGED: True}, self._observations[index]
            else:
                last = observations[index]
            length = math.ceil((self._frames[index] + frame) / self._repeat)
            last_infos[index] = {
                **infos[index],
                "episode": self._summary(
                    index, float(self._returns[index] + rewards[index]), length
                ),
                "TimeLimit.truncated": bool(diverged[index] or not terminated[index]),
                "terminal_observation": last.copy(),
            }
        return last_infos

    def _summary(self, index: int, total: float, length: int) -> dict[str, float]:
        """Of the episode that has ended in env `index`, as Monitor gives it."""
        return {"r": round(total, 6), "l": length, "t": round(time.time() - self._start_time, 6)}

    def get_snapshot(self) -> tuple[object, Attributes]:
        return self.batch.get_snapshot(), get_attributes(self, _EPISODE_ATTRIBUTES)

    def set_snapshot(self, snapshot: tuple[object, Attributes]) -> None:
        self.batch.set_snapshot(snapshot[0])
        set_attributes(self, snapshot[1])
        self._frames_to_spare = 0

    def close(self) -> None:
        self.batch.close()

    # There are no single envs, so what SB3 would ask of each is asked of this object.

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: object, indices: VecEnvIndices = None) -> None:
        raise NotImplementedError(f"This back end has no single envs to set `{attr_name}` on.")

    def env_method(self, method_name: str, *args: Any, **kwargs: Any) -> list[Any]:
        raise NotImplementedError(f"This back end has no single envs to call `{method_name}` on.")

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        """True for Monitor, whose statistics it gives."""
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]
