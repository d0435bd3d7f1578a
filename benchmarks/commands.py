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


def launch(logs: str, *flags: str) -> subprocess.Popen[bytes]:
    command = [sys.executable, "train.py", "--env", "dmc-cheetah-run", "-f", logs, *flags]
    return subprocess.Popen(command, cwd=ROOT, stdout=subprocess.DEVNULL)


def finish(processes: Iterable[subprocess.Popen[bytes]]) -> None:
    if any(statuses := [process.wait() for process in processes]):
        raise SystemExit(f"The commands ended with {statuses}.")


def seconds(*flags: str) -> float:
    with tempfile.TemporaryDirectory() as logs:
        start = time.perf_counter()
        finish([launch(logs, *flags)])
        return time.perf_counter() - start


def start() -> None:
    """A run of a few gradient steps, which is mostly imports and compiling."""

    def row(algo: str, *flags: str) -> list[str]:
        flags = "--algo", algo, "--eval-freq", "0", *flags
        eager, compiled = (
            min(seconds(*flags, "--hyperparams", f"update_kind:{kind}") for _ in range(3))
            for kind in ("eager", "compiled")
        )
        return [algo, f"{eager:.1f}", f"{compiled:.1f}"]

    rows = [row("sac", "-n", "5030"), row("xqc", "-n", "5050"), row("ppo", "-n", "1")]
    print_table(["seconds", "`update_kind: eager`", "compiled"], rows)


def whole() -> None:
    """SAC's default command, cut short."""
    flags, cores = ("--algo", "sac", "--seed", "11"), sorted(os.sched_getaffinity(0))

    def row(count: int) -> list[str]:
        os.sched_setaffinity(0, cores[:count])
        return [str(count), f"{seconds(*flags, '-n', '200000'):.0f}"]

    print_table(["cores", "seconds"], map(row, (2, 1)))
    os.sched_setaffinity(0, cores)


#: Each with what stands for `{}` in a small case and in a large one. Later ones use earlier runs.
COMMANDS = {
    "{} --help": ("list", "train"),
    "list {}": ("agents", "envs"),
    "train --algo xqc -n 10000 --env {}": ("point_mass-easy", "humanoid_CMU-walk"),
    "train --algo xqc -n 11000 --resume --env {}": ("point_mass-easy", "humanoid_CMU-walk"),
    "enjoy --algo xqc --no-render --n-episodes 1 --env {}": ("reacher-easy", "dog-trot"),
    "enjoy --algo xqc --video a.mp4 --n-episodes 1 --env {}": ("reacher-easy", "dog-trot"),
    "export --algo xqc -o a.onnx --overwrite --env {}": ("point_mass-easy", "humanoid_CMU-walk"),
    "collect --algo xqc --env walker-stand --overwrite -n {}": ("1000", "100000"),
    "sweep --algos sac --env swimmer-swimmer6 -n 6000 --n-jobs 2 --seeds {}": ("1", "2 3 4 5 6 7"),
    "tune --algo ppo --env pendulum-swingup -n 8000 --n-jobs 2 --n-trials {}": ("2", "10"),
    "report --no-video {}": ("logs/sac/dmc-swimmer-swimmer6_1", "logs/sac logs/xqc"),
}


def command(folder: Path, words: str, *more: str, stdout: int | None = None) -> tuple[float, int]:
    """Its seconds, and the most megabytes that it had."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "sb3_mujoco", *words.split(), *more], cwd=folder, stdout=stdout
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"`{words}` has failed.")
    return time.perf_counter() - start, usage.ru_maxrss // 1000


def each() -> None:
    def cell(words: str, case: str) -> str:
        taken, _ = command(Path(folder), words.format(case), stdout=subprocess.DEVNULL)
        return f"{case}: {taken:.2f}"

    with tempfile.TemporaryDirectory() as folder:
        rows = [
            [f"`{words.format('X')}`", *(cell(words, case) for case in cases)]
            for words, cases in COMMANDS.items()
        ]
    print_table(["command", "a small X, and its seconds", "a large one"], rows)


SECTIONS: dict[str, Callable[[], None]] = {f.__name__: f for f in (whole, start, each)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=[*SECTIONS], help=", ".join(SECTIONS))
    print(hardware())
    for section in parser.parse_args().sections:
        SECTIONS[section]()
