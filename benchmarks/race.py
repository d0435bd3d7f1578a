"""Timing workloads in turns, each in a process of its own, so that noise hits all alike."""

import atexit
import multiprocessing
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

#: Sets up, and returns a function that does a little work and says how many units that was.
Workload = Callable[[], Callable[[], int]]


class Result(NamedTuple):
    rates: list[float]  # units per second, one for each round
    megabytes: float  # of the process and its children


@dataclass
class FromCheckout:
    """A workload that imports the package from another folder, such as an earlier release's."""

    folder: str
    workload: Workload

    def __call__(self) -> Callable[[], int]:
        return self.workload()


def race(workloads: Mapping[Any, Workload], rounds: int, seconds: float) -> dict[Any, Result]:
    """A first round, which compiles and warms up, is not counted."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["workloads", "torch._dynamo", "sb3_mujoco.envs.vec_env"])
    pipes, processes = {}, {}
    for name, workload in workloads.items():
        pipes[name], theirs = context.Pipe()
        folders = [workload.folder] if isinstance(workload, FromCheckout) else []
        new_process: Any = (
            multiprocessing.get_context("spawn").Process if folders else context.Process
        )
        processes[name] = new_process(target=_serve, args=(workload, theirs))
        with patch.object(sys, "path", [*folders, *sys.path]):
            processes[name].start()
        theirs.close()
        atexit.register(processes[name].kill)  # After an error, the exit would wait for it.
    for pipe in pipes.values():
        pipe.recv()
    rates: dict[Any, list[float]] = {name: [] for name in workloads}
    for _ in range(rounds):
        for name, pipe in pipes.items():
            pipe.send(seconds)
            rates[name].append(pipe.recv())
    results = {name: Result(rates[name], _megabytes(processes[name].pid)) for name in workloads}
    for name, pipe in pipes.items():
        pipe.send(None)
        processes[name].join()
    return results


def _serve(workload: Workload, pipe: Connection) -> None:
    work = workload()
    for _ in range(2):
        work()
    pipe.send("ready")
    while (seconds := pipe.recv()) is not None:
        start, units = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - start) < seconds:
            units += work()
        pipe.send(units / elapsed)


def _megabytes(pid: int | None) -> float:
    """Private memory only: what libraries map is shared with the other contestants."""
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    own = sum(int(line.split()[1]) for line in lines if line.startswith(("Anonymous", "Pss_Shmem")))
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return own / 1000 + sum(_megabytes(int(child)) for child in children)
