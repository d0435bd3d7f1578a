"""RL Zoo's flags that have nothing to do here. Each is accepted, and one line says why."""

import argparse
import logging
from typing import Any

from sb3_mujoco.cli.parsing import SWITCH

logger = logging.getLogger(__name__)

_UNUSED: dict[str, dict[str, tuple[str, dict[str, Any]]]] = {
    "train": {
        "--save-replay-buffer": ("the buffer is always saved, for --resume", SWITCH),
        "--truncate-last-trajectory": ("--resume goes on with the episode", {"metavar": "BOOL"}),
    },
    "enjoy": {
        "--norm-reward": ("returns are always raw", SWITCH),
        "--custom-objects": ("a model's schedules are never unpickled", SWITCH),
    },
}


def add_unused_flags(parser: argparse.ArgumentParser, command: str) -> None:
    group = parser.add_argument_group("accepted from RL Zoo, and not needed")
    for flag, (reason, keywords) in _UNUSED[command].items():
        group.add_argument(flag, help=reason, **keywords)


def note_unused_flags(arguments: argparse.Namespace, command: str) -> None:
    for flag, (reason, _) in _UNUSED[command].items():
        if getattr(arguments, flag[2:].replace("-", "_")) is not None:
            logger.warning("%s has no effect: %s.", flag, reason)
