"""The tables of docs/results.md, from the runs that its commands leave in a log folder.

With --bundle, it also copies the actor of each task's median seed into the package.
"""

import argparse
import statistics
from pathlib import Path

import sb3_mujoco as sm
from bundling import bundle
from sb3_mujoco.reports.published import SOURCES, published_curves
from sb3_mujoco.runs.folder import runs_of
from tables import hardware, print_table

#: With three seeds each, and a bundled agent.
MAIN = (
    "dmc-cheetah-run",
    "dmc-walker-walk",
    "dmc-walker-run",
    "dmc-finger-spin",
    "dmc-reacher-hard",
    "dmc-cartpole-swingup",
    "dmc-ball_in_cup-catch",
    "dmc-quadruped-walk",
)
UNTUNED = (
    "dmc-walker-stand",
    "dmc-quadruped-run",
    "dmc-reacher-easy",
    "dmc-pendulum-swingup",
    "dmc-fish-upright",
    "dmc-cartpole-swingup_sparse",
    "dmc-hopper-hop",
)
ALSO_TUNED = ("dmc-finger-turn_hard", "dmc-hopper-stand", "dmc-fish-swim")
GYMNASIUM = (("sac", "HalfCheetah-v5"), ("ppo", "Hopper-v5"))


def finished(folder: Path, env: str, algo: str = "sac") -> list[sm.Run]:
    runs = [run for run in runs_of(folder, algo, env) if run.status == "finished"]
    if not runs:
        raise SystemExit(f"{folder} has no finished {algo} run on {env}. See docs/results.md.")
    return sorted(runs, key=lambda run: run.metadata["seed"])


def last(runs: list[sm.Run], column: str) -> list[float]:
    return [run.evaluations[-1][column] for run in runs]


def listed(numbers: list[float]) -> str:
    return " / ".join(f"{number:,.0f}" for number in numbers)


def cost(runs: list[sm.Run]) -> list[str]:
    """Frames and minutes."""
    minutes = statistics.median(last(runs, "wall_seconds")) / 60
    return [listed(last(runs[:1], "frames")), f"{minutes:.1f}"]


def published_sac(env: str) -> str:
    (curve,) = (c for c in published_curves(env, {"state"}) if c.source == SOURCES["pytorch_sac"])
    return f"{curve.returns[curve.frames.index(500_000)]:.0f}"


def main_row(folder: Path, env: str) -> list[str]:
    runs = finished(folder, env)
    scores = last(runs, "mean_return")
    mean = f"**{statistics.mean(scores):.0f}**"
    return [env, mean, listed(scores), *cost(runs), published_sac(env)]


def other_row(folder: Path, env: str) -> list[str]:
    runs, is_tuned = finished(folder, env), "no" if env in UNTUNED else "yes"
    return [env, is_tuned, listed(last(runs, "mean_return")), *cost(runs), published_sac(env)]


def gymnasium_row(folder: Path, algo: str, env: str) -> list[str]:
    runs = finished(folder, env, algo)
    seeds = listed([run.metadata["seed"] for run in runs])
    return [f"{algo} on {env}", seeds, listed(last(runs, "mean_return")), *cost(runs)]


def median_run(folder: Path, env: str) -> sm.Run:
    runs = sorted(finished(folder, env), key=lambda run: run.evaluations[-1]["mean_return"])
    return runs[len(runs) // 2]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--presets", type=Path, default=Path("logs/presets"))
    parser.add_argument("--bundle", action="store_true")
    arguments = parser.parse_args()
    presets = arguments.presets
    print(hardware())
    print_table(
        ["task", "mean", "by seed", "frames", "minutes", "published SAC"],
        (main_row(presets, env) for env in MAIN),
    )
    print_table(
        ["task", "used for tuning", "score", "frames", "minutes", "published SAC"],
        (other_row(presets, env) for env in UNTUNED + ALSO_TUNED),
    )
    print_table(
        ["preset", "seed", "score", "frames", "minutes"],
        (gymnasium_row(presets, *names) for names in GYMNASIUM),
    )
    for env in MAIN if arguments.bundle else ():
        bundle(median_run(presets, env))
