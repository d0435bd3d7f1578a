"""Refusing an algorithm's senseless values, which SB3 would find in mid-training or not at all."""

from collections.abc import Mapping
from typing import Any

from sb3_mujoco.algorithms.description import POSITIVE, Algorithm, Kind, Range
from sb3_mujoco.config.arguments import error_prefix
from sb3_mujoco.config.schema import Config
from sb3_mujoco.config.sections import locate
from sb3_mujoco.config.values import to_float
from sb3_mujoco.errors import ConfigError

_MOST_LAYERS = 100
#: A rollout up to so long may overshoot `n_timesteps`, as that of a short trial run does.
_STEPS_OF_A_SHORT_ROLLOUT = 20_000


def check_ranges(config: Config, algorithm: Algorithm, defaults: Mapping[str, Any]) -> None:
    """`defaults` has those of the algorithm and of its policy."""
    for key, value in config.algo_kwargs.items():
        with error_prefix(locate(key, config.origins)):
            if key == "policy_kwargs":
                for name, item in (value or {}).items():
                    with error_prefix(name):
                        _check_value(name, item, algorithm.range_of(name))
            else:
                _check_value(key, value, algorithm.range_of(key))
    settings = {**defaults, **config.algo_kwargs, **(config.algo_kwargs.get("policy_kwargs") or {})}
    for low, high in algorithm.smaller_and_larger:
        if settings.keys() >= {low, high} and settings[low] >= settings[high]:
            raise ConfigError(
                f"{locate(low, config.origins)}: must be below {high}, which is "
                f"{settings[high]}, got {settings[low]}."
            )
    if settings.get("normalize_advantage") and settings.get("n_steps") == config.n_envs == 1:
        raise ConfigError(
            f"{locate('n_steps', config.origins)}: one advantage cannot be normalized. Raise it."
        )
    _check_rollout(config, "n_steps" if algorithm.kind is Kind.ON_POLICY else "train_freq")


def _check_value(key: str, value: object, allowed: Range | None) -> None:
    if allowed is None:
        return
    if isinstance(value, list | tuple | Mapping):
        if len(value) > _MOST_LAYERS:
            raise ConfigError(f"may have at most {_MOST_LAYERS} entries, got {len(value)}.")
        for item in value.values() if isinstance(value, Mapping) else value:
            _check_value(key, item, allowed)
    elif isinstance(value, int | float):
        if not allowed.has(value):
            raise ConfigError(f"must be {allowed}, got {value}.")
    elif key in ("ent_coef", "target_entropy") and isinstance(value, str) and value != "auto":
        is_start = key == "ent_coef" and value.startswith("auto_")
        with error_prefix("if not `auto`"):
            number = to_float(value.removeprefix("auto_") if is_start else value)
            _check_value(key, number, POSITIVE if is_start else allowed)


def _check_rollout(config: Config, key: str) -> None:
    given = config.algo_kwargs.get(key, 1)
    count, unit = given if isinstance(given, tuple) else (given, "step")
    steps = count * (100 if unit == "episode" else 1)
    if isinstance(steps, int) and steps > max(config.n_timesteps, _STEPS_OF_A_SHORT_ROLLOUT):
        raise ConfigError(
            f"{locate(key, config.origins)}: one rollout of {count:,} {unit}s is far longer than "
            f"the run's {config.n_timesteps:,} timesteps. Lower it, or raise n_timesteps."
        )
