"""Paths as people type them."""

import os
from contextlib import suppress
from pathlib import Path

from sb3_mujoco.errors import ConfigError

_MAX_NAME_BYTES = 255

_PACKAGE = Path(__file__).parents[1]
#: A wheel has the presets inside the package, and a checkout has them beside it.
PRESETS = (_PACKAGE if (_PACKAGE / "hyperparams").is_dir() else _PACKAGE.parent) / "hyperparams"


def to_path(value: object) -> Path:
    """With `~` expanded. It need not exist, but one that the system cannot look up is refused."""
    if not isinstance(value, str | os.PathLike):
        raise ConfigError(f"expected a path, got {value!r}.")
    try:
        path = Path(value).expanduser()
    except RuntimeError:
        raise ConfigError(f"'{value}' names no user's home. Did you mean './{value}'?") from None
    if any(len(os.fsencode(name)) > _MAX_NAME_BYTES for name in path.parts):
        raise ConfigError(f"a name in '{path}' is over {_MAX_NAME_BYTES} bytes long. Shorten it.")
    try:
        with suppress(FileNotFoundError, NotADirectoryError):
            path.stat()
    except (OSError, ValueError) as error:
        raise ConfigError(f"cannot use '{path}': {getattr(error, 'strerror', error)}.") from None
    return path
