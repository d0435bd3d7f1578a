"""Several envs per worker, one worker per core, and the arrays of a step in shared memory."""

import logging
import multiprocessing
import os
import select
import sys
import time
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain, islice, pairwise
from multiprocessing.connection import Connection
from operator import methodcaller
from typing import Any, Self

import numpy as np
from stable_baselines3.common.utils import set_random_seed
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvObs, VecEnvStepReturn
from stable_baselines3.common.vec_env.util import dict_to_obs

from sb3_mujoco.envs.parts import on_parts, part_sizes
from sb3_mujoco.envs.protocols import Result
from sb3_mujoco.envs.step_types import Info
from sb3_mujoco.envs.vec.pickled_factories import Factory, pickle_factories
from sb3_mujoco.envs.vec.shared_arrays import SharedArrays
from sb3_mujoco.envs.vec.shared_memory import receive_memory, share_memory
from sb3_mujoco.envs.vec.shared_task import WithSharedTask
from sb3_mujoco.envs.vec.single_envs import SingleEnvs
from sb3_mujoco.errors import ConfigError, SnapshotError
from sb3_mujoco.machine import CORES_VARIABLE, usable_cores
from sb3_mujoco.random_streams import get_random_state, preserved_random_state, set_random_state
from sb3_mujoco.workers import start_workers, stop_workers

logger = logging.getLogger(__name__)

_SECONDS_AWAKE = 0.001
#: Of each env that has something to say: its index, its info and that of its reset.
_News = list[tuple[int, Info, Info | None]]


class ShmemVecEnv(WithSharedTask):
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
        factories = pickle_factories(env_fns)
        groups = _groups(len(env_fns), n_workers or usable_cores())
        self._start([partial(SingleEnvs, [factories[i] for i in x]) for x in groups], groups)

    @classmethod
    def of_shares(cls, share: Callable[[range], VecEnv], n_envs: int, n_workers: int) -> Self:
        """Each worker steps the VecEnv that `share` makes for the indices of its envs."""
        venv, groups = cls.__new__(cls), _groups(n_envs, n_workers)
        venv._start(pickle_factories([partial(share, group) for group in groups]), groups)
        return venv

    def _start(self, shares: Sequence[Callable[[], VecEnv]], groups: list[range]) -> None:
        self.waiting = self.closed = False
        self._groups, n_envs = groups, groups[-1].stop
        with preserved_random_state():
            seeds = np.random.randint(2**31, size=len(groups), dtype=np.int64).tolist()
        self._workers = start_workers(
            [partial(_serve, *each, n_envs) for each in zip(shares, groups, seeds, strict=True)]
        )
        self.processes = [worker.process for worker in self._workers]
        (spaces, *_), sizes = zip(*(worker.recv() for worker in self._workers), strict=True)
        self._n_parts, self.part_sizes = list(map(len, sizes)), list(chain(*sizes))
        self._shared = SharedArrays(partial(share_memory, workers=self._workers), n_envs, *spaces)
        super().__init__(n_envs, *spaces)
        self.metadata = self.get_attr("metadata", 0)[0]

    def reset(self) -> VecEnvObs:
        self.send_changes()
        self._tell_all("reset", self._seeds, self._options)
        self.reset_infos[:] = chain(*(worker.recv() for worker in self._workers))
        self._reset_seeds()
        self._reset_options()
        return self._observations()

    def step_async(self, actions: np.ndarray) -> None:
        self.send_changes()
        if self._shared.holds_actions:
            actions = np.asarray(actions)
            shared = self._shared.actions(actions.dtype.str)
            shared[...] = actions.reshape(shared.shape)
            self._tell_all("step_shared", actions.dtype.str)
        else:
            if len(actions) != self.num_envs:
                raise ValueError(f"Expected {self.num_envs} actions, one for each env: {actions}")
            for worker, group in zip(self._workers, self._groups, strict=True):
                worker.send(("step", [actions[index] for index in group]))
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

    def on_parts(
        self, function: Callable[..., Result], arguments: Sequence[tuple[Any, ...] | None]
    ) -> list[Result]:
        waiting, results = iter(arguments), []
        for place, count in enumerate(self._n_parts):
            if own := list(islice(waiting, count)):
                results += self._call(place, on_parts, function, own)
        return results

    def get_random_states(self) -> list[dict[str, object]]:
        self._tell_all("get_random_state")
        return [worker.recv() for worker in self._workers]

    def set_random_states(self, states: Sequence[dict[str, object]]) -> None:
        for worker, state in zip(self._workers, states, strict=False):
            worker.send(("set_random_state", state))
            worker.recv()

    def _call(self, place: int, function: Callable[..., Result], *arguments: object) -> Result:
        """`function(venv, *arguments)`, with the VecEnv of one worker."""
        self._workers[place].send(("call", function, arguments))
        result, error = self._workers[place].recv()
        if error is not None:
            raise error
        return result

    def _ask(
        self, indices: VecEnvIndices, method: str, *args: object, **kwargs: object
    ) -> list[Any]:
        results: list[Any] = []
        for index in (range(self.num_envs)[i] for i in self._get_indices(indices)):
            place = next(n for n, group in enumerate(self._groups) if index in group)
            own = {**kwargs, "indices": index - self._groups[place].start}
            results += self._call(place, methodcaller(method, *args, **own)) or ()
        return results

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return self.shared_tasks(attr_name, indices) or self._ask(indices, "get_attr", attr_name)

    def has_attr(self, attr_name: str) -> bool:
        places = range(len(self._workers))
        return all(self._call(place, methodcaller("has_attr", attr_name)) for place in places)

    def set_attr(self, attr_name: str, value: object, indices: VecEnvIndices = None) -> None:
        self._ask(indices, "set_attr", attr_name, value)

    def env_method(
        self, method_name: str, *args: object, indices: VecEnvIndices = None, **kwargs: object
    ) -> list[Any]:
        return self._ask(indices, "env_method", method_name, *args, **kwargs)

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return self._ask(indices, "env_is_wrapped", wrapper_class)

    def get_images(self) -> Sequence[np.ndarray | None]:
        if self.render_mode != "rgb_array":
            warnings.warn(
                f"There are no images: the render mode is {self.render_mode}, and not rgb_array.",
                stacklevel=2,
            )
            return [None] * self.num_envs
        places = range(len(self._workers))
        return list(chain(*(self._call(place, methodcaller("get_images")) for place in places)))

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


