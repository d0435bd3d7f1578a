"""Whole commands by the clock, from the start of Python to its exit. Run it on an idle machine."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from tables import hardware, print_table

ROOT = Path(__file__).resolve().parents[1]


def launch(logs: str, *flags: str, **variables: str) -> subprocess.Popen[bytes]:
    command = [sys.executable, "train.py", "--env", "dmc-cheetah-run", "-f", logs, *flags]
    environment = {**os.environ, **variables}
    return subprocess.Popen(command, cwd=ROOT, env=environment, stdout=subprocess.DEVNULL)


def finish(processes: Iterable[subprocess.Popen[bytes]]) -> None:
    if any(statuses := [process.wait() for process in processes]):
        raise SystemExit(f"The commands ended with {statuses}.")


def seconds(*flags: str, at_once: int = 1, **variables: str) -> float:
    with tempfile.TemporaryDirectory() as logs:
        start = time.perf_counter()
        finish([launch(logs, *flags, **variables) for _ in range(at_once)])
        return time.perf_counter() - start


def start() -> None:
    """What compiling, and loading what was compiled, add to a run of a few gradient steps."""

    def row(algo: str, *flags: str) -> list[str]:
        flags = "--algo", algo, "--eval-freq", "0", *flags
        with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryDirectory() as shared:
            cold, *warm = (seconds(*flags, NUMBA_CACHE_DIR=cache) for _ in range(4))
            eight = seconds(*flags, at_once=8, NUMBA_CACHE_DIR=shared)
        eager = min(seconds(*flags, "--hyperparams", "update_kind:eager") for _ in range(3))
        return [algo, *(f"{x:.1f}" for x in (eager, cold - eager, min(warm) - eager, eight))]

    header = ["seconds", "with `eager`", "more at first", "more later", "eight first runs at once"]
    print_table(header, [row("sac", "-n", "5100"), row("ppo", "-n", "1")])


def whole() -> None:
    """SAC's default command, cut short."""
    flags, cores = ("--algo", "sac", "--seed", "11"), sorted(os.sched_getaffinity(0))

    def row(count: int) -> list[str]:
        os.sched_setaffinity(0, cores[:count])
        return [str(count), f"{seconds(*flags, '-n', '200000'):.0f}"]

    seconds(*flags, "-n", "5100")  # compiles
    print_table(["cores", "seconds"], map(row, (2, 1)))
    os.sched_setaffinity(0, cores)


SECTIONS: dict[str, Callable[[], None]] = {f.__name__: f for f in (whole, start)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=[*SECTIONS], help=", ".join(SECTIONS))
    print(hardware())
    for section in parser.parse_args().sections:
        SECTIONS[section]()
