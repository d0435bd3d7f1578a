"""Search for hyperparameters, and confirm the best on fresh seeds."""

import argparse
import logging

from sb3_mujoco.cli.option_flags import add_flags, given
from sb3_mujoco.cli.parsing import command_line
from sb3_mujoco.cli.run_flags import add_run_flags, add_run_selection, overrides_and_options
from sb3_mujoco.config.schema import Config
from sb3_mujoco.errors import InputError
from sb3_mujoco.launch.options import LaunchOptions
from sb3_mujoco.processes import as_command
from sb3_mujoco.tuning.options import StudyOptions

logger = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(execute=execute)
    add_run_selection(parser)
    add_run_flags(parser)
    add_flags(parser, StudyOptions)
    add_flags(parser, LaunchOptions)


def execute(arguments: argparse.Namespace) -> int:
    if not (arguments.algo and arguments.env):
        raise InputError("Name an algorithm and an env: --algo sac --env dmc-cheetah-run")
    if arguments.n_timesteps is not None and (arguments.n_frames or arguments.n_seconds):
        raise InputError("A trial has one budget. Keep one of -n, --n-frames and --n-seconds.")
    from sb3_mujoco.loading.configs import new_config
    from sb3_mujoco.tuning.tune import check_study, tune

    if arguments.sampler == "auto":
        logger.warning("--sampler auto would download its code, so the sampler is tpe.")
    options = StudyOptions.parse(given(arguments, StudyOptions.flags()))
    launch = LaunchOptions.parse(given(arguments, LaunchOptions.flags()))
    config = new_config(
        arguments.algo, arguments.env, arguments.conf_file, *overrides_and_options(arguments)
    )
    if arguments.dry_run:
        print(config.model_copy(update={"search": check_study(config).block}).to_yaml(), end="")
        return 0
    result = tune(config, options, launch)
    best = str(result.storage.folder / "best.yml")
    words = ["--algo", config.algo, "--env", config.env, "--conf-file", best]
    if config.gym_packages:
        words += ["--gym-packages", *config.gym_packages]
    if config.trained_agent:
        words += ["-i", str(config.trained_agent)]
    if config.trust:
        words.append("--trust")
    print(f"{result.verdict}\nTrain the result with:\n  {command_line('train', *words)}")
    print(f"Browse the study with:\n  optuna-dashboard {as_command([str(result.storage)])}")
    if result.error is not None:
        raise result.error
    return 0 if result.signal_number is None else 128 + result.signal_number


def config_of_trial(arguments: argparse.Namespace) -> Config:
    from sb3_mujoco.loading.configs import resolve_names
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
