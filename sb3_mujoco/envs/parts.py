"""A VecEnv consists of *parts*: batches, or single envs in their wrappers, here or in workers."""

from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv

from sb3_mujoco.envs.protocols import Result, has_workers
from sb3_mujoco.errors import SnapshotError


def on_parts(
    venv: VecEnv, function: Callable[..., Result], arguments: Sequence[tuple[Any, ...] | None]
) -> list[Result]:
    """`function(part, *its arguments)` for each part that has arguments."""
    if has_workers(venv):
        return venv.on_parts(function, arguments)
    pairs = zip(parts_of(venv), arguments, strict=False)
    return [function(part, *own) for part, own in pairs if own is not None]


def parts_of(venv: VecEnv) -> list[Any]:
    if isinstance(venv, DummyVecEnv):
        return venv.envs
    if not hasattr(type(venv), "parts"):
        raise unsaveable(venv)
    return venv.parts  # type: ignore[attr-defined]


def part_sizes(venv: VecEnv) -> list[int]:
    if has_workers(venv):
        return venv.part_sizes
    return [1 if isinstance(part, gymnasium.Env) else part.count for part in parts_of(venv)]


def on_all_parts(venv: VecEnv, function: Callable[..., Result], *arguments: object) -> list[Result]:
    return on_parts(venv, function, [arguments] * len(part_sizes(venv)))


def simulator_of(part: Any) -> Any:
    is_single = isinstance(part, gymnasium.Env)
    return (part.get_wrapper_attr("own_batch") if is_single else part).simulator


def axes_of_shared(part: Any) -> Any:
    return simulator_of(part).axes_of_shared()


def unsaveable(layer: object) -> SnapshotError:
    return SnapshotError(
        f"The state of {type(layer).__name__} cannot be saved. "
        "Give the class get_snapshot() and set_snapshot(snapshot) methods."
    )
