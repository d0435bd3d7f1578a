"""Which entries of a hyperparameter file apply to an env."""

import logging
from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path

import gymnasium

from sb3_mujoco.config.layering import Layers
from sb3_mujoco.config.python_file import is_python_config, read_python_config
from sb3_mujoco.config.schema import Hyperparameters
from sb3_mujoco.config.yaml_file import LinedDict, read_yaml
from sb3_mujoco.envs.env_ids import without_module
from sb3_mujoco.envs.families import resolve_spelling
from sb3_mujoco.errors import ConfigError, suggestion

logger = logging.getLogger(__name__)


def read_layers(path: Path, env_id: str) -> Layers:
    """Matching globs in file order, then the exact id; `default` only if nothing else matches."""
    entries = read_python_config(path) if is_python_config(path) else read_yaml(path)
    if not isinstance(entries, LinedDict):
        raise ConfigError(f"{path} has no entries. Write `{env_id}:` and indent its keys below.")
    layers = Layers()
    for name in _matching_names(entries, env_id, path):
        entry = LinedDict() if entries[name] is None else entries[name]
        if not isinstance(entry, LinedDict):
            raise ConfigError(
                f"{entries.where(path, name)}: '{name}' needs indented `key: value` lines."
            )
        for key, value in entry.items():
            layers.set(key, value, entry.where(path, key))
    return layers


def _matching_names(entries: LinedDict, env_id: str, path: Path) -> list[str]:
    _refuse_stray_keys(entries, path)
    spellings = {env_id.lower(), without_module(env_id).lower()}
    exact = [
        name for name in entries if name.lower() in spellings or resolve_spelling(name) == env_id
    ]
    for other in exact[1:]:
        if entries[other] != entries[exact[0]]:
            raise ConfigError(
                f"'{exact[0]}' ({entries.where(path, exact[0])}) and '{other}' "
                f"({entries.where(path, other)}) are the same env. Keep one."
            )
    globs = [
        name
        for name in entries
        if name not in exact and any(fnmatchcase(s, name.lower()) for s in spellings)
    ]
    if not exact and "atari" in entries and _is_atari(env_id):  # RL Zoo's name for all the games
        exact = ["atari"]
    if globs or exact:
        return globs + exact
    default = [name for name in entries if name.lower() == "default"]
    if not default:
        raise ConfigError(
            f"{path} has no entry for {env_id} and no `default`.{suggestion(env_id, entries)}"
        )
    logger.info("%s has no entry for %s: using `default`.", path.name, env_id)
    return default


def _is_atari(env_id: str) -> bool:
    spec = gymnasium.registry.get(without_module(env_id))
    return spec is not None and "AtariEnv" in str(spec.entry_point)


def _refuse_stray_keys(entries: LinedDict, path: Path) -> None:
    """A key that lost its indentation would otherwise pass for another env's entry."""
    for name, entry in entries.items():
        is_key = name in Hyperparameters.model_fields or name.endswith("_kwargs")
        is_value = entry is not None and not isinstance(entry, Mapping)
        if (is_key or is_value) and not name.startswith(("_", ".")):
            raise ConfigError(
                f"{entries.where(path, name)}: '{name}' is not under an env id. Indent it "
                "below one, or start its name with _ if it only holds an anchor."
            )
