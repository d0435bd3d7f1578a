"""List the envs, the algorithms and the runs."""

import argparse
import textwrap
from pathlib import Path

from sb3_mujoco.algorithms.table import ALGORITHMS
from sb3_mujoco.cli.parsing import format_table
from sb3_mujoco.cli.run_flags import add_log_folder
from sb3_mujoco.envs.families import listed_ids
from sb3_mujoco.errors import RunError
from sb3_mujoco.runs.folder import Run, all_runs


def configure(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(execute=execute)
    parser.add_argument(
        "what",
        nargs="?",
        choices=["envs", "algos", "algorithms", "runs"],
        help="default: all three",
    )
    add_log_folder(parser)


def execute(arguments: argparse.Namespace) -> None:
    algorithms = [[name, algorithm.summary] for name, algorithm in ALGORITHMS.items()]
    if arguments.what == "envs":
        print("\n".join(listed_ids()))
    elif arguments.what == "runs":
        print(_runs(arguments.log_folder))
    elif arguments.what:
        print(format_table(algorithms))
    else:
        envs = textwrap.fill("  ".join(listed_ids()), 98, break_on_hyphens=False)
        sections = {
            "Envs": envs,
            "Algorithms": format_table(algorithms),
            "Runs": _runs(arguments.log_folder),
        }
        print(
            "\n\n".join(
                f"{title}\n{textwrap.indent(text, '  ')}" for title, text in sections.items()
            )
        )


def _runs(log_folder: Path) -> str:
    rows = [[str(run.path), *_summary(run)] for run in all_runs(log_folder)]
    header = ["run", "status", "seed", "timesteps", "last score", "best score"]
    return format_table([header, *rows]) if rows else f"There are no runs in {log_folder}."


def _summary(run: Run) -> list[str]:
    try:
        metadata, status = run.metadata, run.status
        scores = [row["mean_return"] for row in run.evaluations]
    except (RunError, OSError):
        return ["unreadable", "", "", "", ""]
    shown = [f"{scores[-1]:.1f}", f"{max(scores):.1f}"] if scores else ["-", "-"]
    return [status, str(metadata["seed"]), f"{max(run.checkpoints, default=0):,}", *shown]
