"""Time a report without videos over made-up runs: 28 tasks x 12 methods x a number of seeds."""

import argparse
import itertools
import json
import time
from pathlib import Path

import numpy as np

import sb3_mujoco as sm
from sb3_mujoco.cli import main as run_command
from sb3_mujoco.runs.migrations import RUN_FORMAT
from scoreboard_tasks import BUNDLED

GRID = list(itertools.product((0.9, 0.97, 0.99, 0.995), (1, 3, 5)))
EVALUATIONS = 20


def write_runs(folder: Path, n_tasks: int, n_methods: int, n_seeds: int) -> int:
    """Each has the two files that a report reads."""
    rng, count = np.random.default_rng(0), 0
    for env, (gamma, n_steps) in itertools.product(BUNDLED[:n_tasks], GRID[:n_methods]):
        config = sm.load_config("sac", env, gamma=gamma, n_steps=n_steps)
        steps = np.linspace(0, config.n_timesteps, EVALUATIONS + 1)[1:].astype(int)
        for seed in range(n_seeds):
            run = folder / "sac" / f"{env}_{(count := count + 1)}"
            run.mkdir(parents=True)
            metadata = {"format": RUN_FORMAT, "algo": "sac", "env": env, "seed": seed}
            metadata |= {"status": "finished", "set_by_hand": config.overridden}
            metadata["hyperparameters"] = config.hyperparameters()
            (run / "run.json").write_text(json.dumps(metadata), encoding="utf-8")
            level = 900 - 4000 * abs(gamma - 0.98) - 30 * n_steps + rng.normal(0, 40)
            returns = level * (1 - np.exp(-4 * steps / steps[-1])) + rng.normal(0, 20, EVALUATIONS)
            rows = np.column_stack((steps, steps * config.action_repeat, steps / 2000, returns))
            header = "timesteps,frames,wall_seconds,mean_return"
            np.savetxt(run / "evaluations.csv", rows, "%g", ",", header=header, comments="")
    return count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=28)
    parser.add_argument("--methods", type=int, default=len(GRID))
    parser.add_argument("--seeds", type=int, nargs="+", default=[3, 6, 12])
    parser.add_argument("--folder", type=Path, default=Path("logs/large_report"))
    arguments = parser.parse_args()
    for n_seeds in arguments.seeds:
        folder = arguments.folder / f"{arguments.tasks}x{arguments.methods}x{n_seeds}"
        count = write_runs(folder / "logs", arguments.tasks, arguments.methods, n_seeds)
        start = time.process_time()
        run_command(["report", str(folder / "logs"), "--no-video", "-o", str(folder / "report")])
        print(f"{count:,} runs: {time.process_time() - start:.0f} s of CPU time")


if __name__ == "__main__":
    main()