def _groups(n_envs: int, n_workers: int) -> list[range]:
    count = min(n_workers, n_envs)
    return [range(*ends) for ends in pairwise(-(-n * n_envs // count) for n in range(count + 1))]


def _serve(
    share: Callable[[], VecEnv], group: range, seed: int, n_envs: int, pipe: Connection
) -> None:
    os.environ[CORES_VARIABLE] = "1"
    set_random_seed(seed)
    venv = share()
    pipe.send((spaces := (venv.observation_space, venv.action_space), part_sizes(venv)))
    host = _Host(venv, group, SharedArrays(lambda _: receive_memory(pipe), n_envs, *spaces))
    while True:
        _wait_awake(pipe)
        command, *arguments = pipe.recv()
        if command == "close":
            break
        pipe.send(getattr(host, command)(*arguments))
    venv.close()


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
    """The worker's side: a VecEnv of some of the envs."""

    get_random_state = staticmethod(get_random_state)
    set_random_state = staticmethod(set_random_state)

    def __init__(self, venv: VecEnv, group: range, shared: SharedArrays) -> None:
        self._venv, self._rows, self._shared = venv, slice(group.start, group.stop), shared

    def reset(self, seeds: list[int | None], options: list[Info]) -> list[Info]:
        venv = self._venv
        venv._seeds, venv._options = seeds[self._rows], options[self._rows]
        self._shared.write_observations(self._rows, venv.reset())
        return venv.reset_infos

    def step_shared(self, dtype: str) -> _News:
        return self.step(self._shared.actions(dtype)[self._rows].copy())  # An env may keep them.

    def step(self, actions: Any) -> _News:
        shared, rows, venv = self._shared, self._rows, self._venv
        observations, shared.rewards[rows], dones, infos = venv.step(actions)
        shared.dones[rows] = dones
        shared.write_observations(rows, observations)
        return [
            (rows.start + place, info, venv.reset_infos[place] if dones[place] else None)
            for place, info in enumerate(infos)
            if len(info) > 1
        ]

    def call(self, function: Callable[..., object], arguments: Sequence[object]) -> tuple[Any, Any]:
        """These errors are no reason to stop the workers."""
        try:
            return function(self._venv, *arguments), None
        except AttributeError as error:
            return None, AttributeError(str(error))
        except SnapshotError as error:
            return None, error
