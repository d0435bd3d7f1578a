"""Showing how far a run is: a bar on a terminal, and plain lines elsewhere."""

import contextlib
import sys
import time
from collections import deque
from datetime import timedelta

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from sb3_mujoco.evaluation.episodes import Scores

_SECONDS_PER_REDRAW = 0.25
_SECONDS_PER_LINE = 15.0
_SPEED_WINDOW_SECONDS = 30.0


class ProgressDisplay:
    def __init__(self, timesteps: int, total: int, *, visible: bool) -> None:
        self._total = total
        self._visible = visible
        self._scores: dict[str, float] = {}
        self._diverged = 0
        self._samples = deque([(time.monotonic(), timesteps)])
        self._bar: Progress | None = None
        if visible and sys.stdout.isatty():
            text = TextColumn("{task.description}", markup=False)
            self._bar = Progress(BarColumn(20), TaskProgressColumn(), text, auto_refresh=False)
            self._task = self._bar.add_task("", total=total, completed=timesteps)
            self._bar.start()
        self._interval = _SECONDS_PER_REDRAW if self._bar else _SECONDS_PER_LINE

    def note_episode(self, episode_return: float, n_diverged: int) -> None:
        self._scores["last episode"] = episode_return
        self._diverged = n_diverged

    def note_evaluation(self, timesteps: int, scores: Scores, *, is_best: bool) -> None:
        self._scores["eval"] = scores.mean_return
        line = f"{scores.mean_return:.1f} +/- {scores.std_return:.1f}"
        if scores.success_rate is not None:
            line += f", success rate {scores.success_rate:.0%}"
        self.say(f"Evaluation at {timesteps:,} timesteps: {line}{' (best so far)' * is_best}")

    def advance(self, timesteps: int) -> None:
        """Cheap enough to call at every step."""
        if self._visible and time.monotonic() - self._samples[-1][0] >= self._interval:
            self._show(timesteps)

    def say(self, line: str) -> None:
        if self._visible:
            with contextlib.suppress(OSError):  # The run matters more than its reader.
                print(line, flush=True)

    def close(self, timesteps: int) -> None:
        if self._visible and timesteps > self._samples[-1][1]:
            self._show(timesteps)
        if self._bar:
            self._bar.stop()

    def _show(self, timesteps: int) -> None:
        now = time.monotonic()
        while len(self._samples) > 1 and now - self._samples[0][0] > _SPEED_WINDOW_SECONDS:
            self._samples.popleft()
        then, earlier = self._samples[0]
        self._samples.append((now, timesteps))
        speed = (timesteps - earlier) / max(now - then, 1e-9)
        left = timedelta(seconds=round(max(0, self._total - timesteps) / speed)) if speed else "?"
        parts = [f"{timesteps:,}/{self._total:,}", f"{speed:,.0f}/s", f"{left} left"]
        parts += [f"{name} {score:.0f}" for name, score in self._scores.items()]
        if self._diverged:
            parts.append(f"physics diverged {self._diverged}x")
        if self._bar:
            self._bar.update(
                self._task, completed=timesteps, description="  ".join(parts), refresh=True
            )
        else:
            self.say("Timesteps " + "  ".join(parts))
