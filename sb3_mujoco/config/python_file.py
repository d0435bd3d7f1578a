"""RL Zoo's Python configs. One is run only when the user names it, and never for a stored run."""

import importlib.util
import sys
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType

from sb3_mujoco.config.imports import Importer, module_name_of, running_user_code
from sb3_mujoco.config.yaml_file import LinedDict
from sb3_mujoco.errors import ConfigError

_DATA_SUFFIXES = (".yml", ".yaml", ".json", ".txt")


def is_python_config(path: Path) -> bool:
    """A .py file, or a dotted name that is no file."""
    is_name = all(part.isidentifier() for part in str(path).split("."))
    return path.suffix == ".py" or (
        is_name and path.suffix.lower() not in _DATA_SUFFIXES and not path.is_file()
    )


def read_python_config(path: Path) -> LinedDict:
    """The dict `hyperparams`, in the form that a YAML file is read into."""
    module = _run(path) if path.suffix == ".py" else Importer().import_module(str(path))
    entries = getattr(module, "hyperparams", None)
    if not isinstance(entries, Mapping):
        raise ConfigError(f"{path} needs a dict named `hyperparams`, with an entry for each env.")
    return _lined({name: _lined(e) if isinstance(e, Mapping) else e for name, e in entries.items()})


def _run(path: Path) -> ModuleType:
    """Anew each time, as a YAML file would be read."""
    try:
        source = path.read_bytes()
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None
    module = ModuleType(module_name_of(path.absolute()))
    module.__file__ = str(path.absolute())
    module.__spec__ = importlib.util.spec_from_file_location(module.__name__, module.__file__)
    sys.modules[module.__name__] = module
    with running_user_code(str(path)):
        exec(compile(source, str(path), "exec"), vars(module))
    return module


def _lined(mapping: Mapping[object, object]) -> LinedDict:
    lined = LinedDict()
    lined.update({str(key): value for key, value in mapping.items()})
    return lined
