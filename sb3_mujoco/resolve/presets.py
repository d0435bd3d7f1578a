"""An algorithm's presets and search space. A user's class inherits those of its known parent."""

import logging
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sb3_mujoco.config.arguments import parameters
from sb3_mujoco.config.dotted import value_at
from sb3_mujoco.config.layering import Layers
from sb3_mujoco.config.paths import PRESETS
from sb3_mujoco.config.schema import Config, Hyperparameters, RunOptions
from sb3_mujoco.config.values import FrozenDict, as_text, to_frozen, to_mapping
from sb3_mujoco.config.yaml_file import read_yaml
from sb3_mujoco.errors import ConfigError
from sb3_mujoco.resolve.algorithms import FoundAlgorithm
from sb3_mujoco.resolve.entries import read_layers, shared_entries
from sb3_mujoco.resolve.rules import Subject

logger = logging.getLogger(__name__)


def resolve_preset(algorithm: FoundAlgorithm, name: str | None) -> str | None:
    """The set of presets that `name` means. None for an algorithm that has only one."""
    known = algorithm.row.preset_sets
    if name is None:
        return next(iter(known), None)
    if name.lower() not in known:
        fix = f"Choose {' or '.join(known)}." if known else "It has one set: leave out --preset."
        raise ConfigError(f"{algorithm.row_name} has no presets named '{name}'. {fix}")
    return name.lower()


def read_presets(algorithm: FoundAlgorithm, subject: Subject, preset: str | None = None) -> Layers:
    layers = read_layers(_file(algorithm, preset), subject)
    if "Locomotion" in shared_entries(subject.env_id, subject.importer):
        layers |= read_layers(PRESETS / "tasks.yml", subject)
    if algorithm.is_built_in:
        return layers
    keys = [*layers.values, *(f"policy_kwargs.{k}" for k in _policy_kwargs(layers))]
    left_out = [key for key in keys if not _takes(algorithm, key)]
    for key, _, field in (key.partition(".") for key in left_out):
        if not field:
            del layers.values[key]
        elif key in layers.values:
            layers.values[key] = {k: v for k, v in _policy_kwargs(layers).items() if k != field}
    logger.info(
        "%s starts from the presets of %s%s.",
        algorithm.cls.__name__,
        algorithm.row_name,
        f", without {', '.join(left_out)}, which it does not take" if left_out else "",
    )
    return layers


def with_scored_length(config: Config, presets: Layers) -> Config:
    """Some presets train on short episodes. Scores stay those of whole ones, unless asked."""
    whole: Any = value_at(presets.values, "eval_env_kwargs.episode_length")
    own = dict(config.eval_env_kwargs)
    if whole is None or config.episode_length is None:
        return config
    is_presets = own == presets.values["eval_env_kwargs"] and not any(
        key.startswith("eval_env_kwargs") for key in config.overridden
    )
    if is_presets or not re.search("episode_length|episode_steps|time_limit", as_text(own)):
        own["episode_length"] = max(whole, config.episode_length)
    return config.model_copy(update={"eval_env_kwargs": FrozenDict(own)})


def with_presets_as_begun(config: Config, stored: Mapping[str, Any]) -> Config:
    """So that the command which began a run or a study under other presets still continues it.

    :param stored: its hyperparameters. They take the place of the presets.
    """
    users = {key for key, origin in config.origins.items() if not origin.startswith(str(PRESETS))}
    if users == config.origins.keys():
        return config
    layers, asked = Layers(dict(stored)), config.hyperparameters()
    whole = users.difference(key.partition(".")[0] for key in config.overridden)
    for key in (*whole, *config.overridden):
        layers.set(key, value_at(asked, key), "")
    own = {k: x for k, x in layers.values.items() if k in Hyperparameters.model_fields}
    keys = {k: x for k, x in layers.values.items() if k not in own and x is not None}
    parsed = Hyperparameters.parse({"n_timesteps": config.n_timesteps, **own})
    fields = {k: x for k, x in parsed if k not in RunOptions.model_fields}
    return config.model_copy(update={**fields, "algo_kwargs": to_frozen(keys)})


def default_search_space(algorithm: FoundAlgorithm) -> dict[str, object]:
    block = to_mapping(to_mapping(read_yaml(_file(algorithm, None)))["_search"])
    return {key: values for key, values in block.items() if _takes(algorithm, key)}


def _file(algorithm: FoundAlgorithm, preset: str | None) -> Path:
    is_default = preset in (None, *algorithm.row.preset_sets[:1])
    return PRESETS / (
        f"{algorithm.row_name}.yml" if is_default else f"{algorithm.row_name}_{preset}.yml"
    )


def _policy_kwargs(layers: Layers) -> Mapping[str, object]:
    return to_mapping(layers.values.get("policy_kwargs") or {})


def _takes(algorithm: FoundAlgorithm, dotted_key: str) -> bool:
    key, _, field = dotted_key.partition(".")
    accepted = parameters(algorithm.cls)[0]
    if key in ("noise_type", "noise_std"):
        return "action_noise" in accepted
    if key == "policy_kwargs" and field and key in accepted:
        policies = algorithm.cls.policy_aliases.values()
        return all(field in parameters(policy)[0] for policy in policies)
    return key in (*accepted, *Hyperparameters.model_fields, "eval_freq")
