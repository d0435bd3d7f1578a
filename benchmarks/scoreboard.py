"""Score XQC's presets on the tasks of the scoreboard, and print the manual's tables.

Each finished run is added to scoreboard.csv at once. The same command, run again, leaves out the
runs that are in that file and resumes those that were stopped. Delete a run's rows to repeat it.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

import pandas as pd

import sb3_mujoco as sm
from bundling import bundle
from sb3_mujoco.launch.jobs import Job
from sb3_mujoco.launch.options import LaunchOptions
from sb3_mujoco.machine import resident_bytes
from sb3_mujoco.runs.files import write_file
from sb3_mujoco.training.signals import stop_on_signals
from scoreboard_tables import CURVES, DISTRACTORS, MINUTES, draw, print_tables
from scoreboard_tasks import (
    BUNDLED,
    DISTRACTED,
    MODES,
    PIXELS,
    TASKS,
    WITH_SUCCESS,
    config_of,
    seeds_of,
)
from tables import processor

N_EVALUATIONS, N_EPISODES = 20, 10
#: A stretch that is timed is this share of the run. It follows two as long that are not.
STRETCH = 0.01


def train(config: sm.Config) -> tuple[sm.Run, int]:
    """The run, and the most megabytes that it had at an evaluation."""
    sizes = [0]

    def note(_: object) -> bool:
        sizes.append(resident_bytes())
        return True

    return sm.train(config, resume=True, on_evaluation=note), max(sizes) // 10**6


def missing_jobs(tasks: list[str], folder: Path) -> Iterator[Job[tuple[sm.Run, int]]]:
    done = set(pd.read_csv(CURVES)[["env", "seed"]].itertuples(index=False, name=None))
    for seed, task in sorted((seed, each) for each in tasks for seed in seeds_of(each)):
        if (task, seed) not in done:
            config = scored_config(task, seed, folder)
            yield Job(f"{task} seed {seed}", config, partial(train, config))


def scored_config(task: str, seed: int, folder: Path) -> sm.Config:
    options = {
        "eval_freq": config_of(task).n_timesteps // N_EVALUATIONS,
        "eval_episodes": N_EPISODES,
    }
    return config_of(task, seed=seed, log_folder=folder, label=task, **options)


def record(run: sm.Run, megabytes: int) -> None:
    task, seed = run.metadata["label"], run.metadata["seed"]
    evaluations = pd.DataFrame(run.evaluations)
    scores = 100 * evaluations.success_rate if task in WITH_SUCCESS else evaluations.mean_return
    columns = {"frames": evaluations.frames.astype(int), "score": scores.round().astype(int)}
    curve = pd.DataFrame({"env": task, "seed": seed, **columns, "megabytes": megabytes})
    if task in (*PIXELS, *DISTRACTED):
        agent = sm.load_agent(run)
        under = {x: agent.evaluate(distractors=x).mean_return for x in ("none", *MODES)}
        _add(DISTRACTORS, pd.DataFrame([{"env": task, "seed": seed, **under}]).round())
    _add(CURVES, curve)
    if task in (*BUNDLED, *PIXELS) and seed == seeds_of(task)[0]:
        bundle(run)


def _add(file: Path, rows: pd.DataFrame) -> None:
    table = pd.concat([pd.read_csv(file), rows]) if file.exists() else rows
    write_file(file, table.sort_values(["env", "seed"], kind="stable").to_csv(index=False).encode())


def minutes_of(task: str) -> float:
    """Of one core, without evaluations: the time of a stretch, scaled to the whole run."""
    marks: list[float] = []

    def mark(_: object) -> bool:
        marks.append(time.process_time())
        return len(marks) < 3

    with tempfile.TemporaryDirectory() as folder:
        stretch = max(round(STRETCH * (total := config_of(task).n_timesteps)), 16_000)
        options = {
            "eval_freq": stretch,
            "eval_episodes": 1,
            "eval_env_kwargs": {"episode_length": 1},
        }
        sm.train(config_of(task, log_folder=folder, num_threads=1, **options), on_evaluation=mark)
    return round((marks[2] - marks[1]) * total / stretch / 60, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--envs", nargs="*", default=BUNDLED, help="globs; none for the tables alone"
    )
    parser.add_argument("--n-jobs", type=int, default=-1, help="runs at once, on one core each")
    parser.add_argument("--log-folder", type=Path, default=Path("logs/scoreboard"))
    parser.add_argument("--time", action="store_true", help="time them; use SB3_MUJOCO_CORES=1")
    arguments = parser.parse_args()
    tasks = [task for task in TASKS if any(fnmatchcase(task, each) for each in arguments.envs)]
    if arguments.time:
        rows = pd.DataFrame(
            {"env": tasks, "minutes": map(minutes_of, tasks), "processor": processor()}
        )
        write_file(MINUTES, rows.to_csv(index=False).encode())
    jobs, has_failed = missing_jobs([] if arguments.time else tasks, arguments.log_folder), False
    launcher = LaunchOptions(n_jobs=arguments.n_jobs, cpus_per_job=1).open()
    with closing(launcher), stop_on_signals() as stop:
        for job, outcome in launcher.run(jobs, lambda: stop.signal_number is None):
            print(f"{job.name}: {outcome.ending}. {outcome.message}", flush=True)
            if outcome.result:
                record(*outcome.result)
            has_failed |= outcome.result is None
    if not (curves := pd.read_csv(CURVES)).empty:
        print_tables(curves)
        draw(curves)
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
