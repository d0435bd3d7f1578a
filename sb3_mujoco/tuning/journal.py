"""Optuna's journal file, with locks that end with their process, and proof against damage."""

import json
import logging
from collections.abc import Generator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from optuna.storages.journal import JournalFileBackend
from optuna.storages.journal._file import BaseJournalFileLock
from optuna.storages.journal._storage import JournalOperation
from optuna.trial import TrialState

from sb3_mujoco.errors import InputError, RunError
from sb3_mujoco.runs.files import writing
from sb3_mujoco.runs.lock import hold

logger = logging.getLogger(__name__)

_Log = dict[str, Any]
_START = b'{"op_code"'


class _Lock(BaseJournalFileLock):
    """Also drops the half line that a full disk can leave, which the next would make unreadable."""

    def __init__(self, journal: Path) -> None:
        self._journal, self._held = journal, ExitStack()

    def acquire(self) -> bool:
        with hold(self._journal.with_name(f".{self._journal.name}.lock")) as held:
            with self._journal.open("r+b") as journal:
                journal.seek(max(0, self._journal.stat().st_size - 1))
                if journal.read() not in (b"", b"\n"):
                    journal.truncate(self._journal.read_bytes().rfind(b"\n") + 1)
            self._held = held.pop_all()
        return True

    def release(self) -> None:
        self._held.close()


class Journal(JournalFileBackend):
    """It reads past damaged lines, and leaves them in the file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._damaged: list[int] = []
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            super().__init__(str(path), _Lock(path))
            with path.open("rb") as file:
                start = file.read(len(_START))
        if not _START.startswith(start):
            raise InputError(
                f"{path} is not an Optuna journal. For SQLite, write sqlite:///{path}."
            )

    def read_logs(self, log_number_from: int) -> Generator[_Log, None, None]:
        if not self._damaged:
            try:
                logs = list(super().read_logs(log_number_from))
            except ValueError:
                logs = [{}]
            if all(map(_is_log, logs)):
                yield from logs
                return
        yield from self._mended()[log_number_from:]

    def append_logs(self, logs: list[_Log]) -> None:
        with writing(self._path):
            super().append_logs(logs)

    def _mended(self) -> list[_Log]:
        """Trials are numbered by their order, so a lost creation needs a stand-in in its place."""
        *lines, _ = self._path.read_bytes().split(b"\n")
        logs: list[_Log] = []
        damaged, n_trials = [], 0
        gaps: dict[int, int] = {}  # the place in `logs` of the damage after so many trials
        for number, log in enumerate(map(_parsed, lines), 1):
            if log is None:
                damaged.append(number)
                gaps.setdefault(n_trials, len(logs))
                continue
            n_trials += log["op_code"] == JournalOperation.CREATE_TRIAL
            while log.get("trial_id", -1) >= n_trials:
                logs.insert(self._place_of_lost_trial(gaps, logs, damaged), _lost_trial(logs))
                n_trials += 1
            logs.append(log)
        if damaged != self._damaged:
            self._damaged = damaged
            logger.warning("%s is damaged in line %s, which is skipped.", self._path, _all(damaged))
        return logs

    def _place_of_lost_trial(
        self, gaps: dict[int, int], logs: list[_Log], damaged: list[int]
    ) -> int:
        """The one gap that can hold it: none before a trial that is known to have its number.

        A trial that ended before the next was created cannot be mistaken for it.
        """
        n_sure = n_trials = n_ended = 0
        for log in logs:
            n_trials += log["op_code"] == JournalOperation.CREATE_TRIAL
            n_ended += "trial_id" in log and "state" in log
            n_sure = n_trials if n_ended >= n_trials else n_sure
        places = [place for count, place in gaps.items() if count >= n_sure] or [*gaps.values()][
            -1:
        ]
        if len(places) != 1:
            raise RunError(
                f"{self._path} is damaged in line {_all(damaged)}, so that its scores cannot be "
                "matched to their trials. Restore it from a copy. trials.csv has the results too."
            )
        return places[0]


def _parsed(line: bytes) -> _Log | None:
    try:
        log = json.loads(line)
    except ValueError:
        return None
    return log if _is_log(log) else None


def _is_log(log: object) -> bool:
    return isinstance(log, dict) and log.keys() >= {"op_code", "worker_id"}


def _lost_trial(logs: list[_Log]) -> _Log:
    """It has failed from the start, so Optuna ignores what later lines say about it."""
    study_ids = [log["study_id"] for log in logs if "study_id" in log]
    return {
        "op_code": JournalOperation.CREATE_TRIAL,
        "worker_id": "",
        "study_id": study_ids[-1] if study_ids else 0,
        "datetime_start": None,
        "state": TrialState.FAIL,
        "user_attrs": {"is_preset": False, "ending": "lost"},
    }


def _all(numbers: list[int]) -> str:
    return ", ".join(map(str, numbers))
