"""Several envs per worker, one worker per core, and the arrays of a step in shared memory."""

import logging
import multiprocessing
import os
import select
import sys
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import chain
from multiprocessing.connection import Connection
from typing import Any

import gymnasium
import numpy as np
from stable_baselines3.common.env_util import is_wrapped
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvObs, VecEnvStepReturn
from stable_baselines3.common.vec_env.patch_gym import _patch_env
from stable_baselines3.common.vec_env.util import dict_to_obs

from sb3_mujoco.envs.protocols import Result
from sb3_mujoco.envs.step_types import Info
from sb3_mujoco.envs.vec.pickled_factories import Factory, PickledFactory, pickle_factories
from sb3_mujoco.envs.vec.shared_arrays import SharedArrays
from sb3_mujoco.envs.vec.shared_memory import receive_memory, share_memory
from sb3_mujoco.errors import ConfigError
from sb3_mujoco.machine import usable_cores
from sb3_mujoco.workers import start_workers, stop_workers

logger = logging.getLogger(__name__)

_SECONDS_AWAKE = 0.001
#: Of each env that has something to say: its index, its info and that of its reset.
_News = list[tuple[int, Info, Info | None]]


class ShmemVecEnv(VecEnv):
    """An SB3 VecEnv that gives, bit for bit, what DummyVecEnv gives, from several processes.

    A worker that raises or dies is named in a `WorkerError`. No process and no shared memory
    outlives the parent.

    :param env_fns: one function for each env, which makes it.
    :param n_workers: by default one for each usable core. Text in this place is taken for
        `start_method`, which SubprocVecEnv has here.
    :param start_method: any that SubprocVecEnv accepts. With each, a worker is a new interpreter
        that gets `env_fns` through cloudpickle, and does not run the main script again.
    """

    snapshot_name = "shmem"

    def __init__(
        self,
        env_fns: Sequence[Factory],
        n_workers: int | str | None = None,
        start_method: str | None = None,
    ) -> None:
        if isinstance(n_workers, str):
            if start_method is not None:
                raise ConfigError("start_method is given by position and by name. Keep one.")
            n_workers, start_method = None, n_workers
        _check_start_method(start_method)
        if not env_fns:
            raise ConfigError("env_fns is empty. Give one function for each env.")
        self.waiting = self.closed = False
        factories, n_envs = pickle_factories(env_fns), len(env_fns)
        count = min(n_workers or usable_cores(), n_envs)
        self._groups = [group.tolist() for group in np.array_split(np.arange(n_envs), count)]
        self._workers = start_workers(
            [partial(_serve, {i: factories[i] for i in group}, n_envs) for group in self._groups]
        )
        self.processes = [worker.process for worker in self._workers]
        spaces, *_ = (worker.recv() for worker in self._workers)
        self._shared = SharedArrays(partial(share_memory, workers=self._workers), n_envs, *spaces)
        super().__init__(n_envs, *spaces)
        self.metadata = self.get_attr("metadata", 0)[0]

    def reset(self) -> VecEnvObs:
        self._tell_all("reset", self._seeds, self._options)
        self.reset_infos = list(chain(*(worker.recv() for worker in self._workers)))
        self._reset_seeds()
        self._reset_options()
        return self._observations()

    def step_async(self, actions: np.ndarray) -> None:
        if self._shared.holds_actions:
            actions = np.asarray(actions)
            shared = self._shared.actions(actions.dtype.str)
            shared[...] = actions.reshape(shared.shape)
            self._tell_all("step_shared", actions.dtype.str)
        else:
            if len(actions) != self.num_envs:
                raise ValueError(f"Expected {self.num_envs} actions, one for each env: {actions}")
            for worker, group in zip(self._workers, self._groups, strict=True):
                worker.send(("step", {index: actions[index] for index in group}))
        self.waiting = True

    def step_wait(self) -> VecEnvStepReturn:
        infos: list[Info] = [{"TimeLimit.truncated": False} for _ in range(self.num_envs)]
        for worker in self._workers:
            for index, info, reset_info in worker.recv():
                infos[index].update(info)
                if reset_info is not None:
                    self.reset_infos[index] = reset_info
        self.waiting = False
        return self._observations(), self._shared.rewards.copy(), self._shared.dones.copy(), infos

    def _tell_all(self, *message: object) -> None:
        for worker in self._workers:
            worker.send(message)

    def _observations(self) -> VecEnvObs:
        copies = {key: array.copy() for key, array in self._shared.observations.items()}
        return dict_to_obs(self.observation_space, copies)

    def apply(self, index: int, function: Callable[..., Result], *arguments: object) -> Result:
        """`function(env, *arguments)`, called in the worker of env `index`."""
        index = range(self.num_envs)[index]
        worker = next(
            w for w, group in zip(self._workers, self._groups, strict=True) if index in group
        )
        worker.send(("apply", index, function, arguments))
        result, error = worker.recv()
        if error is not None:
            raise error
        return result

    def _apply_to(
        self, indices: VecEnvIndices, function: Callable[..., Result], *arguments: object
    ) -> list[Result]:
        return [self.apply(index, function, *arguments) for index in self._get_indices(indices)]

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return self._apply_to(indices, _get_attribute, attr_name)

    def has_attr(self, attr_name: str) -> bool:
        return all(self._apply_to(None, _call_method, "has_wrapper_attr", [attr_name], {}))

    def set_attr(self, attr_name: str, value: object, indices: VecEnvIndices = None) -> None:
        self._apply_to(indices, setattr, attr_name, value)

    def env_method(
        self, method_name: str, *args: object, indices: VecEnvIndices = None, **kwargs: object
    ) -> list[Any]:
        return self._apply_to(indices, _call_method, method_name, args, kwargs)

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return self._apply_to(indices, is_wrapped, wrapper_class)

    def get_images(self) -> Sequence[np.ndarray | None]:
        if self.render_mode != "rgb_array":
            warnings.warn(
                f"There are no images: the render mode is {self.render_mode}, and not rgb_array.",
                stacklevel=2,
            )
            return [None] * self.num_envs
        return self.env_method("render")

    def close(self) -> None:
        stop_workers(self._workers, ("close",))
        self.closed = True


