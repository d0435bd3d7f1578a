"""The tables of docs/results.md, from the runs that its commands leave in two log folders.

With --bundle, it also copies the actor of each task's median seed into the package.
"""

import argparse
import statistics
from pathlib import Path

import sb3_mujoco as sm
from sb3_mujoco.reports.published import SOURCES, published_curves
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
#: Other tasks, which are held against published SAC at 500,000 frames.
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
#: After 1,000,000 frames.
FULL_LENGTH = {
    ("sac", "dmc-cheetah-run"): 850,
    ("sac", "HalfCheetah-v5"): 9500,
    ("ppo", "Hopper-v5"): 2400,
}


def finished(folder: Path, env: str, algo: str = "sac") -> list[sm.Run]:
    runs = [run for run in runs_of(folder, algo, env) if run.status == "finished"]
    if not runs:
        raise SystemExit(f"{folder} has no finished {algo} run on {env}. See docs/results.md.")
    return sorted(runs, key=lambda run: run.metadata["seed"])


def last(runs: list[sm.Run], column: str) -> list[float]:
    return [run.evaluations[-1][column] for run in runs]


def listed(numbers: list[float]) -> str:
    return " / ".join(f"{number:,.0f}" for number in numbers)


def against(score: float, target: int) -> str:
    return f"{target:,}{'' if score >= target else ': MISSED'}"


def row(folder: Path, env: str, limit: float) -> list[str]:
    runs, (target, stretch) = finished(folder, env), GOALS[env]
    scores, seconds = last(runs, "mean_return"), last(runs, "wall_seconds")
    mean = statistics.mean(scores)
    return [
        env,
        f"**{mean:.0f}**",
        listed(scores),
        against(mean, target),
        f"{stretch}{': reached' if mean >= stretch else ''}",
        listed(last(runs[:1], "frames")),
        listed(seconds) + ("" if max(seconds) <= limit else ": TOO SLOW"),
    ]


def published_sac(env: str) -> int:
    (curve,) = (c for c in published_curves(env, {"state"}) if c.source == SOURCES["pytorch_sac"])
    return round(curve.returns[curve.frames.index(500_000)])


def other_row(folder: Path, env: str) -> list[str]:
    runs = finished(folder, env)
    scores = last(runs, "mean_return")
    return [
        env,
        "no" if env in UNTUNED else "yes",
        listed(scores),
        against(statistics.mean(scores), published_sac(env)),
        listed(last(runs, "frames")),
    ]


def full_length_row(folder: Path, algo: str, env: str) -> list[str]:
    runs = finished(folder, env, algo)
    scores = last(runs, "mean_return")
    return [
        f"{algo} on {env}",
        listed([run.metadata["seed"] for run in runs]),
        listed(scores),
        against(statistics.mean(scores), FULL_LENGTH[algo, env]),
        listed([seconds / 60 for seconds in last(runs, "wall_seconds")]),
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
    parser.add_argument("--presets", type=Path, default=Path("logs/presets"))
    parser.add_argument("--stock", type=Path, default=Path("logs/stock"))
    parser.add_argument("--bundle", action="store_true")
    arguments = parser.parse_args()
    presets = arguments.presets
    limit = min(last(finished(arguments.stock, "dmc-cheetah-run"), "wall_seconds"))
    print(f"{hardware()}. Stock SAC took {limit:.0f} s.")
    print_table(
        ["task", "mean", "by seed", "target", "stretch", "frames", "seconds"],
        (row(presets, env, limit) for env in GOALS),
    )
    print_table(
        ["task", "tuned on", "score", "published SAC", "frames"],
        (other_row(presets, env) for env in UNTUNED + ALSO_TUNED),
    )
    print_table(
        ["preset", "seeds", "score", "target", "minutes"],
        (full_length_row(presets, *names) for names in FULL_LENGTH),
    )
    for env in GOALS if arguments.bundle else ():
        bundle(median_run(presets, env))
