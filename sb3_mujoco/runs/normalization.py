"""VecNormalize's statistics and settings: saved without pickle, and shared with evaluation envs."""

import io
import json
import zipfile
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.running_mean_std import RunningMeanStd
from stable_baselines3.common.vec_env import VecEnv, VecNormalize, unwrap_vec_normalize

from sb3_mujoco.errors import InputError, RunError
from sb3_mujoco.runs.files import write_file

_SETTINGS = (
    "norm_obs",
    "norm_reward",
    "clip_obs",
    "clip_reward",
    "gamma",
    "epsilon",
    "norm_obs_keys",
)
_MOMENTS = ("mean", "var", "count")


def save_normalization(env: VecEnv, path: str | PathLike[str]) -> None:
    """Write the statistics and settings of the VecNormalize in `env` to an npz file."""
    write_file(Path(path), normalization_to_bytes(_require_normalizer(env)))


def load_normalization(path: str | PathLike[str], env: VecEnv) -> VecEnv:
    """Load what `save_normalization` wrote into `env`, which is returned.

    An `env` without a VecNormalize comes back wrapped in one.
    """
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise RunError(f"Cannot read the statistics in {path}: {error.strerror}.") from None
    settings, stored = _parse(content, str(path))
    env, normalizer = _with_normalizer(env, settings, stored, str(path))
    _copy_statistics(stored, normalizer)
    return env


def share_normalization(training_env: VecEnv, env: VecEnv) -> VecEnv:
    """Make `env` an evaluation env, and return it.

    It normalizes with the statistics of `training_env` as they are at each moment, never updates
    them, and gives raw rewards. An `env` without a VecNormalize comes back wrapped in one.
    """
    source = _require_normalizer(training_env)
    env, target = _with_normalizer(env, _settings(source), _statistics(source), "the training env")
    if target is source:
        raise InputError("The evaluation env must not be the training env. Make a second one.")
    make_raw_and_frozen(target)
    target.ret_rms = source.ret_rms
    if hasattr(source, "obs_rms"):
        target.obs_rms = source.obs_rms
    return env


def make_raw_and_frozen(normalizer: VecNormalize) -> None:
    """From now on it gives raw rewards and keeps its statistics."""
    normalizer.training = normalizer.norm_reward = False
    if "reward_scale" in vars(normalizer):
        vars(normalizer)["reward_scale"] = 1.0


def normalization_to_bytes(normalizer: VecNormalize) -> bytes:
    arrays: dict[str, np.ndarray] = {
        f"{name}/{moment}": getattr(statistics, moment)
        for name, statistics in _statistics(normalizer).items()
        for moment in _MOMENTS
    }
    settings = json.dumps(_settings(normalizer), default=lambda scalar: scalar.item())
    content = io.BytesIO()
    np.savez(content, allow_pickle=False, settings=settings, **arrays)
    return content.getvalue()


def load_statistics(content: bytes, normalizer: VecNormalize, source: str) -> None:
    """Take the statistics from `normalization_to_bytes`, and leave the settings as they are."""
    _, stored = _parse(content, source)
    theirs, ours = _shapes(stored), _shapes(_statistics(normalizer))
    if theirs != ours:
        raise RunError(
            f"{source} normalizes {theirs or 'no observations'}, and this config {ours or 'none'}."
        )
    _copy_statistics(stored, normalizer)


def _parse(content: bytes, source: str) -> tuple[dict[str, object], dict[str, RunningMeanStd]]:
    try:
        with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
            stored_settings = json.loads(str(arrays["settings"]))
            settings = {name: stored_settings[name] for name in _SETTINGS}
            stored = {
                key.removesuffix("/mean"): RunningMeanStd()
                for key in arrays
                if key.endswith("/mean")
            }
            for name, statistics in stored.items():
                statistics.mean, statistics.var, count = (arrays[f"{name}/{m}"] for m in _MOMENTS)
                statistics.count = float(count)
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise RunError(f"{source} is not a whole normalization file ({error}).") from None
    return settings, stored


def _copy_statistics(stored: dict[str, RunningMeanStd], normalizer: VecNormalize) -> None:
    for name, statistics in _statistics(normalizer).items():
        if name in stored:
            vars(statistics).update(vars(stored[name]))  # in place: evaluation envs may share it


def _shapes(statistics: dict[str, RunningMeanStd]) -> dict[str, tuple[int, ...]]:
    return {name: rms.mean.shape for name, rms in statistics.items() if name != "returns"}


def _with_normalizer(
    env: VecEnv, settings: dict[str, Any], statistics: dict[str, RunningMeanStd], source: str
) -> tuple[VecEnv, VecNormalize]:
    """`env` and its VecNormalize, made or changed to have `settings` and room for `statistics`."""
    normalizer = unwrap_vec_normalize(env)
    space = (normalizer.venv if normalizer else env).observation_space
    entries = space.items() if isinstance(space, spaces.Dict) else [(None, space)]
    shapes = {_observation_name(key): entry.shape for key, entry in entries}
    needed = _shapes(statistics)
    if any(shapes.get(name) != shape for name, shape in needed.items()):
        raise RunError(f"The statistics of {source} are for {needed}, and the env has {shapes}.")
    fresh = VecNormalize(
        normalizer.venv if normalizer else env, **{**settings, "norm_obs": bool(needed)}
    )
    if normalizer is None:
        env = normalizer = fresh
    elif needed and _statistics(normalizer).keys() != statistics.keys():
        normalizer.obs_rms = fresh.obs_rms
    vars(normalizer).update(settings)
    return env, normalizer


def _require_normalizer(env: VecEnv) -> VecNormalize:
    if (normalizer := unwrap_vec_normalize(env)) is None:
        raise InputError("This env has no VecNormalize. Make it with normalize=True.")
    return normalizer


def _settings(normalizer: VecNormalize) -> dict[str, object]:
    return {name: getattr(normalizer, name) for name in _SETTINGS}


def _statistics(normalizer: VecNormalize) -> dict[str, RunningMeanStd]:
    observed = vars(normalizer).get("obs_rms", {})  # SB3 makes none when norm_obs is off.
    by_key = observed.items() if isinstance(observed, dict) else [(None, observed)]
    return {"returns": normalizer.ret_rms, **{_observation_name(key): rms for key, rms in by_key}}


def _observation_name(key: str | None) -> str:
    return "observations" if key is None else f"observations.{key}"
