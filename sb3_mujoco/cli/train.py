"""Train an agent, or resume a run."""

import argparse
import logging
from typing import TYPE_CHECKING

from sb3_mujoco.cli import tune
from sb3_mujoco.cli.option_flags import add_flags, flag_name, given, heading
from sb3_mujoco.cli.parsing import command_line, default_algorithm, path, whole_number
from sb3_mujoco.cli.run_flags import add_run_flags, add_run_selection, overrides_and_options
from sb3_mujoco.cli.zoo_flags import add_unused_flags, note_unused_flags
from sb3_mujoco.config.flags import Group
from sb3_mujoco.config.schema import Config
from sb3_mujoco.errors import InputError, Interrupted
from sb3_mujoco.launch.options import LaunchOptions
from sb3_mujoco.tuning.options import StudyOptions

if TYPE_CHECKING:
    from sb3_mujoco.runs.folder import Run


logger = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(execute=execute)
    add_run_selection(parser)
    add_run_flags(parser)
    group = heading(parser, Group.TRAINING)
    group.add_argument(
        "--resume",
        nargs="?",
        const=True,
        type=path,
        metavar="RUN",
        help="continue RUN; without RUN, continue or start the run of these arguments",
    )
    group.add_argument(
        "--optimize",
        "-optimize",
        "--optimize-hyperparameters",
        action="store_true",
        help="search for hyperparameters, as `sb3-mujoco tune` does",
    )
    group.add_argument(
        "--trial-id",
        help="train the config of this trial of a study",
        type=whole_number,
        metavar="N",
    )
    add_flags(parser, StudyOptions)
    add_flags(parser, LaunchOptions)
    add_unused_flags(parser, "train")


def execute(arguments: argparse.Namespace) -> int:
    named_run = arguments.resume not in (None, True)
    note_unused_flags(arguments, "train")
    if not named_run:
        default_algorithm(arguments)
    if arguments.optimize:
        if named_run or arguments.trial_id is not None:
            raise InputError("--optimize continues its study by itself, and takes no run or trial.")
        return tune.execute(arguments)
    _note_study_flags(arguments)
    if not named_run and not (arguments.algo and arguments.env):
        raise InputError("Name an algorithm and an env: --algo sac --env dmc-cheetah-run")

    from sb3_mujoco.runs.folder import Run
    from sb3_mujoco.training import api, resume, start

    run = Run(arguments.resume) if named_run else None
    config = _config(arguments, run)
    if arguments.dry_run:
        if run is not None:
            resume.check_changes(run, resume.with_stored_options(run, config))
        start.check(config)
        print(config.to_yaml(), end="")
        return 0
    try:
        run = (
            resume.resume_as(run, config)
            if run
            else api.train(config, resume=bool(arguments.resume))
        )
    except Interrupted as stop:
        again = command_line("train", "--resume", str(stop.path), *_consent(Run(stop.path)))
        print(f"Stopped and saved. Continue with:\n  {again}")
        return stop.exit_status
    _print_result(run)
    return 0


def _note_study_flags(arguments: argparse.Namespace) -> None:
    """Without this, a forgotten --optimize would train one run and say nothing."""
    keys = {*StudyOptions.flags(), *LaunchOptions.flags()}
    if arguments.trial_id is not None:
        keys -= {"study_name", "storage"}
    if unused := [flag_name(key) for key in given(arguments, sorted(keys))]:
        logger.warning(
            "Without --optimize one run is trained, and %s is not used.", ", ".join(unused)
        )


def _config(arguments: argparse.Namespace, run: "Run | None") -> Config:
    from sb3_mujoco.loading.configs import new_config, stored_config

    overrides, options = overrides_and_options(arguments)
    if run is not None:
        return stored_config(
            run,
            overrides,
            options,
            trust=arguments.trust,
            algo=arguments.algo,
            env=arguments.env,
            conf_file=arguments.conf_file,
        )
    if arguments.trial_id is not None:
        return tune.config_of_trial(arguments)
    return new_config(arguments.algo, arguments.env, arguments.conf_file, overrides, options)


def _print_result(run: "Run") -> None:
    from sb3_mujoco.runs.sources import evaluations_of_present_task

    if rows := evaluations_of_present_task(run):
        last, best = rows[-1], max(rows, key=lambda row: row["mean_return"])
        print(
            f"Score: {last['mean_return']:.1f} +/- {last['std_return']:.1f} at "
            f"{last['timesteps']:,.0f} timesteps (best: {best['mean_return']:.1f} at "
            f"{best['timesteps']:,.0f})"
        )
    print(f"Replay with:\n  {command_line('enjoy', str(run.path), *_consent(run))}")


def _consent(run: "Run") -> list[str]:
    """The flag without which the run would not open."""
    from sb3_mujoco.loading.configs import needs_trust

    return ["--trust"] if needs_trust(run) else []
