"""What an env, a wrapper or a VecEnv may offer beyond Gymnasium's and SB3's interfaces.

Wrappers hand unknown attributes on to what they wrap, so the checks here look at the class.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol, TypeGuard, TypeVar, runtime_checkable

import gymnasium
from gymnasium.core import ActType, ObsType

from sb3_mujoco.envs.step_types import Step
from sb3_mujoco.errors import ConfigError

if TYPE_CHECKING:
    from sb3_mujoco.envs.rendering.scene import Scene

Result = TypeVar("Result")
_Observed = TypeVar("_Observed", covariant=True)
_Action = TypeVar("_Action", contravariant=True)


@runtime_checkable
class Snapshottable(Protocol):
    """It saves its own state, as plain data in a form that only it has to know."""

    def get_snapshot(self) -> object: ...

    def set_snapshot(self, snapshot: Any) -> None: ...


@runtime_checkable
class HoldsActions(Protocol[_Observed, _Action]):
    """A task that can repeat an action without computing the observations in between."""

    def hold(self, action: _Action, frames: int) -> Step[_Observed]: ...


@runtime_checkable
class HasWorkers(Protocol):
    """A VecEnv whose envs live in other processes."""

    def apply(self, index: int, function: Callable[..., Result], *arguments: object) -> Result:
        """`function(env, *arguments)`, called in the worker of env `index`."""


def is_snapshottable(layer: object) -> TypeGuard[Snapshottable]:
    return issubclass(type(layer), Snapshottable)


def holds_actions(
    env: gymnasium.Env[ObsType, ActType],
) -> TypeGuard[HoldsActions[ObsType, ActType]]:
    return issubclass(type(env), HoldsActions)


def has_workers(venv: object) -> TypeGuard[HasWorkers]:
    return issubclass(type(venv), HasWorkers)


def find_scene(env: gymnasium.Env) -> "Scene | None":
    """What draws `env`, if it is a MuJoCo task, under any number of wrappers."""
    return env.get_wrapper_attr("scene") if env.has_wrapper_attr("scene") else None


def require_scene(env: gymnasium.Env) -> "Scene":
    if (scene := find_scene(env)) is None:
        name = type(env.unwrapped).__name__
        raise ConfigError(f"{name} is not a dm_control task or a Gymnasium MujocoEnv.")
    return scene
