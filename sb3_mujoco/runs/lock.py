"""One writer per run. The system drops the lock when its process ends, however it ends."""

import fcntl
import logging
import time
from pathlib import Path
from typing import BinaryIO

from sb3_mujoco.errors import RunError
from sb3_mujoco.runs.files import writing

logger = logging.getLogger(__name__)

_NAME = ".lock"
_PATIENCE_SECONDS = 1.0  # `is_locked` holds the lock for an instant


def acquire_lock(folder: Path) -> BinaryIO:
    """Lock `folder` until the returned file is closed."""
    with writing(folder):
        file = (folder / _NAME).open("ab")
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() < deadline:
                time.sleep(0.05)
                continue
            file.close()
            raise RunError(
                f"{folder} is in use: another process is training it. Stop that one first."
            ) from None
        except OSError:
            logger.warning("This file system has no locks: never train one run twice at once.")
        return file


def is_locked(folder: Path) -> bool:
    try:
        with (folder / _NAME).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
