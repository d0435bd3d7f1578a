"""The length of an episode is one setting, though a task's own arguments can spell it too."""

from collections.abc import Mapping
from typing import TypeVar

from sb3_mujoco.config.dotted import value_at, without
from sb3_mujoco.config.env_options import EnvOptions
from sb3_mujoco.config.values import to_frozen
from sb3_mujoco.envs.sources import FAMILIES
from sb3_mujoco.envs.sources.family import TaskFamily
from sb3_mujoco.errors import ConfigError

_Options = TypeVar("_Options", bound=EnvOptions)


def length_keys(env_id: str) -> tuple[str, ...]:
    families = (family for family in FAMILIES.values() if family.resolve(env_id) == env_id)
    return next(families, TaskFamily).length_keys


def with_one_length(options: _Options, env_id: str, latest: Mapping[str, object]) -> _Options:
    """`options` has the changes `latest` in it. If they set a length, it replaces any other."""
    keys = length_keys(env_id)
    own = {key: value for key, value in latest.items() if key not in EnvOptions.model_fields}
    given = [
        key
        for key in keys
        if any(value_at(each, key) is not None for each in (latest, {"env_kwargs": own}))
    ]
    if given:
        values = {"episode_length": options.episode_length, "env_kwargs": options.env_kwargs}
        kept = without(values, [key for key in keys if key not in given])
        options = options.model_copy(update=to_frozen({"episode_length": None, **kept}))
    refuse_two_lengths(options, env_id)
    return options


def refuse_two_lengths(options: EnvOptions, env_id: str) -> None:
    values = {key: value_at(dict(options), key) for key in length_keys(env_id)}
    lengths = {key: value for key, value in values.items() if value is not None}
    if len({(str(value), key.endswith("time_limit")) for key, value in lengths.items()}) > 1:
        raise ConfigError(f"{' and '.join(lengths)} each set the episode's length. Keep one.")
