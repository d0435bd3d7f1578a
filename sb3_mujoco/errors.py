"""Errors whose message is meant for the user. The command line prints them without a traceback."""

import difflib
from collections.abc import Iterable
from pathlib import Path

__all__ = [
    "ConfigError",
    "DivergedError",
    "Error",
    "ExportError",
    "InputError",
    "Interrupted",
    "RenderError",
    "RunError",
    "SnapshotError",
    "StorageError",
    "UntrustedError",
    "WorkerError",
]


class Error(Exception):
    """The base of this package's errors."""

    exit_status = 1


class InputError(Error, ValueError):
    """Something that was asked for cannot be done as given."""

    exit_status = 2


class ConfigError(InputError):
    """A hyperparameter, its file, an algorithm's name or an env id is wrong."""


class RunError(InputError):
    """A run or a checkpoint is missing, damaged or in use."""


class UntrustedError(RunError):
    """A stored run names code that may be imported only with the user's consent."""


class RenderError(InputError):
    """Images were asked for, and this machine or env cannot draw them."""


class SnapshotError(InputError):
    """An env or wrapper has state that cannot be saved or put back."""


class DivergedError(Error):
    """An action, a loss or a weight stopped being finite."""


class WorkerError(Error):
    """An env's worker process raised or died."""


class ExportError(Error):
    """An agent could not be written in a format, or acts differently in it."""


class StorageError(Error):
    """A file could not be written."""


class Interrupted(KeyboardInterrupt):
    """A signal stopped a run, after it was saved in the folder `path`."""

    def __init__(self, signal_number: int, path: Path) -> None:
        super().__init__(signal_number, path)
        self.exit_status = 128 + signal_number
        self.path = path


def suggestion(name: str, known: Iterable[str]) -> str:
    """' Did you mean ...?' with the closest of `known`, or '' if none is close."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    closest = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
    return f" Did you mean '{by_lower_case[closest[0]]}'?" if closest else ""
