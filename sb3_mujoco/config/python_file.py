"""RL Zoo's Python configs. One is run only when the user names it, and never for a stored run."""

import importlib.util
import sys
import traceback
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType

from sb3_mujoco.config.imports import Importer
from sb3_mujoco.config.yaml_file import LinedDict
from sb3_mujoco.errors import ConfigError, Error

_DATA_SUFFIXES = (".yml", ".yaml", ".json", ".txt")


def is_python_config(path: Path) -> bool:
    """A .py file, or a dotted name that is no file."""
    is_name = all(part.isidentifier() for part in str(path).split("."))
    return path.suffix == ".py" or (
        is_name and path.suffix.lower() not in _DATA_SUFFIXES and not path.is_file()
    )


def read_python_config(path: Path) -> LinedDict:
    """The dict `hyperparams`, in the form that a YAML file is read into."""
    try:
        module = _run(path) if path.suffix == ".py" else Importer().import_module(str(path))
    except Error:
        raise
    except Exception as error:
        lines = [
            f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)
        ]
        where = f", line {lines[-1]}" if lines else ""
        raise ConfigError(f"{path}{where}: {type(error).__name__}: {error}") from error
    entries = getattr(module, "hyperparams", None)
    if not isinstance(entries, Mapping):
        raise ConfigError(f"{path} needs a dict named `hyperparams`, with an entry for each env.")
    return _lined({name: _lined(e) if isinstance(e, Mapping) else e for name, e in entries.items()})


def _run(path: Path) -> ModuleType:
    """Under its file's name where that is free, so that a run can name the classes in it."""
    try:
        source = path.read_bytes()
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None
    if (folder := str(path.absolute().parent)) not in sys.path:
        sys.path.append(folder)
    importlib.invalidate_caches()
    module = ModuleType(path.stem)
    module.__file__ = str(path.absolute())
    spec = importlib.util.find_spec(path.stem) if path.stem.isidentifier() else None
    if spec is not None and spec.origin == module.__file__:
        module.__spec__, sys.modules[path.stem] = spec, module
    exec(compile(source, str(path), "exec"), vars(module))
    return module


def _lined(mapping: Mapping[object, object]) -> LinedDict:
    lined = LinedDict()
    lined.update({str(key): value for key, value in mapping.items()})
    return lined
