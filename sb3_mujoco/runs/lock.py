"""One writer per run. A lock ends with its process, however that ends."""

import errno
import logging
from contextlib import ExitStack
from pathlib import Path

from filelock import FileLock, Timeout

from sb3_mujoco.errors import RunError
from sb3_mujoco.runs.files import writing

logger = logging.getLogger(__name__)

_NAME = ".lock"
_PATIENCE_SECONDS = 1.0  # `is_locked` holds the lock for an instant


def hold(file: Path, seconds: float = -1) -> ExitStack:
    """Wait for the lock in `file`, for ever unless `seconds` is given. Closing releases it."""
    lock, held = FileLock(file, thread_local=False), ExitStack()
    with writing(file):
        try:
            held.enter_context(lock.acquire(seconds))
        except Timeout:
            raise RunError(
                f"{file.parent} is in use: another process is training it. Stop that one first. "
                f"If there is none, delete {file}."
            ) from None
        except OSError as error:
            if error.errno not in (errno.ENOLCK, errno.ENOTSUP):
                raise
            logger.warning("%s cannot be locked, so use it from one process only.", file.parent)
    return held


def acquire_lock(folder: Path) -> ExitStack:
    """Lock `folder` until the result is closed, or refuse."""
    return hold(folder / _NAME, _PATIENCE_SECONDS)


def is_locked(folder: Path) -> bool:
    if not (file := folder / _NAME).exists():
        return False
    try:
        with FileLock(file).acquire(timeout=0.05, poll_interval=0.01):
            return False
    except OSError as error:  # Who may not write the lock cannot test it either.
        return isinstance(error, Timeout | PermissionError)
