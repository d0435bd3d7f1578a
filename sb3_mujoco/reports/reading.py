"""Finding the runs in log folders, and reading whatever can be read of each."""

import functools
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sb3_mujoco.algorithms.table import ALGORITHMS
from sb3_mujoco.config.values import as_text
from sb3_mujoco.envs.step_types import TERM_PREFIX
from sb3_mujoco.errors import RunError
from sb3_mujoco.interop.foreign_files import is_foreign
from sb3_mujoco.runs.csv_files import read_table
from sb3_mujoco.runs.files import checksum
from sb3_mujoco.runs.folder import Run
from sb3_mujoco.runs.names import short_name
from sb3_mujoco.runs.sources import edits, last_task_edit

CONF_FILE, SUCCESS_RATE = "conf_file", "success_rate"
_COLUMNS = ("timesteps", "frames", "wall_seconds", "mean_return")
#: A run stores these as absolute paths.
_PATH_KEYS = ("demonstrations", "teacher")
_SIGNS_OF_A_RUN = ("run.json", "evaluations.csv")


@dataclass(frozen=True, eq=False)
class Record:
    """A run as it was when it was read, with at least one evaluation."""

    run: Run
    #: The folder that the user named or, if that is the run itself, the one around it.
    origin: str
    algo: str
    env: str
    seed: int
    status: str
    label: str
    #: The values of the keys that the command line set, and the name of any file that it named.
    by_hand: dict[str, str]
    #: The hyperparameters, with dots in the names of nested ones.
    settings: dict[str, object]
    frames: np.ndarray
    wall_seconds: np.ndarray
    returns: np.ndarray
    #: The highest since its task was last edited.
    best_return: float
    #: The success rate and each term of the reward, where all evaluations have them.
    extras: dict[str, np.ndarray]

    @functools.cached_property
    def config(self) -> str:
        """Equal for equal settings."""
        return as_text(dict(sorted(self.settings.items())))

    @property
    def is_finished(self) -> bool:
        return self.status == "finished"


def read_records(folders: Sequence[Path], notes: list[str]) -> list[Record]:
    """What is wrong with a run, and whether it is left out, goes to `notes`."""
    records, seen = [], set()
    for folder in folders:
        if not folder.is_dir():
            raise RunError(f"{folder} is not a folder. Name log folders, such as logs.")
        paths = list(_run_folders(folder, levels=2))
        if not paths:
            notes.append(f"{folder} holds no run. Name the folder that has <algo>/<env>_<n> in it.")
        origin = (
            str(folder.parent if paths == [folder] else folder).encode(errors="replace").decode()
        )
        for path in paths:
            if path.resolve() not in seen:
                seen.add(path.resolve())
                try:
                    records.append(_read(Run(path), origin, notes))
                except (RunError, OSError) as error:
                    notes.append(f"Left out: {error}")
    if not records:
        names = ", ".join(map(str, folders))
        raise RunError("\n".join([f"There is no evaluated run in {names}.", *notes[:5]]))
    return records


def _run_folders(folder: Path, levels: int) -> Iterator[Path]:
    """A run, an algorithm's folder and a log folder all serve. A study's trials lie deeper."""
    if any((folder / name).exists() for name in _SIGNS_OF_A_RUN) or (
        not levels and is_foreign(folder)
    ):
        yield folder
    elif levels:
        for child in sorted(folder.glob("[!.]*/"), key=lambda path: (len(path.name), path.name)):
            yield from _run_folders(child, levels - 1)


