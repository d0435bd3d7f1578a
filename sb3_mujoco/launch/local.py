"""Jobs in worker processes of this machine. A worker takes one job after another."""

import _thread
import contextlib
import gc
import importlib
import signal
import threading
from functools import partial
from multiprocessing.connection import Connection, wait
from queue import SimpleQueue

import cloudpickle

from sb3_mujoco.errors import Error
from sb3_mujoco.launch.jobs import Job, Outcome, perform
from sb3_mujoco.launch.launcher import Launcher
from sb3_mujoco.machine import available_bytes, usable_cores
from sb3_mujoco.processes import despite_ctrl_c, kill_tree
from sb3_mujoco.training.signals import stop_on_signals
from sb3_mujoco.workers import Worker, stop_workers

_STOP = "stop"


class LocalLauncher(Launcher[Worker]):
    """Each job gets `cores`, or an equal share of the usable ones, and a share of the memory."""

    def __init__(self, n_jobs: int, cores: int | None) -> None:
        super().__init__(n_jobs)
        self._cores = cores or max(1, usable_cores() // n_jobs)
        self._memory = available_bytes() / n_jobs
        self._idle: list[Worker] = []

    def _start(self, job: Job[object], *, is_retry: bool) -> Worker:
        worker = self._idle.pop() if self._idle else Worker("Its worker")
        with contextlib.suppress(Error):  # `_wait` finds out about a worker that has died.
            if not worker.is_started:
                worker.start(_serve)
            task = partial(perform, job, self._cores, self._memory, is_retry=is_retry)
            worker.send(cloudpickle.dumps(task))
        return worker

    def _wait(self, handles: list[Worker], seconds: float) -> list[tuple[Worker, Outcome[object]]]:
        dead = [worker for worker in handles if worker.pipe.closed]
        pipes = [worker.pipe for worker in handles]
        ready = [] if dead else despite_ctrl_c(partial(wait, pipes, seconds))
        return [(w, self._outcome(w)) for w in handles if w in dead or w.pipe in ready]

    def _outcome(self, worker: Worker) -> Outcome[object]:
        try:
            outcome = worker.recv()
        except Error as error:
            return Outcome("lost", message=str(error))
        if outcome.ending == "stopped":  # It would stop its next job too.
            stop_workers([worker], None)
        else:
            self._idle.append(worker)
        return outcome

    def _stop(self, handle: Worker, *, force: bool) -> None:
        """Through the pipe, since Windows has no signal that another process could act on."""
        if force:
            kill_tree(handle.process)
        else:
            with contextlib.suppress(OSError):  # `_wait` finds out about a worker that has died.
                handle.pipe.send(_STOP)

    def close(self) -> None:
        for worker in self._running:
            worker.kill()
        stop_workers(self._idle, None)


def _serve(pipe: Connection) -> None:
    importlib.import_module("torch._dynamo")  # The first optimizer would.
    gc.freeze()  # The collection after each job then need not look through the libraries.
    # A scheduler's SIGTERM and the parent's may both arrive, and the second must not cut the save.
    with stop_on_signals(patient=True):
        tasks: SimpleQueue[bytes | None] = SimpleQueue()
        threading.Thread(target=_listen, args=[pipe, tasks], daemon=True).start()
        while (task := tasks.get()) is not None:
            pipe.send(cloudpickle.loads(task)())


def _listen(pipe: Connection, tasks: SimpleQueue[bytes | None]) -> None:
    """Hands each task to the main thread, and passes on a request to stop while that works."""
    with contextlib.suppress(EOFError, OSError):
        while (message := pipe.recv()) is not None:
            if message == _STOP:
                _thread.interrupt_main(signal.SIGTERM)
            else:
                tasks.put(message)
    tasks.put(None)
