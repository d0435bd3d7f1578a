"""How overrides, such as those of `-params`, are laid on hyperparameters."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from sb3_mujoco.config.env_options import SHORT_FORMS
from sb3_mujoco.config.expressions import looks_like_dict, parse_expression
from sb3_mujoco.config.numbers import has_dotted_thousands
from sb3_mujoco.config.values import to_mapping
from sb3_mujoco.config.yaml_file import parse_yaml
from sb3_mujoco.errors import ConfigError


@dataclass
class Layers:
    """Hyperparameters before validation, and where each was last set."""

    values: dict[str, object] = field(default_factory=dict)
    origins: dict[str, str] = field(default_factory=dict)

    def set(self, dotted_key: str, value: object, origin: str) -> None:
        """Replace a whole value (`key`) or one field of it (`key.field`)."""
        key, *fields = dotted_key.split(".")
        try:
            self.values[key] = _with_field(key, self.values.get(key), fields, value)
        except ConfigError as error:
            raise ConfigError(f"Cannot set {dotted_key}: {error}") from None
        self.origins[key] = origin

    def __or__(self, later: "Layers") -> "Layers":
        return Layers(self.values | later.values, self.origins | later.origins)


def nest(pairs: Iterable[tuple[str, object]]) -> dict[str, object]:
    """Dotted keys and their values, as nested mappings. A later pair is laid on the earlier."""
    layers = Layers()
    for key, value in pairs:
        layers.set(key, value, "")
    return layers.values


def _with_field(key: str, old: object, fields: list[str], value: object) -> object:
    if not fields:
        return value
    if old is None or isinstance(old, bool):
        old = {}
    elif key in SHORT_FORMS and not (isinstance(old, Mapping) or looks_like_dict(str(old))):
        old = {SHORT_FORMS[key]: old}
    mapping, first = to_mapping(old), fields[0]
    return {**mapping, first: _with_field(first, mapping.get(first), fields[1:], value)}


def parse_overrides(words: list[str]) -> dict[str, object]:
    """`key:value` words from the command line. A value is written as in Python or as in YAML."""
    overrides: dict[str, object] = {}
    for word in words:
        key, _, text = (part.strip() for part in word.partition(":"))
        if not (key and text):
            raise ConfigError(
                f"'{word}' is not KEY:VALUE. Write it with no space, as in gamma:0.98."
            )
        value = _parse_value(key, text)
        if overrides.setdefault(key, value) is not value and overrides[key] != value:
            raise ConfigError(f"'{key}' is given twice with different values. Keep one.")
    return overrides


def _parse_value(key: str, text: str) -> object:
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
