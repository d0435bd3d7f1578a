"""The state of an env or a VecEnv, through all its wrappers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import gymnasium
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecEnvWrapper

from sb3_mujoco.envs.snapshots.attributes import get_attributes, set_attributes
from sb3_mujoco.errors import SnapshotError

AnyEnv = TypeVar("AnyEnv", bound=gymnasium.Env | VecEnv)
#: One (name, plain data) pair for each wrapper from the outside in, and one for the task.
State = list[tuple[str, Any]]


def get_state(env: gymnasium.Env | VecEnv) -> State:
    """A copy of everything that the next steps and resets of `env` depend on.

    It covers dm_control and Gymnasium MuJoCo tasks, and wrappers whose attributes are plain data.
    Any other class joins in by defining `get_snapshot()` and `set_snapshot(snapshot)`.
    """
    return [(_name(layer), _get(layer)) for layer in _layers(env)]


def set_state(env: gymnasium.Env | VecEnv, state: State) -> None:
    """Put back what `get_state` took from this env, or from one that was made in the same way."""
    layers = _layers(env)
    stored = [name for name, _ in state]
    present = [_name(layer) for layer in layers]
    if stored[:-1] != present[:-1] or (stored != present and not isinstance(env, VecEnv)):
        raise SnapshotError(f"This state is of the layers {stored}, and the env has {present}.")
    for layer, (_, snapshot) in reversed(list(zip(layers, state, strict=True))):
        _set(layer, snapshot)


@contextmanager
def freeze(env: AnyEnv) -> Iterator[AnyEnv]:
    """Look ahead: whatever the block does to `env`, resets included, is undone when it ends."""
    state = get_state(env)
    try:
        yield env
    finally:
        set_state(env, state)


def _name(layer: object) -> str:
    """Runs store this, so our classes declare one that a renaming leaves alone."""
    return vars(type(layer)).get("snapshot_name", type(layer).__name__)


def _layers(env: Any) -> list[Any]:
    layers = [env]
    while isinstance(env, gymnasium.Wrapper | VecEnvWrapper):
        env = env.env if isinstance(env, gymnasium.Wrapper) else env.venv
        layers.append(env)
    return layers


def _get(layer: Any) -> Any:
    if hasattr(type(layer), "get_snapshot"):
        return layer.get_snapshot()
    if isinstance(layer, gymnasium.Wrapper | VecEnvWrapper):
        return get_attributes(layer)
    if isinstance(layer, VecEnv):
        return {
            "envs": [_in_env(layer, index, get_state) for index in range(layer.num_envs)],
            "pending": get_attributes(layer, ("_seeds", "_options")),
        }
    if not type(layer).__module__.startswith("gymnasium.envs.mujoco."):
        raise _unknown(layer)
    from sb3_mujoco.envs.snapshots.simulation import get_simulation

    # Gymnasium's tasks keep nothing else that outlives a step.
    random = get_attributes(layer, ("_np_random", "_np_random_seed"))
    return {"simulation": get_simulation(layer.model, layer.data), "random": random}


def _set(layer: Any, snapshot: Any) -> None:
    if hasattr(type(layer), "set_snapshot"):
        layer.set_snapshot(snapshot)
    elif isinstance(layer, gymnasium.Wrapper | VecEnvWrapper):
        set_attributes(layer, snapshot)
    elif isinstance(layer, VecEnv):
        if len(snapshot["envs"]) != layer.num_envs:
            raise SnapshotError(
                f"This state is of {len(snapshot['envs'])} envs, not {layer.num_envs}."
            )
        for index, state in enumerate(snapshot["envs"]):
            _in_env(layer, index, set_state, state)
        set_attributes(layer, snapshot["pending"])
    else:
        from sb3_mujoco.envs.snapshots.simulation import set_simulation

        set_simulation(layer.model, layer.data, snapshot["simulation"])
        set_attributes(layer, snapshot["random"])


def _in_env(venv: VecEnv, index: int, function: Callable[..., Any], *arguments: Any) -> Any:
    """`function(env, *arguments)`, wherever the back end keeps env `index`."""
    if isinstance(venv, DummyVecEnv):
        return function(venv.envs[index], *arguments)
    if not hasattr(venv, "apply"):
        raise _unknown(venv)
    result = venv.apply(index, _returning_errors, function, *arguments)
    if isinstance(result, SnapshotError):
        raise result
    return result


def _returning_errors(env: gymnasium.Env, function: Callable[..., Any], *arguments: Any) -> Any:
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
