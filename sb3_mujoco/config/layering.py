"""Which entries of a hyperparameter file apply to an env, and how overrides are laid on them."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import gymnasium

from sb3_mujoco.config.algorithms import ALGORITHMS
from sb3_mujoco.config.dmc_tasks import DMC_TASKS, find_dmc_id
from sb3_mujoco.config.env_ids import without_module
from sb3_mujoco.config.env_options import SHORT_FORMS
from sb3_mujoco.config.expressions import looks_like_dict, parse_expression
from sb3_mujoco.config.numbers import has_dotted_thousands
from sb3_mujoco.config.python_file import is_python_config, read_python_config
from sb3_mujoco.config.schema import Hyperparameters
from sb3_mujoco.config.values import to_mapping
from sb3_mujoco.config.yaml_file import LinedDict, parse_yaml, read_yaml
from sb3_mujoco.errors import ConfigError, suggestion

logger = logging.getLogger(__name__)


@dataclass
class Layers:
    """Hyperparameters before validation, and where each was last set."""

    values: dict[str, Any] = field(default_factory=dict)
    origins: dict[str, str] = field(default_factory=dict)

    def set(self, dotted_key: str, value: Any, origin: str) -> None:
        """Replace a whole value (`key`) or one field of it (`key.field`)."""
        key, *fields = dotted_key.split(".")
        try:
            self.values[key] = _with_field(key, self.values.get(key), fields, value)
        except ConfigError as error:
            raise ConfigError(f"Cannot set {dotted_key}: {error}") from None
        self.origins[key] = origin


def nest(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Dotted keys and their values, as nested mappings. A later pair is laid on the earlier."""
    layers = Layers()
    for key, value in pairs:
        layers.set(key, value, "")
    return layers.values


def _with_field(key: str, old: Any, fields: list[str], value: Any) -> Any:
    if not fields:
        return value
    if old is None or isinstance(old, bool):
        old = {}
    elif key in SHORT_FORMS and not (isinstance(old, Mapping) or looks_like_dict(str(old))):
        old = {SHORT_FORMS[key]: old}
    mapping, first = to_mapping(old), fields[0]
    return {**mapping, first: _with_field(first, mapping.get(first), fields[1:], value)}


def preset_file(algo: str, preset: str | None = None) -> Path:
    """A wheel has the presets inside the package, and a checkout has them beside it."""
    package = Path(__file__).parents[1]
    folder = package / "hyperparams"
    name = algo if preset in (None, *ALGORITHMS[algo].presets[:1]) else f"{algo}_{preset}"
    return (folder if folder.is_dir() else package.parent / "hyperparams") / f"{name}.yml"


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
        name
        for name in entries
        if name.lower() in spellings or (env_id in DMC_TASKS and find_dmc_id(name) == env_id)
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


def parse_overrides(words: list[str]) -> dict[str, Any]:
    """`key:value` words from the command line. A value is written as in Python or as in YAML."""
    overrides: dict[str, Any] = {}
    for word in words:
        key, _, text = (part.strip() for part in word.partition(":"))
        if not (key and text):
            raise ConfigError(
                f"'{word}' is not KEY:VALUE. Write it with no space, as in gamma:0.98."
            )
        value = _parse_value(key, text)
        if overrides.setdefault(key, value) != value:
            raise ConfigError(f"'{key}' is given twice with different values. Keep one.")
    return overrides


def _parse_value(key: str, text: str) -> Any:
    if text.startswith("#"):  # A colour, which YAML would take for a comment.
        return text
    if has_dotted_thousands(text):
        return parse_yaml(text, source=key)
    try:
        value = parse_expression(text)
    except ConfigError as error:
        if "(" in text or (looks_like_dict(text) and "=" in text):
            raise ConfigError(f"{key}: {error}") from None
        return parse_yaml(text, source=key)
    # Python reads `0,1` and `20,000` as tuples. As text they get a message about commas.
    return text if isinstance(value, list) and text[0] not in "[(" else value
