"""Reading YAML as plain data: strictly, with line numbers, however the file was saved."""

import functools
import re
from pathlib import Path
from typing import Any

import yaml

from sb3_mujoco.config.numbers import has_dotted_thousands
from sb3_mujoco.config.values import DottedThousands, Scalar
from sb3_mujoco.errors import ConfigError

MAX_BYTES = 1_000_000
_MAX_VALUES = 200_000  # after aliases are expanded
_TAG = "tag:yaml.org,2002:"
_INTEGER = re.compile(r"[-+]?\d[\d_]*$")
_FLOAT = re.compile(r"[-+]?(\d[\d_]*\.?[\d_]*|\.\d[\d_]*)([eE][-+]?\d+)?$")
# What word processors, chat programs and web pages put in place of typed characters.
_LOOKALIKES = str.maketrans(
    {"\u00a0": " ", "\u202f": " ", "\u200b": "", "\ufeff": "", "\u2212": "-"}
)


class LinedDict(dict[str, Any]):
    """A mapping that knows the line of each key."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: dict[str, int] = {}

    def where(self, path: Path, key: str) -> str:
        return f"{path}, line {self.lines[key]}" if key in self.lines else str(path)


class _Dumper(yaml.SafeDumper):
    """Quotes text such as `1e3`, which this module reads as a number and PyYAML does not."""

    def ignore_aliases(self, data: object) -> bool:
        return True


_Dumper.add_implicit_resolver(f"{_TAG}float", _FLOAT, list("-+.0123456789"))


def dump_yaml(data: object) -> str:
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)


def read_yaml(path: Path) -> object:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None
    if len(raw) > MAX_BYTES:
        raise ConfigError(f"{path} is over 1 MB, too large for a config. Is it the right file?")
    try:
        text = yaml.reader.Reader(raw.rstrip(b"\x1a")).buffer.removesuffix("\0")
    except yaml.reader.ReaderError as error:
        line = raw[: error.position].count(b"\n") + 1
        raise ConfigError(f"{path}, line {line}: not UTF-8 text. Save the file as UTF-8.") from None
    return parse_yaml(text, str(path))


def parse_yaml(text: str, source: str) -> object:
    """The data in `text`. `source` names it in messages."""
    lines = text.translate(_LOOKALIKES).splitlines()
    # PyYAML takes no tabs at all. Only in indentation is their meaning unclear.
    lines = [re.sub(r"(?<=\S) *\t[ \t]*|^[ \t]+(?=#|$)", " ", line) for line in lines]
    try:
        root = _compose("\n".join(lines))
        return None if root is None else _Reader(source).read(root, key="")
    except yaml.MarkedYAMLError as error:
        number = error.problem_mark.line + 1 if error.problem_mark else 1
        if re.match(r" *\t", "".join(lines[number - 1 : number])):
            problem = "a tab is used to indent. Use spaces."
        else:
            what = ", ".join(filter(None, (error.context, error.problem)))
            problem = f"not valid YAML ({what}). Check the indentation, brackets and quotes."
        raise ConfigError(f"{source}, line {number}: {problem}") from None
    except yaml.YAMLError as error:
        raise ConfigError(f"{source} is not YAML text: {str(error).splitlines()[0]}.") from None
    except RecursionError:
        raise ConfigError(f"{source} nests too deeply, or an alias contains itself.") from None


@functools.lru_cache(maxsize=32)
def _compose(text: str) -> yaml.Node | None:
    """A sweep or a study reads the same presets for each of its runs, and parsing is slow."""
    return yaml.compose(text, Loader=yaml.SafeLoader)


class _Reader:
    """Builds plain data from YAML nodes. No tag can make it construct an object."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._values_left = _MAX_VALUES

    def read(self, node: yaml.Node, key: str) -> object:
        self._values_left -= 1
        if self._values_left < 0:
            raise ConfigError(
                f"{self._source} expands to over {_MAX_VALUES:,} values. Check its aliases (*name)."
            )
        kind = node.tag.removeprefix(_TAG)
        if isinstance(node, yaml.MappingNode) and kind == "map":
            return self._mapping(node)
        if isinstance(node, yaml.SequenceNode) and kind == "seq":
            return [self.read(item, key) for item in node.value]
        if isinstance(node, yaml.ScalarNode) and kind in _SCALAR_KINDS:
            try:
                return _scalar(node, kind)
            except (ValueError, KeyError):
                raise self._error(node, f"{key}: {node.value[:80]!r} is no valid {kind}.") from None
        raise self._error(
            node,
            f"{key}: the tag '{kind}' is not allowed, since configs are plain data. Remove it.",
        )

    def _mapping(self, node: yaml.MappingNode) -> LinedDict:
        own, merged = LinedDict(), LinedDict()
        for key_node, value_node in node.value:
            if not isinstance(key_node, yaml.ScalarNode):
                raise self._error(key_node, "a key must be a name.")
            key, line = key_node.value, key_node.start_mark.line + 1
            value = self.read(value_node, key)
            if key_node.tag == f"{_TAG}merge":
                for parent in reversed(value if isinstance(value, list) else [value]):
                    if not isinstance(parent, LinedDict):
                        raise self._error(key_node, "`<<` needs a mapping to merge.")
                    merged.update(parent)
                    merged.lines.update(parent.lines)
            elif key not in own:
                own[key], own.lines[key] = value, line
            elif own[key] != value:
                raise ConfigError(
                    f"{self._source}: '{key}' is on line {own.lines[key]} and on line {line}, "
                    "with different values. Keep one."
                )
        merged.update(own)
        merged.lines.update(own.lines)
        return merged

    def _error(self, node: yaml.Node, message: str) -> ConfigError:
        return ConfigError(f"{self._source}, line {node.start_mark.line + 1}: {message}")


_SCALAR_KINDS = ("str", "int", "float", "bool", "null", "timestamp")


def _scalar(node: yaml.ScalarNode, kind: str) -> Scalar:
    """Numbers are read as people mean them: `1e-3` is one, `010` is ten, and `1:30` is none."""
    text = node.value
    if kind == "null":
        return None
    if kind == "bool":
        return yaml.SafeLoader.bool_values[text.lower()]
    if kind == "str" and node.style:  # quoted
        return text
    if _INTEGER.match(text) and kind != "float":
        return int(text.replace("_", ""))
    if has_dotted_thousands(text):
        return DottedThousands(text)
    if _FLOAT.match(text):
        return float(text.replace("_", ""))
    if kind == "float" and ":" not in text:
        return float(text.replace(".", ""))  # .inf, -.inf and .nan
    return text
