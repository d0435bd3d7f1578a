"""Finding a run, ours or RL Zoo's, by its algorithm and env."""

from pathlib import Path

from sb3_mujoco.algorithms.table import ALGORITHMS
from sb3_mujoco.config.imports import Importer
from sb3_mujoco.envs.env_ids import resolve_env_id
from sb3_mujoco.envs.rendering.opengl import select_opengl
from sb3_mujoco.errors import RunError, suggestion
from sb3_mujoco.interop.foreign_files import is_foreign
from sb3_mujoco.loading.configs import resolve_names
from sb3_mujoco.resolve.algorithms import resolve_algorithm
from sb3_mujoco.runs.files import (
    DamagedError,
)
from sb3_mujoco.runs.folder import METADATA_FILE, folder_name, numbered_runs, runs_of
from sb3_mujoco.runs.names import algorithm_folder
from sb3_mujoco.runs.pretrained import all_pretrained, find_pretrained

_ZOOS_DEFAULT = "ppo"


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


def names_for(log_folder: Path, env: str, packages: tuple[str, ...]) -> tuple[str, str]:
    """The algorithm that is meant where only an env is named, and that env's id.

    It is the one that has runs, or else a bundled agent's. Among several, it is Zoo's default.
    """
    folders = [folder.name for folder in sorted(log_folder.glob("[!.]*/"))]
    if not any(numbered_runs(log_folder, name, env) for name in folders):
        select_opengl()
        env = resolve_env_id(env, Importer(packages=packages))
    trained = [name for name in folders if numbered_runs(log_folder, name, env)]
    if not trained:
        return max((x.algo for x in all_pretrained() if x.env == env), default=_ZOOS_DEFAULT), env
    if len(trained) > 1 and _ZOOS_DEFAULT not in trained:
        raise RunError(
            f"{log_folder} has runs of {' and '.join(trained)} on {env}. Choose with --algo."
        )
    folder = trained[0] if len(trained) == 1 else _ZOOS_DEFAULT
    # A user's class is not named as its folder is.
    stored = [run.metadata["algo"] for run in runs_of(log_folder, folder, env)[-1:]]
    return next((algo for algo in stored if algorithm_folder(algo) == folder), folder), env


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


def find_run_with_preset(log_folder: Path, algo: str, env: str, preset: str) -> Path:
    """The newest."""
    runs = [run for run in runs_of(log_folder, algo, env) if run.metadata.get("preset") == preset]
    if not runs:
        raise RunError(f"No run of {algo} on {env} in {log_folder} has the preset {preset}.")
    return runs[-1].path


def find_bundled(algo: str, env: str, preset: str | None) -> Path | None:
    is_default = algo in ALGORITHMS and preset in ALGORITHMS[algo].preset_sets[:1]
    return find_pretrained(algo, env, None if is_default else preset)
