"""Algorithms x envs x seeds. The same sweep, run again, does only what is left."""

import itertools
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

from sb3_mujoco.assembly.algorithms import resolve_algorithm
from sb3_mujoco.assembly.entries import ConfFiles
from sb3_mujoco.config.imports import Importer
from sb3_mujoco.config.schema import Config
from sb3_mujoco.envs.env_ids import known_ids, resolve_env_id
from sb3_mujoco.envs.rendering.opengl import select_opengl
from sb3_mujoco.errors import ConfigError, InputError
from sb3_mujoco.launch.display import JobsDisplay
from sb3_mujoco.launch.jobs import Job, Outcome
from sb3_mujoco.launch.options import LaunchOptions
from sb3_mujoco.loading.configs import new_config
from sb3_mujoco.runs.folder import Run
from sb3_mujoco.training.api import continue_or_start
from sb3_mujoco.training.resume import check_changes, find_run_of, with_stored_options
from sb3_mujoco.training.signals import stop_on_signals


@dataclass
class Sweep:
    """Each run's config, and its outcome once it has one, by a name such as `sac Ant-v5 seed 1`."""

    names: list[str] = field(default_factory=list)
    configs: dict[str, Config] = field(default_factory=dict)
    outcomes: dict[str, Outcome[Run]] = field(default_factory=dict)


def plan_sweep(
    algos: Sequence[str],
    envs: Sequence[str],
    seeds: Sequence[int],
    conf_file: ConfFiles,
    overrides: Mapping[str, object],
    options: Mapping[str, Any],
) -> Sweep:
    """A config that is refused fails its own runs. Only if all are is it an error."""
    select_opengl()
    importer = Importer(packages=tuple(options.get("gym_packages", ())))
    env_ids = [env_id for pattern in envs for env_id in _expand(pattern, importer)]
    sweep = Sweep()
    grid = itertools.product(map(resolve_algorithm, algos), env_ids, seeds)
    for algo, env, seed in dict.fromkeys(grid):
        sweep.names.append(name := f"{algo} {env} seed {seed}")
        try:
            own = {**options, "seed": seed, "verbose": 0, "progress": False}
            sweep.configs[name] = config = new_config(algo, env, conf_file, overrides, own)
            run = find_run_of(config, same_length=True)
            if run and not check_changes(run, with_stored_options(run, config)):
                sweep.outcomes[name] = Outcome("done", run, "finished earlier")
        except InputError as error:
            sweep.outcomes[name] = Outcome("refused", message=str(error))
    if not sweep.configs:
        raise ConfigError(sweep.outcomes[sweep.names[0]].message)
    return sweep


def _expand(pattern: str, importer: Importer) -> list[str]:
    if not set(pattern) & set("*?["):
        return [resolve_env_id(pattern, importer)]
    importer.import_packages()
    if matches := [name for name in known_ids() if fnmatchcase(name.lower(), pattern.lower())]:
        return matches
    raise ConfigError(f"No env matches '{pattern}'. `sb3-mujoco list envs` shows their ids.")


def run_sweep(sweep: Sweep, options: LaunchOptions) -> int | None:
    """Add the outcomes to `sweep`. Returns the number of the signal that stopped it, if one did."""
    jobs = [
        Job(name, config, partial(continue_or_start, config, same_length=True))
        for name, config in sweep.configs.items()
        if name not in sweep.outcomes
    ]
    if not jobs:
        return None
    if options.launcher == "local":  # so that fewer jobs than workers have larger shares
        options = options.model_copy(update={"n_jobs": min(options.n_jobs or 1, len(jobs))})
    with (
        closing(options.open()) as launcher,
        stop_on_signals() as stop,
        closing(JobsDisplay(launcher, len(jobs))) as display,
    ):

        def keep_going() -> bool:
            display.refresh()
            return stop.signal_number is None

        for job, outcome in launcher.run(iter(jobs), keep_going):
            sweep.outcomes[job.name] = outcome
            display.job_ended(f"{job.name}: {outcome.ending}. {outcome.message}".strip())
    return stop.signal_number
