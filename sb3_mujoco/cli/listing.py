"""List the envs, the algorithms, the bundled agents and the runs."""

import argparse
import textwrap
from pathlib import Path

from sb3_mujoco.algorithms.table import ALGORITHMS
from sb3_mujoco.cli.parsing import format_table
from sb3_mujoco.cli.run_flags import add_log_folder
from sb3_mujoco.config.extras import has_extra
from sb3_mujoco.envs.sources import FAMILIES
from sb3_mujoco.errors import RunError
from sb3_mujoco.runs.folder import Run, all_runs
from sb3_mujoco.runs.pretrained import all_pretrained, pretrained_path
from sb3_mujoco.runs.sources import evaluations_of_present_task

_TITLES = {"envs": "Envs", "algorithms": "Algorithms", "agents": "Bundled agents", "runs": "Runs"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(execute=execute)
    parser.add_argument(
        "what",
        nargs="?",
        choices=["envs", "algos", "algorithms", "agents", "runs"],
        help="default: all of them",
    )
    add_log_folder(parser)


def execute(arguments: argparse.Namespace) -> None:
    if arguments.what == "envs":
        print("\n".join(_env_ids()))
        return
    sections = {
        "envs": lambda: _wrapped(_env_ids()),
        "algorithms": lambda: format_table([[k, row.summary] for k, row in ALGORITHMS.items()]),
        "agents": _bundled_agents,
        "runs": lambda: _runs(arguments.log_folder),
    }
    if arguments.what:
        print(sections[arguments.what.replace("algos", "algorithms")]())
        return
    texts = (f"{_TITLES[key]}\n{textwrap.indent(text(), '  ')}" for key, text in sections.items())
    print("\n\n".join(texts))


def _env_ids() -> list[str]:
    """Of every family that is installed."""
    return [
        env_id
        for family in FAMILIES.values()
        if family.extra is None or has_extra(family.extra)
        for env_id in family.ids()
    ]


def _wrapped(words: list[str]) -> str:
    return textwrap.fill("  ".join(words), 98, break_on_hyphens=False)


def _bundled_agents() -> str:
    from sb3_mujoco.runs.agent_file import read_agent_file

    rows = []
    for algo, env, preset in all_pretrained():
        summary = read_agent_file(pretrained_path(algo, env, preset)).summary
        figures = f"{summary['timesteps']:,}", f"{summary['mean_return']:.1f}"
        rows.append([algo, env, *figures, preset or ""])
    return format_table([["algo", "env", "timesteps", "score", "preset"], *rows])


def _runs(log_folder: Path) -> str:
    rows = [[str(run.path), *_summary(run)] for run in all_runs(log_folder)]
    header = ["run", "status", "seed", "timesteps", "last score", "best score", "label"]
    if not any(row[-1] for row in rows):
        header[-1] = ""
    return format_table([header, *rows]) if rows else f"There are no runs in {log_folder}."


def _summary(run: Run) -> list[str]:
    try:
        metadata, status = run.metadata, run.status
        scores = [row["mean_return"] for row in evaluations_of_present_task(run)]
    except (RunError, OSError):
        return ["unreadable", "", "", "", "", ""]
    shown = [f"{scores[-1]:.1f}", f"{max(scores):.1f}"] if scores else ["-", "-"]
    timesteps, label = f"{max(run.checkpoints, default=0):,}", str(metadata.get("label") or "")
    return [status, str(metadata["seed"]), timesteps, *shown, label]
