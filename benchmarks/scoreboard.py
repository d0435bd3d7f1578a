"""Score XQC's presets on the 33 tasks of the scoreboard, and print the manual's tables.

Each finished run is added to scoreboard.csv at once. The same command, run again, leaves out the
runs that are in that file and resumes those that were stopped. Delete a run's rows to repeat it.
"""

import argparse
import sys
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
from sb3_mujoco.runs.files import write_file
from sb3_mujoco.training.signals import stop_on_signals
from scoreboard_tables import CURVES, TASKS, draw, print_tables
from tables import processor

SEEDS = (101, 102)  # Never tune on these. The first one's agent is bundled.
N_EVALUATIONS, N_EPISODES = 8, 10


def train(config: sm.Config) -> tuple[sm.Run, float]:
    """The run, and the share of the time in which it had its core."""
    wall, cpu = time.perf_counter(), time.process_time()
    run = sm.train(config, resume=True)
    return run, (time.process_time() - cpu) / (time.perf_counter() - wall)


def missing_jobs(patterns: list[str], folder: Path) -> Iterator[Job[tuple[sm.Run, float]]]:
    done = set(pd.read_csv(CURVES)[["env", "seed"]].itertuples(index=False, name=None))
    envs = [env for pattern in patterns for env in TASKS if fnmatchcase(env, pattern)]
    for seed in SEEDS:
        for env in dict.fromkeys(envs):
            if (env, seed) in done or (env.startswith("dmc-dog") and seed != SEEDS[0]):
                continue
            config = sm.load_config(
                "xqc",
                env,
                seed=seed,
                log_folder=folder,
                eval_freq=sm.load_config("xqc", env).n_timesteps // N_EVALUATIONS,
                eval_episodes=N_EPISODES,
                device="cpu",
                verbose=0,
            )
            yield Job(f"{env} seed {seed}", config, partial(train, config))


def record(run: sm.Run, cpu_share: float) -> None:
    evaluations = pd.DataFrame(run.evaluations)
    curve = pd.DataFrame(
        {
            "env": run.metadata["env"],
            "seed": run.metadata["seed"],
            "processor": processor(),
            "frames": evaluations.frames.astype(int),
            "minutes": (evaluations.wall_seconds * cpu_share / 60).round(1),
            "score": evaluations.mean_return.round().astype(int),
        }
    )
    curves = pd.concat([pd.read_csv(CURVES), curve]).sort_values(["env", "seed", "frames"])
    write_file(CURVES, curves.to_csv(index=False).encode())
    if run.metadata["seed"] == SEEDS[0]:
        bundle(run)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--envs", nargs="*", default=["*"], help="globs; none for the tables alone")
    parser.add_argument("--n-jobs", type=int, default=-1, help="runs at once, on one core each")
    parser.add_argument("--log-folder", type=Path, default=Path("logs/scoreboard"))
    arguments = parser.parse_args()
    jobs, has_failed = missing_jobs(arguments.envs, arguments.log_folder), False
    launcher = LaunchOptions(n_jobs=arguments.n_jobs, cpus_per_job=1).open()
    with closing(launcher), stop_on_signals() as stop:
        for job, outcome in launcher.run(jobs, lambda: stop.signal_number is None):
            print(f"{job.name}: {outcome.ending}. {outcome.message}", flush=True)
            if outcome.result:
                record(*outcome.result)
            has_failed |= outcome.result is None
    curves = pd.read_csv(CURVES)
    if not curves.empty:
        print_tables(curves)
        draw(curves)
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