def _check_start_method(name: str | None) -> None:
    if name is None:
        return
    try:
        multiprocessing.get_context(name)
    except ValueError as error:
        known = ", ".join(multiprocessing.get_all_start_methods())
        raise ConfigError(f"start_method: {error}. Leave it out, or use one of {known}.") from None
    if name == "fork":
        logger.warning(
            "ShmemVecEnv does not fork: its workers get only what `env_fns` refer to, by pickle."
        )


def _get_attribute(env: gymnasium.Env, name: str) -> object:
    return env.get_wrapper_attr(name)


def _call_method(
    env: gymnasium.Env, name: str, args: Sequence[object], kwargs: Mapping[str, object]
) -> object:
    return env.get_wrapper_attr(name)(*args, **kwargs)


def _serve(factories: dict[int, PickledFactory], n_envs: int, pipe: Connection) -> None:
    envs = {index: _patch_env(make()) for index, make in factories.items()}
    first = next(iter(envs.values()))
    pipe.send(spaces := (first.observation_space, first.action_space))
    host = _Host(envs, SharedArrays(lambda _: receive_memory(pipe), n_envs, *spaces))
    while True:
        _wait_awake(pipe)
        command, *arguments = pipe.recv()
        if command == "close":
            break
        pipe.send(getattr(host, command)(*arguments))
    for env in host.envs.values():
        env.close()


def _wait_awake(pipe: Connection) -> None:
    """Stay awake for a moment: waking a core that has gone idle can take as long as a step."""
    if sys.platform == "win32":  # Its pipes cannot be polled cheaply.
        return
    deadline = time.perf_counter() + _SECONDS_AWAKE
    watcher = select.poll()
    watcher.register(pipe, select.POLLIN)
    while not watcher.poll(0) and time.perf_counter() < deadline:
        os.sched_yield()


class _Host:
    """The worker's side: some of the envs, by their index in the whole VecEnv."""

    def __init__(self, envs: dict[int, gymnasium.Env], shared: SharedArrays) -> None:
        self.envs, self._shared = envs, shared

    def reset(self, seeds: list[int | None], options: list[Info]) -> list[Info]:
        infos = []
        for index, env in self.envs.items():
            extra = {"options": options[index]} if options[index] else {}
            observation, info = env.reset(seed=seeds[index], **extra)
            self._shared.write_observation(index, observation)
            infos.append(info)
        return infos

    def step_shared(self, dtype: str) -> _News:
        return self.step(self._shared.actions(dtype).copy())  # An env may keep its action.

    def step(self, actions: np.ndarray | Mapping[int, object]) -> _News:
        shared = self._shared
        news: _News = []
        for index, env in self.envs.items():
            observation, reward, terminated, truncated, info = env.step(actions[index])
            shared.rewards[index], shared.dones[index] = reward, terminated or truncated
            reset_info = None
            if terminated or truncated:
                info["TimeLimit.truncated"] = truncated and not terminated
                info["terminal_observation"] = observation
                observation, reset_info = env.reset()
            shared.write_observation(index, observation)
            if info:
                news.append((index, info, reset_info))
        return news

    def apply(
        self, index: int, function: Callable[..., object], arguments: Sequence[object]
    ) -> tuple[object, AttributeError | None]:
        """A missing attribute is the caller's mistake, and no reason to stop the workers."""
        try:
            return function(self.envs[index], *arguments), None
        except AttributeError as error:
            return None, AttributeError(str(error))
