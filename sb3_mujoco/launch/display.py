"""Showing how far many jobs are: a line for each that ends and, on a terminal, a live bar."""

import sys
import time
from datetime import timedelta

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from sb3_mujoco.launch.launcher import Handle, Launcher


class JobsDisplay:
    def __init__(self, launcher: Launcher[Handle], total: int | None) -> None:
        self._launcher = launcher
        text = TextColumn("{task.description}", markup=False)
        columns = (BarColumn(20), MofNCompleteColumn(), TimeElapsedColumn(), text)
        self._bar = Progress(*columns, auto_refresh=False, transient=True)
        self._task = self._bar.add_task("", total=total)
        if sys.stdout.isatty():
            self._bar.start()

    def refresh(self, headline: str = "") -> None:
        now = time.monotonic()
        running = [
            f"{name} ({timedelta(seconds=round(now - start))})"
            for name, start in self._launcher.started.items()
        ]
        description = "  ".join(filter(None, [headline, ", ".join(running)]))
        self._bar.update(self._task, description=description, refresh=sys.stdout.isatty())

    def job_ended(self, line: str) -> None:
        self._bar.advance(self._task)
        print(line, flush=True)

    def close(self) -> None:
        if sys.stdout.isatty():
            self._bar.stop()
