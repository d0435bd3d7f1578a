"""The running means and variances that a user's wrappers keep, such as `NormalizeObservation`.

An agent is of no use without them, so checkpoints hold them and evaluations use them frozen. Of
wrappers that each env has for itself, those of the first env serve.
"""

import copy
import itertools
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import gymnasium
from stable_baselines3.common.vec_env import VecEnv

from sb3_mujoco.envs.parts import on_all_parts, on_parts
from sb3_mujoco.envs.snapshots.state import layers_of
from sb3_mujoco.envs.vec.normalize import LeanVecNormalize
from sb3_mujoco.errors import SnapshotError

#: The moments, by the wrapper's class and attribute.
Statistics = dict[str, dict[str, Any]]
_MOMENTS = ("mean", "var", "count")


def get_statistics(venv: VecEnv) -> Statistics:
    inner = {}
    with suppress(SnapshotError):  # A VecEnv of another kind has no parts.
        (inner,) = on_parts(venv.unwrapped, _get_in_part, [()])
    return {**inner, **_get(venv)}


def set_statistics(venv: VecEnv, statistics: Statistics, *, frozen: bool) -> None:
    _set(venv, statistics, frozen)
    with suppress(SnapshotError):
        if statistics:
            on_all_parts(venv.unwrapped, _set_in_part, statistics, frozen)


def _get_in_part(part: Any) -> Statistics:
    return _get(next(_envs_in(part)))


def _set_in_part(part: Any, statistics: Statistics, frozen: bool) -> None:
    for env in _envs_in(part):
        _set(env, statistics, frozen)


def _envs_in(part: Any) -> Iterator[gymnasium.Env]:
    is_single = isinstance(part, gymnasium.Env)
    return iter([part]) if is_single else map(part.simulator.env, range(part.count))


def _get(env: gymnasium.Env | VecEnv) -> Statistics:
    """Only those that have seen data."""
    return {
        name: {moment: copy.copy(getattr(record, moment)) for moment in _MOMENTS}
        for name, record in _records(env)
        if record.count >= 1
    }


def _set(env: gymnasium.Env | VecEnv, statistics: Statistics, frozen: bool) -> None:
    for name, record in _records(env):
        if name in statistics:
            vars(record).update(copy.deepcopy(statistics[name]))
            if frozen:
                record.update = record.update_from_moments = _ignore


def _ignore(*args: object, **kwargs: object) -> None:
    pass


def _records(env: gymnasium.Env | VecEnv) -> Iterator[tuple[str, Any]]:
    """SB3's and Gymnasium's `RunningMeanStd`, and the many copies of it."""
    layers = [each for each in layers_of(env) if not isinstance(each, LeanVecNormalize)]
    layers.sort(key=_class_name)
    for cls, alike in itertools.groupby(layers, _class_name):
        for number, layer in enumerate(alike):
            for attribute, value in vars(layer).items():
                for key, item in value.items() if isinstance(value, dict) else [("", value)]:
                    if getattr(item, "__dict__", {}).keys() >= set(_MOMENTS):
                        yield f"{cls}.{number}.{attribute}.{key}", item


def _class_name(layer: object) -> str:
    return type(layer).__name__
