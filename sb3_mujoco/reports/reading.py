"""Finding the runs in log folders, and reading whatever can be read of each."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sb3_mujoco.errors import RunError
from sb3_mujoco.interop.foreign_files import is_foreign
from sb3_mujoco.loading.configs import migrated_keys
from sb3_mujoco.runs.csv_files import read_table
from sb3_mujoco.runs.folder import Run
from sb3_mujoco.runs.names import short_name

_COLUMNS = ("timesteps", "frames", "wall_seconds", "mean_return")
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
    #: The hyperparameters, with dots in the names of nested ones.
    settings: dict[str, object]
    frames: np.ndarray
    wall_seconds: np.ndarray
    returns: np.ndarray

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
    timesteps, frames, wall_seconds, returns = _evaluations(run, notes).T
    if status == "finished" and timesteps[-1] < metadata.get("timesteps", 0):
        status = "without its final score"
    if status != "finished":
        notes.append(f"{run.path} is {status}, at {frames[-1]:,.0f} frames.")
    settings = dict(
        _flattened({**metadata["hyperparameters"], **migrated_keys(run), "search": None})
    )
    if metadata.get("trained_agent"):
        settings["trained_agent"] = metadata["trained_agent"]
    algo, env, seed = short_name(metadata["algo"]), metadata["env"], metadata["seed"]
    return Record(run, origin, algo, env, seed, status, settings, frames, wall_seconds, returns)


def _evaluations(run: Run, notes: list[str]) -> np.ndarray:
    """[evaluation, column], in the order of time."""
    rows = read_table(file := run.path / "evaluations.csv")
    if not rows:
        raise RunError(f"{run.path} has no evaluation. It is {run.status}.")
    usable = sorted(filter(None, map(_numbers, rows)))
    if not usable:
        raise RunError(
            f"{file} has no readable row. It needs the columns {', '.join(_COLUMNS)}, "
            "with commas between them and points in the numbers."
        )
    if len(usable) < len(rows):
        notes.append(f"{run.path}: {len(rows) - len(usable)} damaged evaluation(s) are left out.")
    return np.array(usable)


def _numbers(row: Mapping[str, str]) -> list[float] | None:
    try:
        numbers = [float(row[column]) for column in _COLUMNS]
    except (KeyError, TypeError, ValueError):
        return None
    return numbers if all(map(math.isfinite, numbers)) else None


def _flattened(mapping: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, value in mapping.items():
        if isinstance(value, dict) and value:
            yield from _flattened(value, f"{prefix}{key}.")
        elif value is not None:
            yield f"{prefix}{key}", value
