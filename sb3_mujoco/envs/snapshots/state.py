"""The state of an env or a VecEnv, through all its wrappers."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import gymnasium
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper

from sb3_mujoco.attributes import Attributes, get_attributes, set_attributes
from sb3_mujoco.envs.parts import axes_of_shared, on_all_parts, on_parts, part_sizes, unsaveable
from sb3_mujoco.envs.protocols import Snapshottable, has_workers, is_snapshottable
from sb3_mujoco.envs.regroup import regroup
from sb3_mujoco.envs.sources import FAMILIES
from sb3_mujoco.errors import SnapshotError

EnvOrVecEnv = TypeVar("EnvOrVecEnv", bound=gymnasium.Env | VecEnv)
#: One (name, plain data) pair for each wrapper from the outside in, and one for what they wrap.
State = list[tuple[str, Any]]
#: The name of a batch's layer. It saves all that lies inside it.
EPISODES = "episodes"


def get_state(env: gymnasium.Env | VecEnv) -> State:
    """A copy of everything that the next steps and resets of `env` depend on.

    It covers dm_control's tasks, and any `MujocoEnv` or wrapper whose attributes are plain data.
    Another class joins in by defining `get_snapshot()` and `set_snapshot(snapshot)`.
    """
    return [(_name(layer), _snapshots_of(layer).get_snapshot()) for layer in _saved_layers(env)]


def set_state(env: gymnasium.Env | VecEnv, state: State) -> None:
    """Put back what `get_state` took from this env, or from one that was made in the same way."""
    layers = _saved_layers(env)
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


def layers_of(env: gymnasium.Env | VecEnv) -> list[gymnasium.Env | VecEnv]:
    layers = [env]
    while isinstance(env, gymnasium.Wrapper | VecEnvWrapper):
        env = env.env if isinstance(env, gymnasium.Wrapper) else env.venv
        layers.append(env)
    return layers


def _saved_layers(env: gymnasium.Env | VecEnv) -> list[gymnasium.Env | VecEnv]:
    layers = layers_of(env)
    outside = list(itertools.takewhile(lambda layer: _name(layer) != EPISODES, layers))
    return layers[: len(outside) + 1]


def _name(layer: object) -> str:
    """Runs store this, so our classes declare one that a renaming leaves alone."""
    return vars(type(layer)).get("snapshot_name", type(layer).__name__)


def _snapshots_of(layer: gymnasium.Env | VecEnv) -> Snapshottable:
    if is_snapshottable(layer):
        return layer
    if isinstance(layer, gymnasium.Wrapper | VecEnvWrapper):
        return _ByAttributes(layer)
    if isinstance(layer, VecEnv):
        return _ByParts(layer)
    for family in FAMILIES.values():
        if snapshots := family.snapshots_of(layer):
            return snapshots
    raise unsaveable(layer)


class _ByAttributes:
    def __init__(self, wrapper: object) -> None:
        self._wrapper = wrapper

    def get_snapshot(self) -> Attributes:
        return get_attributes(self._wrapper)

    def set_snapshot(self, snapshot: Attributes) -> None:
        set_attributes(self._wrapper, snapshot)


class _ByParts:
    """The VecEnv that is restored may hold the same envs in other parts."""

    def __init__(self, venv: VecEnv) -> None:
        self._venv = venv
        getattr(venv, "send_changes", lambda: None)()

    def get_snapshot(self) -> dict[str, Any]:
        return {
            "parts": on_all_parts(self._venv, get_state),
            "sizes": part_sizes(self._venv),
            "pending": get_attributes(self._venv, ("_seeds", "_options")),
            "random": self._venv.get_random_states() if has_workers(self._venv) else [],
        }

    def set_snapshot(self, snapshot: dict[str, Any]) -> None:
        venv, states, old = self._venv, snapshot["parts"], snapshot["sizes"]
        if sum(old) != venv.num_envs:
            raise SnapshotError(f"This state is of {sum(old)} envs, not {venv.num_envs}.")
        if old != (new := part_sizes(venv)):
            if [name for name, _ in states[0]] != [EPISODES]:
                raise SnapshotError("This state is of single envs in wrappers, and not of a batch.")
            axes = {"each": 0, "shared": on_parts(venv, axes_of_shared, [()])[0]}
            batches = regroup([state[0][1] for state in states], axes, old, new)
            states = [[(EPISODES, batch)] for batch in batches]
        on_parts(venv, set_state, [(state,) for state in states])
        set_attributes(venv, snapshot["pending"])
        if has_workers(venv):
            venv.set_random_states(snapshot.get("random", ()))
