"""A piece of work for another process, and how it ended."""

import logging
import os
import sys
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, Literal, TypeVar

from sb3_mujoco.config.passwords import shareable_argv
from sb3_mujoco.config.schema import Config
from sb3_mujoco.errors import DivergedError, Error, InputError, Interrupted
from sb3_mujoco.machine import CORES_VARIABLE, MEMORY_VARIABLE, release_unused_memory
from sb3_mujoco.runs.lock import is_locked
from sb3_mujoco.streams import printed_messages
from sb3_mujoco.training.matching import RunFinder

_SECONDS_FOR_A_LOST_WRITER = 60

#: `refused` is bad input, `stopped` a signal, and `lost` a process or node that went away.
Ending = Literal["done", "diverged", "refused", "failed", "stopped", "lost"]
Result = TypeVar("Result", covariant=True)


@dataclass(frozen=True)
class Job(Generic[Result]):
    """`work` continues where an earlier try of it stopped. It trains `config`, or a variant."""

    name: str
    config: Config
    work: Callable[[], Result]
    #: The command that the user typed, which a run records in place of its worker's.
    argv: list[str] = field(default_factory=shareable_argv)


@dataclass(frozen=True)
class Outcome(Generic[Result]):
    ending: Ending
    #: What the job's work returned. None unless the ending is `done`.
    result: Result | None = None
    message: str = ""


def perform(job: Job[Result], cores: int, memory: float, *, is_retry: bool) -> Outcome[Result]:
    """Runs in the worker. Whatever goes wrong comes back as an outcome."""
    os.environ.update({CORES_VARIABLE: str(cores), MEMORY_VARIABLE: f"{memory:.0f}"})
    sys.argv = job.argv
    try:
        if is_retry:
            _wait_for_lost_writer(job.config)
        with printed_messages(logging.WARNING):
            return Outcome("done", job.work())
    except Interrupted:
        return Outcome("stopped")
    except DivergedError as error:
        return Outcome("diverged", message=str(error))
    except Error as error:
        return Outcome("refused" if isinstance(error, InputError) else "failed", message=str(error))
    except Exception:
        return Outcome("failed", message=traceback.format_exc())
    finally:
        release_unused_memory()  # The worker's next job needs the room of this one's replay buffer.


def _wait_for_lost_writer(config: Config) -> None:
    """A worker may outlive its node for a moment, and hold the run's lock."""
    deadline = time.monotonic() + _SECONDS_FOR_A_LOST_WRITER
    run = RunFinder().find(config)
    while run and is_locked(run.path) and time.monotonic() < deadline:
        time.sleep(0.2)
