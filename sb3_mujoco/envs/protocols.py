"""What an env, a wrapper or a VecEnv may offer beyond Gymnasium's and SB3's interfaces.

Wrappers hand unknown attributes on to what they wrap, so the checks here look at the class.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeGuard, TypeVar, runtime_checkable

import gymnasium

from sb3_mujoco.envs.step_types import Info
from sb3_mujoco.errors import ConfigError

if TYPE_CHECKING:
    from sb3_mujoco.envs.rendering.scene import Scene

Result = TypeVar("Result")


@runtime_checkable
class Snapshottable(Protocol):
    """It saves its own state, as plain data in a form that only it has to know."""

    def get_snapshot(self) -> object: ...

    def set_snapshot(self, snapshot: Any) -> None: ...


@runtime_checkable
class ObservesLater(Protocol):
    """An env whose step has two halves, so that a repeated action is observed only once."""

    def advance(self, action: Any) -> tuple[float, bool, bool, Info]: ...

    def observe(self) -> Any: ...


class HasWorkers(Protocol):
    """A VecEnv whose parts live in other processes. parts.py has the same for any VecEnv."""

    part_sizes: list[int]

    def on_parts(
        self, function: Callable[..., Result], arguments: Sequence[tuple[Any, ...] | None]
    ) -> list[Result]: ...

    def get_random_states(self) -> list[dict[str, object]]:
        """The global random streams of each worker."""

    def set_random_states(self, states: Sequence[dict[str, object]]) -> None: ...


def is_snapshottable(layer: object) -> TypeGuard[Snapshottable]:
    return issubclass(type(layer), Snapshottable)


def has_workers(venv: object) -> TypeGuard[HasWorkers]:
    return hasattr(type(venv), "on_parts")


def find_scene(env: gymnasium.Env) -> "Scene | None":
    """What draws `env`, if it is a MuJoCo task, under any number of wrappers."""
    return env.get_wrapper_attr("scene") if env.has_wrapper_attr("scene") else None


def require_scene(env: gymnasium.Env) -> "Scene":
    if (scene := find_scene(env)) is None:
        name = type(env.unwrapped).__name__
        raise ConfigError(f"{name} is not a dm_control task or a Gymnasium MujocoEnv.")
    return scene
