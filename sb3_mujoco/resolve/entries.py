"""Which entries of a hyperparameter file apply to an env."""

import logging
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import gymnasium

from sb3_mujoco.config.arguments import error_prefix
from sb3_mujoco.config.imports import Importer
from sb3_mujoco.config.layering import Layers
from sb3_mujoco.config.paths import to_path
from sb3_mujoco.config.python_file import is_python_config, read_python_config
from sb3_mujoco.config.schema import Hyperparameters
from sb3_mujoco.config.values import to_bool
from sb3_mujoco.config.yaml_file import LinedDict, read_yaml
from sb3_mujoco.envs.env_ids import without_module
from sb3_mujoco.envs.lookup import find_source
from sb3_mujoco.envs.sources import resolve_spelling
from sb3_mujoco.errors import ConfigError, suggestion
from sb3_mujoco.resolve.rules import Subject, split_name
from sb3_mujoco.runs.names import short_name

logger = logging.getLogger(__name__)


#: One hyperparameter file, or several of which each is laid on those before it.
ConfFiles = str | Path | Sequence[str | Path] | None
KEEP = "keep_presets"
# An entry with only these says what to search or to train on, and not how to train.
_NO_RECIPE, _BESIDE_THOSE = {"search", "randomize"}, {"env_kwargs", "eval_env_kwargs"}


class Files(NamedTuple):
    """What the user's hyperparameter files say about an env."""

    paths: list[Path]
    #: As they were given. None if there are none.
    names: str | None
    layers: Layers
    keep_presets: bool


def read_files(conf_file: ConfFiles, subject: Subject) -> Files:
    given = [conf_file] if isinstance(conf_file, str | PathLike | None) else conf_file
    names = [name for name in given if name]
    layers, paths = Layers(), [to_path(name) for name in names]
    for path in paths:
        layers |= read_layers(path, subject)
    keys = layers.values.keys()
    keep = not paths or (bool(keys & _NO_RECIPE) and keys <= _NO_RECIPE | _BESIDE_THOSE)
    if KEEP in keys:
        with error_prefix(f"{layers.origins.pop(KEEP)}: {KEEP}"):
            keep = to_bool(layers.values.pop(KEEP))
    return Files(paths, ", ".join(map(str, names)) or None, layers, keep)


def shared_entries(env_id: str, importer: Importer) -> tuple[str, ...]:
    """The entries that serve all envs of its kind, such as `Task`."""
    if ":" not in env_id or without_module(env_id) in gymnasium.registry:
        return ()
    source = find_source(env_id, importer)
    return source.family.preset_entries(source.spec)


def read_layers(path: Path, subject: Subject) -> Layers:
    """The entry of the env's family, matching globs and rules in file order, and the exact id.

    `default` serves only if nothing but rules matches.
    """
    env_id = subject.env_id
    entries = read_python_config(path) if is_python_config(path) else read_yaml(path)
    if not isinstance(entries, LinedDict):
        raise ConfigError(f"{path} has no entries. Write `{env_id}:` and indent its keys below.")
    layers = Layers()
    for name in _matching_names(entries, env_id, path, shared_entries(env_id, subject.importer)):
        conditions = split_name(name)[1]
        if conditions and not subject.meets(conditions, layers, entries.where(path, name)):
            continue
        entry = LinedDict() if entries[name] is None else entries[name]
        if not isinstance(entry, LinedDict):
            raise ConfigError(
                f"{entries.where(path, name)}: '{name}' needs indented `key: value` lines."
            )
        for key, value in entry.items():
            layers.set(key, value, entry.where(path, key))
    return layers


def _matching_names(
    entries: LinedDict, env_id: str, path: Path, shared: Sequence[str]
) -> list[str]:
    _refuse_stray_keys(entries, path)
    spellings = {each.lower() for each in (env_id, short_name(env_id), without_module(env_id))}
    if ".py:" in env_id:
        spellings.add(Path(env_id).name.lower())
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
        if name not in (*exact, *shared)
        and (
            split_name(name)[0] in shared
            or any(fnmatchcase(s, split_name(name)[0].lower()) for s in spellings)
        )
    ]
    if not exact and "atari" in entries and _is_atari(env_id):  # RL Zoo's name for all the games
        exact = ["atari"]
    names = [*(name for name in shared if name in entries), *globs, *exact]
    if not all(split_name(name)[1] for name in names):
        return names
    default = [name for name in entries if name.lower() == "default"]
    if not default:
        name = without_module(env_id)
        fix = suggestion(name, entries) or f" Add one named `{name}`, or rename one."
        raise ConfigError(f"{path} has no entry for {name} and no `default`.{fix}")
    logger.info("%s has no entry for %s: using `default`.", path.name, short_name(env_id))
    return default + names


def _is_atari(env_id: str) -> bool:
    spec = gymnasium.registry.get(without_module(env_id))
    return spec is not None and "AtariEnv" in str(spec.entry_point)


def _refuse_stray_keys(entries: LinedDict, path: Path) -> None:
    """A key that lost its indentation would otherwise pass for another env's entry."""
    for name, entry in entries.items():
        is_key = name in (KEEP, *Hyperparameters.model_fields) or name.endswith("_kwargs")
        is_value = entry is not None and not isinstance(entry, Mapping)
        if (is_key or is_value) and not name.startswith(("_", ".")):
            raise ConfigError(
                f"{entries.where(path, name)}: '{name}' is not under an env id. Indent it "
                "below one, or start its name with _ if it only holds an anchor."
            )
