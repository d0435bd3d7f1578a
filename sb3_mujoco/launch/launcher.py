"""Keeping some number of jobs running, wherever they run."""

import logging
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar

from sb3_mujoco.launch.jobs import Job, Outcome, Result

logger = logging.getLogger(__name__)

_TRIES = 3
_SECONDS_PER_TICK = 0.5

#: What a launcher knows a running job by.
Handle = TypeVar("Handle")


class Launcher(ABC, Generic[Handle]):
    """Runs up to `n_jobs` at once. A job that is lost is tried again, from its checkpoint."""

    def __init__(self, n_jobs: int) -> None:
        self.n_jobs = n_jobs
        self._running: dict[Handle, tuple[Job[Any], int]] = {}  # each with its try
        #: When each running job began, by name.
        self.started: dict[str, float] = {}

    def run(
        self,
        jobs: Iterator[Job[Result]],
        keep_going: Callable[[], bool],
        patience: float = math.inf,
    ) -> Iterator[tuple[Job[Result], Outcome[Result]]]:
        """Yields jobs as they end. The next is taken only after that, and only into a free slot.

        `keep_going` is called twice a second. Once it is False, the running jobs are asked to stop,
        and after `patience` seconds they are killed.
        """
        stop_time = None
        while True:
            if not keep_going() and stop_time is None:
                stop_time = time.monotonic()
            if is_stopping := stop_time is not None:
                for handle in self._running:  # again and again: a job that is starting may miss it
                    self._stop(handle, force=time.monotonic() - (stop_time or 0) > patience)
            has_room = not is_stopping and len(self._running) < self.n_jobs
            if has_room and (job := next(jobs, None)):
                self.started[job.name] = time.monotonic()
                self._running[self._start(job, is_retry=False)] = (job, 1)
                continue
            if not self._running:
                return
            for handle, outcome in self._wait(list(self._running), _SECONDS_PER_TICK):
                job, tries = self._running.pop(handle)
                if outcome.ending == "lost" and tries < _TRIES and not is_stopping:
                    logger.warning(
                        "%s was lost, and goes on from its checkpoint. %s",
                        job.name,
                        outcome.message,
                    )
                    self._running[self._start(job, is_retry=True)] = (job, tries + 1)
                else:
                    del self.started[job.name]
                    yield (
                        job,
                        Outcome("stopped") if outcome.ending == "lost" and is_stopping else outcome,
                    )

    @abstractmethod
    def _start(self, job: Job[object], *, is_retry: bool) -> Handle:
        """Returns a handle for the other methods."""

    @abstractmethod
    def _wait(self, handles: list[Handle], seconds: float) -> list[tuple[Handle, Outcome[Any]]]:
        """The jobs that have ended, as soon as there is one or the time is up."""

    @abstractmethod
    def _stop(self, handle: Handle, *, force: bool) -> None: ...

    @abstractmethod
    def close(self) -> None: ...
