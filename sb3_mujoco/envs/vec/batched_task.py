"""The VecEnv of the `batch` back end, which can stand wherever a DummyVecEnv stood."""

import copy
import logging
import math
import time
from collections.abc import Callable, Sequence
from typing import Any, cast

import gymnasium
import numpy as np
from stable_baselines3.common.env_util import is_wrapped
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from sb3_mujoco.envs.adapters.mujoco_batch import MujocoBatch
from sb3_mujoco.envs.snapshots.simulation import get_rest_of_model, is_same_rest
from sb3_mujoco.envs.snapshots.state import State, VecEnvSnapshots, get_state, set_state
from sb3_mujoco.envs.vec.batched import BatchedVecEnv

logger = logging.getLogger(__name__)


class _OwnModelError(Exception):
    """A snapshot's model differs in a field that all simulations of a batch share."""


class TaskVecEnv(BatchedVecEnv):
    """Its snapshots are those of `dummy`, so a run can resume on either.

    A program that reaches for a single env may keep it, or change its model. So then the episodes
    move to the single envs that `build_singles` gives, and go on there.
    """

    snapshot_name = "batch"
    batch: MujocoBatch

    def __init__(
        self, batch: MujocoBatch, action_repeat: int, build_singles: Callable[[], VecEnv]
    ) -> None:
        self._original, self._build_singles = batch.original, build_singles
        self._singles: DummyVecEnv | None = None
        super().__init__(batch, action_repeat, None)
        self.metadata = self._original.env.metadata
        self._is_seeded = True  # Each env has its own stream from the start.
        # The return, length and time of each env's finished episodes.
        self._finished: list[list[tuple[float, int, float]]] = [[] for _ in range(self.num_envs)]

    def reset(self) -> np.ndarray:
        if self._singles is None:
            return super().reset()
        self._singles._seeds, self._singles._options = self._seeds, self._options
        self._reset_seeds()
        self._reset_options()
        return cast("np.ndarray", self._singles.reset())

    def step_async(self, actions: np.ndarray) -> None:
        self._given_actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        if self._singles is not None:
            return self._singles.step(self._given_actions)
        super().step_async(self._given_actions)
        episodes = list(self.batch.disturbances.items())  # The step may start new ones.
        result = observations, _, dones, infos = super().step_wait()
        assert isinstance(observations, np.ndarray)
        for index, disturbances in episodes:
            if dones[index]:
                last = infos[index]["terminal_observation"]
                infos[index]["terminal_observation"] = disturbances.observed(last)
            else:
                observations[index] = disturbances.observed(observations[index])
        return result

    def _summary(self, index: int, total: float, length: int) -> dict[str, float]:
        self._finished[index].append((total, length, time.time() - self._start_time))
        return super()._summary(index, total, length)

    def get_snapshot(self) -> Any:
        return VecEnvSnapshots(self, self._get_state, self._set_state).get_snapshot()

    def set_snapshot(self, snapshot: Any) -> None:
        snapshots = VecEnvSnapshots(self, self._get_state, self._set_state)
        try:
            snapshots.set_snapshot(snapshot)
        except _OwnModelError:
            self._move_to("A model that was changed", self._build_singles())
            snapshots.set_snapshot(snapshot)

    def _get_state(self, index: int) -> State:
        if self._singles is not None:
            return get_state(self._singles.envs[index])
        self.batch.show(index)
        monitor, frames = self._original.env, int(self._frames[index])
        monitor.needs_reset = not len(self._observations)
        if not monitor.needs_reset:
            self._original.set_progress(frames, self._observations[index].copy())
        # Only the number and the sum of the rewards are known, and a Monitor needs no more.
        timesteps = math.ceil(frames / self._repeat)
        monitor.rewards = [float(self._returns[index]), *[0.0] * timesteps][:timesteps]
        finished = self._finished[index]
        monitor.episode_returns = [total for total, _, _ in finished]
        monitor.episode_lengths = [length for _, length, _ in finished]
        monitor.episode_times = [seconds for _, _, seconds in finished]
        monitor.total_steps = sum(monitor.episode_lengths) + timesteps
        monitor.t_start = self._start_time
        return get_state(monitor)

    def _set_state(self, index: int, state: State) -> None:
        if self._singles is not None:
            set_state(self._singles.envs[index], state)
            return
        monitor = self._original.env
        self.batch.turn_to(index)
        set_state(monitor, state)
        self.batch.restore(index)
        stored = get_rest_of_model(self._original.model)
        self.batch.turn_to(index)
        if not is_same_rest(stored, get_rest_of_model(self._original.model)):
            raise _OwnModelError
        self._frames[index], observation = self._original.get_progress()
        self._returns[index], self._start_time = sum(monitor.rewards), monitor.t_start
        columns = (monitor.episode_returns, monitor.episode_lengths, monitor.episode_times)
        self._finished[index] = list(zip(*columns, strict=True))
        self._frames_to_spare = 0
        space = self.batch.observation_space
        if monitor.needs_reset:
            self._observations = np.empty(0)
            return
        if not len(self._observations):
            self._observations = np.zeros((self.num_envs, *space.shape), space.dtype)
        self._observations[index] = observation

    def get_images(self) -> Sequence[np.ndarray | None]:
        if self._singles is not None:
            return self._singles.get_images()
        images = []
        for index in range(self.num_envs):
            self.batch.show(index)
            images.append(cast("np.ndarray", self._original.env.render()))
        return images

    def close(self) -> None:
        super().close()
        if self._singles is not None:
            self._singles.close()

    @property
    def envs(self) -> list[gymnasium.Env]:
        return self._single_envs("envs").envs

    def has_attr(self, attr_name: str) -> bool:
        if self._singles is not None:
            return self._singles.has_attr(attr_name)
        return self._original.env.has_wrapper_attr(attr_name)

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        if self._singles is None:
            value = self._original.env.get_wrapper_attr(attr_name)  # It raises for a wrong name.
            if attr_name in self._original.shared_attributes:
                return [value for _ in self._get_indices(indices)]
        return self._single_envs(attr_name).get_attr(attr_name, indices)

    def set_attr(self, attr_name: str, value: object, indices: VecEnvIndices = None) -> None:
        self._single_envs(attr_name).set_attr(attr_name, value, indices)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        singles = self._single_envs(method_name)
        return singles.env_method(method_name, *args, indices=indices, **kwargs)

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        if self._singles is not None:
            return self._singles.env_is_wrapped(wrapper_class, indices)
        return [is_wrapped(self._original.env, wrapper_class) for _ in self._get_indices(indices)]

    def _single_envs(self, wanted: str) -> DummyVecEnv:
        if self._singles is None:
            return self._move_to(f"`{wanted}`", self._copy_to_singles())
        return self._singles

    def _move_to(self, reason: str, singles: VecEnv) -> DummyVecEnv:
        logger.warning(
            "%s needs single envs, so the same episodes go on one by one, which is slower. "
            "vec_env `dummy` or `shmem` has single envs from the start.",
            reason,
        )
        self._singles = cast("DummyVecEnv", singles)
        self._singles.reset_infos = self.reset_infos
        return self._singles

    def _copy_to_singles(self) -> DummyVecEnv:
        singles = cast("DummyVecEnv", self._build_singles())
        set_state(singles, get_state(self))
        return singles

    def __deepcopy__(self, memo: dict[int, object]) -> DummyVecEnv:
        """A `mujoco.batch.Batch` cannot be copied, so the copy has single envs."""
        return copy.deepcopy(self._singles, memo) if self._singles else self._copy_to_singles()
