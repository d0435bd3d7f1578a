"""The tables of docs/results.md, from the runs that its commands leave in a log folder.

With --bundle, it also copies the actor of each task's median seed into the package.
"""

import argparse
import statistics
import time
from pathlib import Path

import sb3_mujoco as sm
import workloads
from sb3_mujoco.runs import pretrained
from sb3_mujoco.runs.folder import runs_of
from tables import hardware, print_table

#: Published SAC at 500,000 frames, and the best published there.
GOALS = {
    "dmc-cheetah-run": (686, 890),
    "dmc-walker-walk": (896, 979),
    "dmc-walker-run": (638, 820),
    "dmc-finger-spin": (880, 985),
    "dmc-reacher-hard": (908, 968),
    "dmc-cartpole-swingup": (865, 880),
    "dmc-ball_in_cup-catch": (965, 985),
    "dmc-quadruped-walk": (302, 957),
}
_STOCK_TIMESTEPS = 35_000


def stock_seconds(seconds: float = 20) -> float:
    """What stock SAC needs on one thread for 35,000 timesteps, from its rate over `seconds`."""
    work = workloads.training("sb3", "SAC", threads=1)
    work()
    start, timesteps = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < seconds:
        timesteps += work()
    return _STOCK_TIMESTEPS * elapsed / timesteps


def finished(folder: Path, env: str) -> list[sm.Run]:
    runs = [run for run in runs_of(folder, "sac", env) if run.status == "finished"]
    return sorted(runs, key=lambda run: run.metadata["seed"])


def row(folder: Path, env: str) -> list[str]:
    last = [run.evaluations[-1] for run in finished(folder, env)]
    mean, (target, stretch) = statistics.mean(each["mean_return"] for each in last), GOALS[env]
    return [
        env,
        f"**{mean:.0f}**",
        ", ".join(f"{each['mean_return']:.0f}" for each in last),
        f"{target}{'' if mean >= target else ': MISSED'}",
        f"{stretch}{': reached' if mean >= stretch else ''}",
        f"{last[0]['frames']:,.0f}",
        ", ".join(f"{each['wall_seconds']:.0f}" for each in last),
    ]


def median_run(folder: Path, env: str) -> sm.Run:
    runs = sorted(finished(folder, env), key=lambda run: run.evaluations[-1]["mean_return"])
    return runs[len(runs) // 2]


def bundle(run: sm.Run) -> None:
    agent, metadata = sm.load_agent(run), run.metadata
    summary = {key: metadata[key] for key in ("algo", "env", "seed", "eval_episodes", "versions")}
    summary |= {"timesteps": agent.timesteps, "mean_return": run.evaluations[-1]["mean_return"]}
    pretrained.save_pretrained(
        pretrained.ROOT / "sac" / metadata["env"], agent.model, agent.config.to_yaml(), summary
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-f", "--log-folder", type=Path, default=Path("logs/results"))
    parser.add_argument("--bundle", action="store_true")
    arguments = parser.parse_args()
    envs = [env for env in GOALS if finished(arguments.log_folder, env)]
    header = ["task", "mean", "seeds", "target", "stretch", "frames", "seconds"]
    print_table(header, (row(arguments.log_folder, env) for env in envs))
    for env in envs if arguments.bundle else ():
        bundle(median_run(arguments.log_folder, env))
    print(f"\n{hardware()}. Stock SAC: {stock_seconds():.0f} s for {_STOCK_TIMESTEPS:,} timesteps.")
