"""A run's folder: creating one, finding one, and what it says about itself."""

import json
import re
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import Any

from sb3_mujoco.errors import RunError
from sb3_mujoco.runs.csv_files import read_table
from sb3_mujoco.runs.files import (
    draft_beside,
    numbered_folders,
    patiently,
    remove,
    write_file,
    writing,
)
from sb3_mujoco.runs.lock import acquire_lock, hold, is_locked
from sb3_mujoco.runs.migrations import RUN_FORMAT
from sb3_mujoco.runs.migrations.documents import upgraded_run
from sb3_mujoco.runs.names import algorithm_folder

METADATA_FILE = "run.json"
_CONFIG = "config.yml"
_REQUIRED = {
    "format": int,
    "algo": str,
    "env": str,
    "seed": int,
    "status": str,
    "hyperparameters": dict,
}
_OPTIONAL = {
    "timesteps": int,
    "overrides": list,
    "created": str,
    "sources": dict,
    "set_by_hand": list,
    "conventions": dict,
    "task_edits": list,
    "corrections": dict,
    "extended_from": list,
}
_SCORE_COLUMNS = {"timesteps", "mean_return", "std_return"}
#: A run that gains a reward term has none in its earlier rows.
_ALWAYS_SET = {*_SCORE_COLUMNS, "frames", "wall_seconds"}


@dataclass(frozen=True)
class Run:
    """One training, stored in the folder `path`."""

    path: Path

    def __init__(self, path: str | Path) -> None:
        object.__setattr__(self, "path", Path(path))

    @property
    def config_file(self) -> Path:
        return self.path / _CONFIG

    @property
    def metadata(self) -> dict[str, Any]:
        """The contents of run.json."""
        file = self.path / METADATA_FILE
        try:
            metadata = json.loads(patiently(file.read_bytes))
        except (FileNotFoundError, NotADirectoryError):
            raise RunError(
                f"{self.path} is not a run: it has no {METADATA_FILE}. See `sb3-mujoco list runs`."
            ) from None
        except (OSError, ValueError) as error:
            raise RunError(f"{file} is damaged ({error}). Restore it from a copy.") from None
        version = metadata.get("format") if isinstance(metadata, dict) else None
        if isinstance(version, int) and version > RUN_FORMAT:
            raise RunError(
                f"{self.path} has the newer format {version}, and this sb3_mujoco reads up to "
                f"{RUN_FORMAT}. Upgrade sb3_mujoco."
            )
        if version is None or not all(isinstance(metadata.get(k), t) for k, t in _REQUIRED.items()):
            raise RunError(f"{file} is damaged: it needs {', '.join(_REQUIRED)}.")
        for key, kind in _OPTIONAL.items():
            if not isinstance(metadata.get(key, kind()), kind):
                raise RunError(f"{file} is damaged: its {key} is {metadata[key]!r}. Correct that.")
        return upgraded_run(metadata)

    @property
    def status(self) -> str:
        """`running`, `finished`, `interrupted`, `failed`, or `killed` if it had no time to say."""
        status = self.metadata["status"]
        return "killed" if status == "running" and not is_locked(self.path) else status

    @property
    def checkpoints(self) -> list[int]:
        """The timesteps that have a checkpoint, in rising order."""
        return list(numbered_folders(self.path / "checkpoints"))

    @property
    def evaluations(self) -> list[dict[str, float]]:
        """The rows of evaluations.csv."""
        file = self.path / "evaluations.csv"
        try:
            rows = [
                {key: float(cell) for key, cell in row.items() if cell != "" or key in _ALWAYS_SET}
                for row in read_table(file)
            ]
        except (TypeError, ValueError, OSError) as error:
            raise RunError(f"{file} is damaged ({error}).") from None
        if rows and (missing := _SCORE_COLUMNS - rows[0].keys()):
            raise RunError(f"{file} is damaged: it needs the column {', '.join(sorted(missing))}.")
        return rows


def is_part_of_a_run(file: Path) -> bool:
    """Whether it is the config of a run or of an agent's folder, and so may be a stranger's."""
    return file.name == _CONFIG and any(
        (folder / name).exists()
        for folder in (file.parent, file.resolve().parent)
        for name in (METADATA_FILE, "agent.json")
    )


def update_metadata(run: Run, **changes: object) -> None:
    write_file(run.path / METADATA_FILE, _to_json({**run.metadata, **changes}))


def create_run(
    log_folder: Path,
    config_yaml: str,
    metadata: Mapping[str, object],
    suffix: str = "",
    last_check: Callable[[], object] = lambda: None,
    files: Mapping[str, bytes] = MappingProxyType({}),
) -> tuple[Run, ExitStack]:
    """A new run with the next free number, and its lock. It appears whole.

    No other run is made between `last_check` and this one.
    """
    algo, env = str(metadata["algo"]), str(metadata["env"])
    parent = log_folder / algorithm_folder(algo)
    with writing(parent), hold(log_folder / ".new-run.lock"):
        last_check()
        number = 1 + max((n for n, _ in numbered_runs(log_folder, algo, env)), default=0)
        run = Run(parent / f"{folder_name(env)}_{number}{suffix}")
        draft = draft_beside(run.path)
        try:
            for name, content in {**files, _CONFIG: config_yaml.encode()}.items():
                write_file(draft / name, content)
            write_file(draft / METADATA_FILE, _to_json({"format": RUN_FORMAT, **metadata}))
            patiently(lambda: draft.rename(run.path))
        finally:
            remove(draft)
        # Only now, since some file systems do not rename a folder with an open file.
        return run, acquire_lock(run.path)


def runs_of(log_folder: Path, algo: str, env: str) -> list[Run]:
    """The runs of one algorithm and env, oldest first."""
    folders = (folder for _, folder in numbered_runs(log_folder, algo, env))
    return [Run(folder) for folder in folders if (folder / METADATA_FILE).exists()]


def all_runs(log_folder: Path) -> list[Run]:
    """Every run in a log folder, with run 10 after run 9."""
    folders = [file.parent for file in log_folder.glob(f"*/[!.]*/{METADATA_FILE}")]
    folders.sort(key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(12), str(path)))
    return [Run(folder) for folder in folders]


def numbered_runs(log_folder: Path, algo: str, env: str) -> list[tuple[int, Path]]:
    """The folders named `<env>_<n>` or `<env>_<n>_<uuid>`, in rising order."""
    pattern = re.compile(re.escape(folder_name(env)) + r"_(\d+)(_[0-9a-f-]{36})?")
    matches = (
        (pattern.fullmatch(path.name), path)
        for path in (log_folder / algorithm_folder(algo)).glob("*")
    )
    return sorted((int(match[1]), path) for match, path in matches if match)


def folder_name(env: str) -> str:
    return re.sub(r"[^\w.-]", "-", env.rpartition(":")[2])


def _to_json(data: dict[str, object]) -> bytes:
    return (json.dumps(data, indent=2) + "\n").encode()
