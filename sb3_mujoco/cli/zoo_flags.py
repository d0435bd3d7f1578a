"""RL Zoo's flags that have nothing to do here. Each is accepted, and one line says why."""

import argparse
import logging
from typing import NamedTuple

logger = logging.getLogger(__name__)


class _Unused(NamedTuple):
    flag: str
    reason: str
    #: None for a flag that takes no value.
    metavar: str | None = None


_UNUSED = {
    "train": (
        _Unused("--save-replay-buffer", "the buffer is always saved, for --resume"),
        _Unused("--truncate-last-trajectory", "--resume goes on with the episode", "BOOL"),
    ),
    "enjoy": (
        _Unused("--norm-reward", "returns are always raw"),
        _Unused("--custom-objects", "a model's schedules are never unpickled"),
    ),
}


def add_unused_flags(parser: argparse.ArgumentParser, command: str) -> None:
    group = parser.add_argument_group("accepted from RL Zoo, and not needed")
    for flag, reason, metavar in _UNUSED[command]:
        if metavar is None:
            group.add_argument(flag, help=f"no effect: {reason}", action="store_true", default=None)
        else:
            group.add_argument(flag, help=f"no effect: {reason}", metavar=metavar)


def note_unused_flags(arguments: argparse.Namespace, command: str) -> None:
    for flag, reason, _ in _UNUSED[command]:
        if getattr(arguments, flag[2:].replace("-", "_")) is not None:
            logger.warning("%s has no effect: %s.", flag, reason)
