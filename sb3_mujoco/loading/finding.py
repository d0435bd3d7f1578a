"""Finding a run, ours or RL Zoo's, by its algorithm and env."""

from pathlib import Path

from sb3_mujoco.assembly.algorithms import resolve_algorithm
from sb3_mujoco.errors import RunError, suggestion
from sb3_mujoco.interop.foreign_files import is_foreign
from sb3_mujoco.loading.configs import resolve_names
from sb3_mujoco.runs.files import (
    DamagedError,
)
from sb3_mujoco.runs.folder import METADATA_FILE, folder_name, numbered_runs
from sb3_mujoco.runs.names import algorithm_folder


def find_run(log_folder: Path, algo: str, env: str, number: int | None = None) -> Path:
    """The folder of the run with that number, or of the newest, be it ours or RL Zoo's."""
    folders = numbered_runs(log_folder, algo, env)
    by_number = {
        n: path for n, path in folders if (path / METADATA_FILE).exists() or is_foreign(path)
    }
    if folders and not by_number:
        raise DamagedError(
            f"{folders[-1][1]} has no {METADATA_FILE}. Restore it, or remove the folder."
        )
    if not by_number:
        others = [
            folder.name.rpartition("_")[0]
            for folder in (log_folder / algorithm_folder(algo)).glob("*_*")
        ]
        raise RunError(
            f"No run of {algo} on {env} in {log_folder}.{suggestion(folder_name(env), others)} "
            f"Train one with `--algo {algo} --env {env}`, or name the log folder with -f."
        )
    if number and number not in by_number:
        raise RunError(f"No run {number} of {algo} on {env}. There are: {list(by_number)}.")
    return by_number[number or max(by_number)]


def find_stored_run(
    log_folder: Path, algo: str, env: str, number: int | None, packages: tuple[str, ...]
) -> Path:
    """The run with that number, or the newest, for an algorithm and env as people spell them.

    It may be RL Zoo's. A negative number is Zoo's way to say that the runs have no folders.
    """
    algo = resolve_algorithm(algo)
    if number is not None and number < 0:
        return log_folder / algorithm_folder(algo)
    if not numbered_runs(log_folder, algo, env):  # else only the run's packages may know the env
        _, env = resolve_names(algo, env, packages)
    return find_run(log_folder, algo, env, number)
