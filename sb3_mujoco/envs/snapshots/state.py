"""The state of an env or a VecEnv, through all its wrappers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypedDict, TypeVar

import gymnasium
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecEnvWrapper

from sb3_mujoco.envs.families import FAMILIES
from sb3_mujoco.envs.protocols import Result, Snapshottable, has_workers, is_snapshottable
from sb3_mujoco.envs.snapshots.attributes import Attributes, get_attributes, set_attributes
from sb3_mujoco.errors import SnapshotError

EnvOrVecEnv = TypeVar("EnvOrVecEnv", bound=gymnasium.Env | VecEnv)
#: One (name, plain data) pair for each wrapper from the outside in, and one for the task.
State = list[tuple[str, Any]]


def get_state(env: gymnasium.Env | VecEnv) -> State:
    """A copy of everything that the next steps and resets of `env` depend on.

    It covers dm_control's tasks, and any `MujocoEnv` or wrapper whose attributes are plain data.
    Another class joins in by defining `get_snapshot()` and `set_snapshot(snapshot)`.
    """
    return [(_name(layer), _snapshots_of(layer).get_snapshot()) for layer in layers_of(env)]


def set_state(env: gymnasium.Env | VecEnv, state: State) -> None:
    """Put back what `get_state` took from this env, or from one that was made in the same way."""
    layers = layers_of(env)
    stored = [name for name, _ in state]
    present = [_name(layer) for layer in layers]
    if stored[:-1] != present[:-1] or (stored != present and not isinstance(env, VecEnv)):
        raise SnapshotError(f"This state is of the layers {stored}, and the env has {present}.")
    for layer, (_, snapshot) in reversed(list(zip(layers, state, strict=True))):
        _snapshots_of(layer).set_snapshot(snapshot)


@contextmanager
def freeze(env: EnvOrVecEnv) -> Iterator[EnvOrVecEnv]:
    """Look ahead: whatever the block does to `env`, resets included, is undone when it ends."""
    state = get_state(env)
    try:
        yield env
    finally:
        set_state(env, state)


def _name(layer: object) -> str:
    """Runs store this, so our classes declare one that a renaming leaves alone."""
    return vars(type(layer)).get("snapshot_name", type(layer).__name__)


def layers_of(env: gymnasium.Env | VecEnv) -> list[gymnasium.Env | VecEnv]:
    layers = [env]
    while isinstance(env, gymnasium.Wrapper | VecEnvWrapper):
        env = env.env if isinstance(env, gymnasium.Wrapper) else env.venv
        layers.append(env)
    return layers


def _snapshots_of(layer: gymnasium.Env | VecEnv) -> Snapshottable:
    if is_snapshottable(layer):
        return layer
    if isinstance(layer, gymnasium.Wrapper | VecEnvWrapper):
        return _WrapperSnapshots(layer)
    if isinstance(layer, VecEnv):
        return VecEnvSnapshots(
            layer, partial(_get_env_state, layer), partial(_set_env_state, layer)
        )
    for family in FAMILIES.values():
        if snapshots := family.snapshots_of(layer):
            return snapshots
    raise _unknown(layer)


class _WrapperSnapshots:
    """Saves a wrapper by its attributes."""

    def __init__(self, wrapper: object) -> None:
        self._wrapper = wrapper

    def get_snapshot(self) -> Attributes:
        return get_attributes(self._wrapper)

    def set_snapshot(self, snapshot: Attributes) -> None:
        set_attributes(self._wrapper, snapshot)


class _VecEnvSnapshot(TypedDict):
    envs: list[State]
    pending: Attributes


class VecEnvSnapshots:
    """Saves a VecEnv by the states of its envs, which two functions get and set by index."""

    def __init__(
        self, venv: VecEnv, get: Callable[[int], State], put: Callable[[int, State], None]
    ) -> None:
        self._venv, self._get, self._put = venv, get, put

    def get_snapshot(self) -> _VecEnvSnapshot:
        return {
            "envs": [self._get(index) for index in range(self._venv.num_envs)],
            "pending": get_attributes(self._venv, ("_seeds", "_options")),
        }

    def set_snapshot(self, snapshot: _VecEnvSnapshot) -> None:
        states, n_envs = snapshot["envs"], self._venv.num_envs
        if len(states) != n_envs:
            raise SnapshotError(f"This state is of {len(states)} envs, not {n_envs}.")
        for index, state in enumerate(states):
            self._put(index, state)
        set_attributes(self._venv, snapshot["pending"])


def _get_env_state(venv: VecEnv, index: int) -> State:
    return in_env(venv, index, get_state)


def _set_env_state(venv: VecEnv, index: int, state: State) -> None:
    in_env(venv, index, set_state, state)


def has_single_envs(venv: VecEnv) -> bool:
    return isinstance(venv, DummyVecEnv) or has_workers(venv)


def in_env(venv: VecEnv, index: int, function: Callable[..., Result], *arguments: object) -> Result:
    """`function(env, *arguments)` for env `index`, wherever the back end keeps it."""
    if isinstance(venv, DummyVecEnv):
        return function(venv.envs[index], *arguments)
    if not has_workers(venv):
        raise _unknown(venv)
    result: Result | SnapshotError = venv.apply(index, _returning_errors, function, *arguments)
    if isinstance(result, SnapshotError):
        raise result
    return result


def _returning_errors(
    env: gymnasium.Env, function: Callable[..., Result], *arguments: object
) -> Result | SnapshotError:
    """A worker that raises is stopped, and an env that cannot be saved can still be trained on."""
    try:
        return function(env, *arguments)
    except SnapshotError as error:
        return error


def _unknown(layer: object) -> SnapshotError:
    return SnapshotError(
        f"The state of {type(layer).__name__} cannot be saved. "
        "Give the class get_snapshot() and set_snapshot(snapshot) methods."
    )