def _read(run: Run, origin: str, notes: list[str]) -> Record:
    if is_foreign(run.path):
        raise RunError(f"{run.path} is RL Zoo's or SB3's, and has no log that a report can use.")
    metadata, status = run.metadata, run.status
    columns = _evaluations(run, notes)
    timesteps, frames, wall_seconds, returns = (columns.pop(name) for name in _COLUMNS)
    if status == "finished" and timesteps[-1] < metadata.get("timesteps", 0):
        status = "without its final score"
    if status != "finished":
        notes.append(f"{run.path} is {status}, at {frames[-1]:,.0f} frames.")
    settings = dict(_flattened({**metadata["hyperparameters"], "search": None}))
    if metadata.get("trained_agent"):
        settings["trained_agent"] = metadata["trained_agent"]
    for key in _PATH_KEYS:
        if settings.get(key):  # A report is passed on, so it does not say where the project lies.
            settings[key] = str(settings[key]).removeprefix(f"{Path.cwd()}{os.sep}")
    settings |= _history(run, settings)
    if sources := metadata.get("sources"):
        settings["sources"] = checksum(as_text(sorted(map(str, sources.values()))).encode())[:6]
    return Record(
        run=run,
        origin=origin,
        algo=short_name(metadata["algo"]),
        env=short_name(metadata["env"]),
        seed=metadata["seed"],
        status=status,
        label=str(metadata.get("label") or ""),
        by_hand=_by_hand(metadata, settings),
        settings=settings,
        frames=frames,
        wall_seconds=wall_seconds,
        returns=returns,
        best_return=max(returns[timesteps > last_task_edit(run)], default=math.nan),
        extras=columns,
    )


def _history(run: Run, settings: Mapping[str, object]) -> dict[str, object]:
    """What else sets a run apart from a fresh one with its settings."""
    metadata, found = run.metadata, dict[str, object]()
    if old := sorted(name for name, holds in metadata["conventions"].items() if not holds):
        found["without"] = "+".join(old)
    if edited := edits(run):
        found["edited_at"] = "+".join(map(str, edited))
    has_schedule = any(str(value).startswith(("lin_", "cos_")) for value in settings.values())
    if has_schedule and (budgets := metadata.get("extended_from")):
        found["extended_from"] = "+".join(map(str, budgets))
    return found


def _by_hand(metadata: Mapping[str, Any], settings: Mapping[str, object]) -> dict[str, str]:
    found: dict[str, str] = {}
    for key in map(str, metadata.get("set_by_hand", ())):
        fields = {k: x for k, x in settings.items() if k == key or k.startswith(f"{key}.")}
        found |= {name: as_text(value) for name, value in fields.items()} or {key: "none"}
    row = ALGORITHMS.get(metadata["algo"])
    if (preset := metadata.get("preset")) and not (row and preset in row.preset_sets[:1]):
        found["preset"] = str(preset)
    for key in (CONF_FILE, "trained_agent"):
        if metadata.get(key):
            found[key] = str(metadata[key])
    for key in found.keys() & _PATH_KEYS:
        found[key] = Path(found[key]).name
    return found


def _evaluations(run: Run, notes: list[str]) -> dict[str, np.ndarray]:
    """By column, in the order of time."""
    rows = read_table(file := run.path / "evaluations.csv")
    if not rows:
        raise RunError(f"{run.path} has no evaluation. It is {run.status}.")
    usable = [row for row in map(_numbers, rows) if row.keys() >= set(_COLUMNS)]
    usable.sort(key=lambda row: [row[name] for name in _COLUMNS])
    if not usable:
        raise RunError(
            f"{file} has no readable row. It needs the columns {', '.join(_COLUMNS)}, "
            "with commas between them and points in the numbers."
        )
    if len(usable) < len(rows):
        notes.append(f"{run.path}: {len(rows) - len(usable)} damaged evaluation(s) are left out.")
    extras = [x for x in usable[-1] if x == SUCCESS_RATE or x.startswith(TERM_PREFIX)]
    whole = [name for name in (*_COLUMNS, *extras) if all(name in row for row in usable)]
    return {name: np.array([row[name] for row in usable]) for name in whole}


def _numbers(row: Mapping[str, str]) -> dict[str, float]:
    """The cells that hold a finite number."""
    numbers = {}
    for column, cell in row.items():
        with suppress(TypeError, ValueError):
            numbers[column] = float(cell)
    return {column: number for column, number in numbers.items() if math.isfinite(number)}


def _flattened(mapping: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, value in mapping.items():
        if isinstance(value, dict) and value:
            yield from _flattened(value, f"{prefix}{key}.")
        elif value is not None:
            yield f"{prefix}{key}", value
