"""The running means and variances that a user's wrappers keep, such as `NormalizeObservation`.

An agent is of no use without them, so checkpoints hold them and evaluations use them frozen. Of
wrappers that each env has for itself, those of the first env serve.
"""

import copy
import itertools
from collections.abc import Iterator
from typing import Any

import gymnasium
from stable_baselines3.common.vec_env import VecEnv

from sb3_mujoco.envs.snapshots.state import has_single_envs, in_env, layers_of
from sb3_mujoco.envs.vec.normalize import LeanVecNormalize

#: The moments, by the wrapper's class and attribute.
Statistics = dict[str, dict[str, Any]]
_MOMENTS = ("mean", "var", "count")


def get_statistics(venv: VecEnv) -> Statistics:
    inner = in_env(venv.unwrapped, 0, _get) if has_single_envs(venv.unwrapped) else {}
    return {**inner, **_get(venv)}


def set_statistics(venv: VecEnv, statistics: Statistics, *, frozen: bool) -> None:
    _set(venv, statistics, frozen)
    for index in range(venv.num_envs if statistics and has_single_envs(venv.unwrapped) else 0):
        in_env(venv.unwrapped, index, _set, statistics, frozen)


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
