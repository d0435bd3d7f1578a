"""Search for hyperparameters, and confirm the best on fresh seeds."""

import argparse
import logging
import shlex
from typing import TYPE_CHECKING

from sb3_mujoco.cli.parsing import NUMBER, SWITCH, add_run_selection, command_line, path
from sb3_mujoco.cli.run_flags import (
    add_config_flags,
    add_launch_flags,
    add_run_flags,
    given,
    overrides_and_options,
)
from sb3_mujoco.errors import InputError

if TYPE_CHECKING:
    from sb3_mujoco.config.schema import Config


logger = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(execute=execute)
    add_run_selection(parser)
    add_config_flags(parser).add_argument("--seed", help="of the search and its trials", **NUMBER)
    add_study_flags(parser)
    add_run_flags(parser)


def add_study_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("hyperparameter search")
    group.add_argument("--study-name", metavar="NAME", help="default: ALGO_ENV")
    group.add_argument(
        "--storage", metavar="URL", help="postgresql://...; default: a file in the study's folder"
    )
    group.add_argument("--n-trials", help="trials in this call, over all workers (50)", **NUMBER)
    group.add_argument("--max-total-trials", help="stop when the study has this many", **NUMBER)
    group.add_argument("--timeout", type=float, metavar="SECONDS", help="for the whole study")
    group.add_argument("--n-frames", help="a trial's budget in frames, in place of -n", **NUMBER)
    group.add_argument("--n-seconds", type=float, metavar="N", help="or in seconds on this machine")
    group.add_argument("--n-evaluations", help="evaluations per trial (5)", **NUMBER)
    group.add_argument(
        "--sampler",
        choices=["tpe", "random", "auto"],
        help="draws the parameters (tpe; auto is tpe)",
    )
    group.add_argument(
        "--pruner", choices=["median", "halving", "none"], help="stops weak trials (median)"
    )
    group.add_argument(
        "--n-startup-trials", help="before sampler and pruner use the scores (10)", **NUMBER
    )
    group.add_argument("--confirm-trials", help="top trials to train again (3)", **NUMBER)
    group.add_argument("--confirm-seeds", help="fresh seeds for each (3; 0: none)", **NUMBER)
    group.add_argument(
        "--optimization-log-path", type=path, metavar="DIR", help="keep the trials' runs there"
    )
    group.add_argument("--no-optim-plots", help="draw no plots", **SWITCH)
    add_launch_flags(parser)


def execute(arguments: argparse.Namespace) -> int:
    if not (arguments.algo and arguments.env):
        raise InputError("Name an algorithm and an env: --algo sac --env dmc-cheetah-run")
    if given(arguments, ["n_timesteps"]) and (arguments.n_frames or arguments.n_seconds):
        raise InputError("A trial has one budget. Keep one of -n, --n-frames and --n-seconds.")
    from sb3_mujoco.launch.options import LaunchOptions
    from sb3_mujoco.loading.configs import new_config
    from sb3_mujoco.tuning.options import StudyOptions
    from sb3_mujoco.tuning.tune import check_study, tune

    if arguments.sampler == "auto":
        logger.warning("--sampler auto would download its code, so the sampler is tpe.")
        arguments.sampler = "tpe"
    options = StudyOptions.parse(given(arguments, StudyOptions.model_fields))
    launch = LaunchOptions.parse(given(arguments, LaunchOptions.model_fields))
    config = new_config(
        arguments.algo, arguments.env, arguments.conf_file, *overrides_and_options(arguments)
    )
    if arguments.dry_run:
        print(config.model_copy(update={"search": check_study(config).block}).to_yaml(), end="")
        return 0
    result = tune(config, options, launch)
    best = str(result.storage.folder / "best.yml")
    words = ["--algo", config.algo, "--env", config.env, "--conf-file", best]
    words += ["--gym-packages", *config.gym_packages] if config.gym_packages else []
    words += ["-i", str(config.trained_agent)] if config.trained_agent else []
    words += ["--trust"] if config.trust else []
    print(f"{result.verdict}\nTrain the result with:\n  {command_line('train', *words)}")
    print(f"Browse the study with:\n  optuna-dashboard {shlex.quote(str(result.storage))}")
    if result.error is not None:
        raise result.error
    return 0 if result.signal_number is None else 128 + result.signal_number


def config_of_trial(arguments: argparse.Namespace) -> "Config":
    from sb3_mujoco.loading.configs import resolve_names
    from sb3_mujoco.tuning.options import StudyOptions
    from sb3_mujoco.tuning.stored_trial import trial_config
    from sb3_mujoco.tuning.tune import storage_for

    if arguments.conf_file:
        raise InputError("--trial-id brings its own hyperparameters. Leave out --conf-file.")
    identity = resolve_names(arguments.algo, arguments.env, tuple(arguments.gym_packages or ()))
    study = StudyOptions.parse(given(arguments, ("study_name", "storage")))
    storage = storage_for(arguments.log_folder, *identity, study)
    return trial_config(
        storage,
        arguments.trial_id,
        identity,
        *overrides_and_options(arguments),
        trust=arguments.trust,
    )
