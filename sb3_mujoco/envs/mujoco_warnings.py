"""MuJoCo's own warnings, which it would print and also write to MUJOCO_LOG.TXT."""

import ctypes
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import mujoco
from mujoco.batch import SimulationError

from sb3_mujoco.errors import ConfigError

logger = logging.getLogger(__name__)


def log_mujoco_warnings() -> None:
    """Send them to our log, unless the program has a handler of its own."""
    dm_control = sys.modules.get("dm_control.mujoco.wrapper.core")
    if mujoco.get_mju_user_warning() in (None, getattr(dm_control, "_warning_callback", None)):
        mujoco.set_mju_user_warning(_log)


@contextmanager
def muted_mujoco_warnings() -> Iterator[None]:
    log_mujoco_warnings()
    before, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = before


@contextmanager
def refusals_of_a_model() -> Iterator[None]:
    try:
        yield
    except (mujoco.FatalError, SimulationError) as error:
        raise ConfigError(f"MuJoCo refuses the model, as drawn or written: {error}") from None


@ctypes.CFUNCTYPE(None, ctypes.c_char_p)
def _log(message: bytes) -> None:
    if b"settotalmass" not in message:  # It is in the cheetahs' own XML, which users cannot change.
        logger.warning("MuJoCo: %s", message.decode(errors="replace"))
