"""`get_attr("task")` where a VecEnv has several parts, each with a task object of its own."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices

from sb3_mujoco.attributes import arrays_by_path, from_plain, set_attributes, to_plain
from sb3_mujoco.attributes.digests import Digests
from sb3_mujoco.envs.parts import axes_of_shared, on_all_parts, on_parts, part_sizes, simulator_of
from sb3_mujoco.envs.protocols import has_workers
from sb3_mujoco.envs.regroup import regroup
from sb3_mujoco.errors import SnapshotError

_ATOMS = (bool, int, float, str, np.generic, type(None))


class SharedTask:
    """It behaves as the one task of a batch of all envs would.

    An array or a dict that is read is a copy. Changes to it are sent on at the next step or reset.
    """

    is_saved_elsewhere = True
    _venv: VecEnv
    #: The copies that have been read since, each with its digest.
    _lent: dict[str, tuple[Any, bytes]]

    def __init__(self, venv: VecEnv) -> None:
        vars(self).update(_venv=venv, _lent={})

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if name in self._lent:
            return self._lent[name][0]
        ((is_method, first),) = on_parts(self._venv, _get, [(name,)])
        if is_method:
            return partial(self._call, name)
        if isinstance(first, _ATOMS):
            return first
        values = [plain for _, plain in on_all_parts(self._venv, _get, name)]
        (whole,) = self._regrouped(name, values, part_sizes(self._venv), [self._venv.num_envs])
        value = from_plain(whole, None)
        self._lent[name] = value, Digests().of(value)
        return value

    def __setattr__(self, name: str, value: object) -> None:
        self._lent.pop(name, None)
        if isinstance(value, _ATOMS) or callable(value):
            on_all_parts(self._venv, _call, "__setattr__", (name, value), {})
        else:
            self._send(name, value, in_place=False)

    def _send(self, name: str, value: object, *, in_place: bool) -> None:
        sizes = [self._venv.num_envs], part_sizes(self._venv)
        shares = self._regrouped(name, [to_plain(value)], *sizes)
        on_parts(self._venv, _set, [(name, share, in_place) for share in shares])

    def send_changes(self) -> None:
        """An array that is kept for longer would be out of date, so it becomes read-only."""
        for name, (value, digest) in list(self._lent.items()):
            if Digests().of(value) != digest:
                self._send(name, value, in_place=True)
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
        self._lent.clear()

    def _call(self, name: str, *args: object, **kwargs: object) -> object:
        self.send_changes()
        return on_all_parts(self._venv, _call, name, args, kwargs)[0]

    def _regrouped(self, name: str, values: list[Any], old: list[int], new: list[int]) -> list[Any]:
        each = regroup([{name: value} for value in values], self._axes, old, new)
        return [share[name] for share in each]

    @cached_property
    def _axes(self) -> Any:
        return on_parts(self._venv, axes_of_shared, [()])[0]["task"]


class WithSharedTask(VecEnv):
    """For a VecEnv of several parts. It must call `send_changes` before a step or a reset."""

    _shared_task: SharedTask | None = None

    def shared_tasks(self, name: str, indices: VecEnvIndices) -> list[Any] | None:
        """What `get_attr` gives, if it asks for a user's task."""
        is_one_object = not has_workers(self) and self.num_envs == 1
        if name != "task" or is_one_object or not on_parts(self, _has_own_task, [()])[0]:
            return None
        self._shared_task = self._shared_task or SharedTask(self)
        return [self._shared_task for _ in self._get_indices(indices)]

    def send_changes(self) -> None:
        if self._shared_task is not None:
            self._shared_task.send_changes()


def task_of(venv: VecEnv) -> Any:
    """The user's task, or what stands for it. None for an env of another kind."""
    venv = venv.unwrapped
    try:
        if not on_parts(venv, _has_own_task, [()])[0]:
            return None
    except SnapshotError:  # It has no parts.
        return None
    is_whole = isinstance(venv, WithSharedTask) or len(part_sizes(venv)) == 1
    return venv.get_attr("task", 0)[0] if is_whole else SharedTask(venv)


def _has_own_task(part: Any) -> bool:
    try:
        return hasattr(simulator_of(part), "recipe")
    except AttributeError:  # It is not one of our envs.
        return False


def _get(part: Any, name: str) -> tuple[bool, Any]:
    task = simulator_of(part).task
    return (True, None) if callable(getattr(task, name)) else (False, to_plain(getattr(task, name)))


def _set(part: Any, name: str, plain: Any, in_place: bool) -> None:
    task = simulator_of(part).task
    set_attributes(task, {name: plain}, in_place=arrays_by_path(task) if in_place else ())


def _call(part: Any, name: str, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
    method: Callable[..., object] = getattr(simulator_of(part).task, name)
    return method(*args, **kwargs)
