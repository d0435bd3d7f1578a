"""Train algorithms x envs x a grid of values x seeds. Run again, it does only what is left."""

import argparse
from functools import partial
from typing import TYPE_CHECKING

from sb3_mujoco.cli.option_flags import add_flags, given
from sb3_mujoco.cli.parsing import add_pairs, format_table, whole_number
from sb3_mujoco.cli.run_flags import (
    add_consent,
    add_log_folder,
    add_run_flags,
    overrides_and_options,
)
from sb3_mujoco.config.layering import parse_overrides
from sb3_mujoco.launch.options import LaunchOptions

if TYPE_CHECKING:
    from sb3_mujoco.launch.jobs import Outcome
    from sb3_mujoco.runs.folder import Run


def configure(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(execute=execute)
    parser.add_argument(
        "--algos",
        "--algo",
        nargs="+",
        required=True,
        metavar="ALGO",
        help="the algorithms; `sb3-mujoco list algos` shows them",
    )
    parser.add_argument(
        "--envs",
        "--env",
        nargs="+",
        required=True,
        metavar="ENV",
        help="the tasks, as ids or as globs in quotes: 'dmc-walker-*'",
    )
    parser.add_argument(
        "--seeds",
        "--seed",
        nargs="+",
        type=whole_number,
        default=[1, 2, 3],
        metavar="N",
        help="train one run with each of these seeds (default: 1 2 3)",
    )
    add_pairs(
        parser,
        "--grid",
        text="train every combination of these hyperparameters: 'gamma:[0.9,0.99]' 'n_steps:[1,3]'",
    )
    add_log_folder(parser)
    add_consent(parser)
    add_run_flags(parser, without=["seed"])
    add_flags(parser, LaunchOptions)


def execute(arguments: argparse.Namespace) -> int:
    from sb3_mujoco.launch.sweep import plan_sweep, run_sweep

    launch = LaunchOptions.parse(given(arguments, LaunchOptions.flags()))
    sweep = plan_sweep(
        arguments.algos,
        arguments.envs,
        arguments.seeds,
        arguments.conf_file,
        *overrides_and_options(arguments),
        parse_overrides(arguments.grid),
        partial(print, flush=True),
    )
    signal_number = None if arguments.dry_run else run_sweep(sweep, launch)
    rows = [[name, *_summary(sweep.outcomes.get(name))] for name in sweep.names]
    print(format_table([["run", "status", "score", ""], *rows]))
    if signal_number is not None:
        print("Stopped and saved. The same command continues the sweep.")
        return 128 + signal_number
    return int(any(outcome.ending != "done" for outcome in sweep.outcomes.values()))


def _summary(outcome: "Outcome[Run] | None") -> list[str]:
    if outcome is None:
        return ["to do", "", ""]
    if outcome.result is None:
        status = "stopped" if outcome.ending == "stopped" else "FAILED"
        return [status, "", outcome.message.strip().rpartition("\n")[2]]
    scores = [f"{row['mean_return']:.1f}" for row in outcome.result.evaluations]
    return [outcome.message or "finished", "".join(scores[-1:]), str(outcome.result.path)]
