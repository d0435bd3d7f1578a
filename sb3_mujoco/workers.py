"""Worker processes whose failures reach the parent, and which never outlive it.

They are plain subprocesses. Unlike those of `multiprocessing`, they do not import the user's script
again, so it needs no `if __name__ == "__main__"`.
"""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import traceback
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any, NoReturn, TypeVar

import cloudpickle

from sb3_mujoco.errors import Error, WorkerError
from sb3_mujoco.processes import (
    STOP_SIGNALS,
    collect_garbage_less_often,
    despite_ctrl_c,
    kill_tree,
    pipe_to_parent,
    start_with_pipe,
    take_signals,
    wait_for_the_end_of,
)
from sb3_mujoco.streams import forgiving_streams

_Result = TypeVar("_Result")
_EXIT_SECONDS = 5
# Each worker has one core. LP_NUM_THREADS is for Mesa, which then draws in the calling thread.
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "LP_NUM_THREADS": "0"}
_PROGRAM = "import sys, sb3_mujoco.workers as w; w.serve(*map(int, sys.argv[1:]))"


@dataclass
class _Failure:
    traceback: str
    error: Error | None  # one whose own message is all that the user needs


def serve(parent: int, *ignored_signals: int) -> None:
    """The worker's side: run the function that the parent sends. It ends when the pipe does."""
    take_signals(ignored_signals)
    collect_garbage_less_often()
    threading.Thread(target=_exit_with_parent, args=[parent], daemon=True).start()
    with pipe_to_parent() as pipe, forgiving_streams():
        try:
            cloudpickle.loads(pipe.recv_bytes())(pipe)
        except Exception as error:
            with contextlib.suppress(OSError):  # The error may be that the parent has gone.
                pipe.send(
                    _Failure(traceback.format_exc(), error if isinstance(error, Error) else None)
                )


def _exit_with_parent(parent: int) -> None:
    """An env that hangs in a step would never see the pipe close."""
    wait_for_the_end_of(parent)
    os._exit(1)


class Worker:
    """The parent's end of one worker. A failure stops all of `group` and raises."""

    def __init__(self, name: str, group: Sequence["Worker"] | None = None) -> None:
        self.name = name
        self.is_started = False
        self._group = [self] if group is None else group
        # Ctrl-C and a scheduler's SIGTERM reach every process. The parent decides when it stops.
        ignored = {signal.SIGINT, *(n for n in STOP_SIGNALS if callable(signal.getsignal(n)))}
        paths = os.pathsep.join(path or os.getcwd() for path in sys.path)
        arguments = (str(int(number)) for number in (os.getpid(), *ignored))
        self.process, self.pipe = start_with_pipe(
            [sys.executable, "-P", "-c", _PROGRAM, *arguments],
            env={**os.environ, "PYTHONPATH": paths, **_ONE_THREAD},
        )
        self.kill = weakref.finalize(self, _kill, self.process, self.pipe)

    def start(self, function: Callable[[Connection], None]) -> None:
        self.is_started = True
        self.talk(self.pipe.send_bytes, cloudpickle.dumps(function))

    def send(self, message: object) -> None:
        self.talk(self.pipe.send, message)

    def recv(self) -> Any:
        message = self.talk(despite_ctrl_c, self.pipe.recv)
        if isinstance(message, _Failure):
            self._fail(message)
        return message

    def talk(self, method: Callable[..., _Result], *arguments: object) -> _Result:
        """`method(*arguments)`, which uses the pipe."""
        if self.pipe.closed:
            raise WorkerError(f"{self.name} has been stopped.")
        try:
            return method(*arguments)
        except (EOFError, OSError):
            self._fail(self._last_words())

    def _last_words(self) -> _Failure | None:
        with contextlib.suppress(EOFError, OSError):
            while not isinstance(message := self.pipe.recv(), _Failure):
                pass
            return message
        return None

    def _fail(self, failure: _Failure | None) -> NoReturn:
        if failure is None:
            self.wait()
        status = self.process.returncode
        for worker in self._group:
            worker.kill()
        if failure is not None:
            raise failure.error or WorkerError(f"{self.name} raised:\n{failure.traceback}")
        how = f"was killed by {signal.Signals(-status).name}" if status and status < 0 else "exited"
        raise WorkerError(
            f"{self.name} (pid {self.process.pid}) {how}, with exit status {status}. "
            "If nobody stopped it, check for a lack of memory."
        ) from None

    def wait(self) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(_EXIT_SECONDS)


def start_workers(functions: Sequence[Callable[[Connection], None]]) -> list[Worker]:
    """One worker for each function, which gets the worker's end of the pipe."""
    workers: list[Worker] = []
    workers.extend(Worker(f"Env worker {index}", workers) for index in range(len(functions)))
    for worker, function in zip(workers, functions, strict=True):
        worker.start(function)
    return workers


def stop_workers(workers: Sequence[Worker], farewell: object) -> None:
    """Send `farewell`, give the workers a moment to close their envs, and then end them."""
    with contextlib.suppress(Error):
        for worker in workers:
            worker.send(farewell)
    for worker in workers:
        worker.wait()
        worker.kill()


def _kill(process: subprocess.Popen[bytes], pipe: Connection) -> None:
    kill_tree(process)
    pipe.close()
