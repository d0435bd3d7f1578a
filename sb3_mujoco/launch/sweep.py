"""Algorithms x envs x a grid of values x seeds. Run again, a sweep does only what is left."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

from sb3_mujoco.config.imports import Importer
from sb3_mujoco.config.schema import Config
from sb3_mujoco.config.values import FrozenDict, as_text
from sb3_mujoco.envs.env_ids import known_ids, resolve_env_id
from sb3_mujoco.envs.rendering.opengl import select_opengl
from sb3_mujoco.errors import ConfigError, InputError
from sb3_mujoco.launch.display import JobsDisplay
from sb3_mujoco.launch.jobs import Job, Outcome
from sb3_mujoco.launch.options import LaunchOptions
from sb3_mujoco.loading.configs import new_config
from sb3_mujoco.resolve.algorithms import resolve_algorithm
from sb3_mujoco.resolve.entries import ConfFiles
from sb3_mujoco.resolve.plan import Plan
from sb3_mujoco.resolve.sources import warn_of_changed_sources
from sb3_mujoco.runs.folder import Run
from sb3_mujoco.runs.names import short_name
from sb3_mujoco.training.api import continue_or_start
from sb3_mujoco.training.matching import RunFinder
from sb3_mujoco.training.resume import check_changes, with_stored_options
from sb3_mujoco.training.signals import stop_on_signals

_MOST_RUNS = 10_000


@dataclass
class Sweep:
    """Each run's config, and its outcome once it has one, by a name such as `sac Ant-v5 seed 1`."""

    names: list[str] = field(default_factory=list)
    configs: dict[str, Config] = field(default_factory=dict)
    outcomes: dict[str, Outcome[Run]] = field(default_factory=dict)
    grid_keys: tuple[str, ...] = ()


def plan_sweep(
    algos: Sequence[str],
    envs: Sequence[str],
    seeds: Sequence[int],
    conf_file: ConfFiles,
    overrides: Mapping[str, object],
    options: Mapping[str, Any],
    grid: Mapping[str, object] = FrozenDict(),
    announce: Callable[[str], object] = lambda _: None,
) -> Sweep:
    """A config that is refused fails its own runs. Only if all are is it an error.

    :param grid: the values to try for each hyperparameter.
    :param announce: gets the number of runs in words, before any is looked at.
    """
    select_opengl()
    importer = Importer(packages=tuple(options.get("gym_packages", ())))
    env_ids = [env_id for pattern in envs for env_id in _expand(pattern, importer)]
    axes: dict[str, list[Any]] = {
        "algorithm": list(dict.fromkeys(map(resolve_algorithm, algos))),
        "env": list(dict.fromkeys(env_ids)),
        **{f"{key} value": _values(key, values, overrides) for key, values in grid.items()},
        "seed": list(dict.fromkeys(seeds)),
    }
    factors = " x ".join(_counted(len(each), name) for name, each in axes.items())
    if (count := math.prod(map(len, axes.values()))) > _MOST_RUNS:
        raise ConfigError(f"{factors} are {count:,} runs, and a sweep may have {_MOST_RUNS:,}.")
    announce(f"{_counted(count, 'run')}: {factors}")
    sweep, finder = Sweep(grid_keys=tuple(grid)), RunFinder(same_length=True, by_hand=tuple(grid))
    for algo, env, *values, seed in itertools.product(*axes.values()):
        point = dict(zip(grid, values, strict=True))
        words = (f"{key}={as_text(value)}" for key, value in point.items())
        sweep.names.append(
            name := " ".join([short_name(algo), short_name(env), *words, f"seed {seed}"])
        )
        try:
            own = {**options, "seed": seed, "verbose": 0, "progress": False}
            config = new_config(algo, env, conf_file, {**overrides, **point}, own)
            sweep.configs[name] = config
            run = finder.find(config)
            if run and not check_changes(run, with_stored_options(run, config)):
                warn_of_changed_sources(run, Plan.of(config))
                sweep.outcomes[name] = Outcome("done", run, "finished earlier")
        except InputError as error:
            sweep.outcomes[name] = Outcome("refused", message=str(error))
    if not sweep.configs:
        raise ConfigError(sweep.outcomes[sweep.names[0]].message)
    return sweep


def _values(key: str, values: object, overrides: Mapping[str, object]) -> list[object]:
    if not (isinstance(values, list | tuple) and values):
        raise ConfigError(f"--grid: {key} needs a list of values, as in '{key}:[1,2]'.")
    if key in overrides:
        raise ConfigError(f"{key} has a value of its own and values in --grid. Keep one.")
    return [value for index, value in enumerate(values) if value not in values[:index]]


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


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
        Job(
            name,
            config,
            partial(continue_or_start, config, same_length=True, by_hand=sweep.grid_keys),
        )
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
