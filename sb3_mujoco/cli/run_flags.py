"""The flags that say which run is meant and what shapes it, which several commands share."""

import argparse
from collections.abc import Collection

from sb3_mujoco.cli.option_flags import add_flag, add_flags, given, heading
from sb3_mujoco.cli.parsing import add_pairs, optional_path
from sb3_mujoco.config.flags import Group
from sb3_mujoco.config.layering import nest, parse_overrides
from sb3_mujoco.config.schema import Hyperparameters, RunOptions


def add_run_selection(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--algo",
        help="a name from `sb3-mujoco list algos`, or your own module:Class or file.py:Class",
    )
    parser.add_argument(
        "--env", help="the task: dmc-cheetah-run, HalfCheetah-v5, or your own file.py:Class"
    )
    add_log_folder(parser)
    add_consent(parser)


def add_log_folder(parser: argparse.ArgumentParser) -> None:
    add_flag(parser, RunOptions, "log_folder")
    parser.set_defaults(log_folder=RunOptions.model_fields["log_folder"].default)


def add_consent(parser: argparse.ArgumentParser) -> None:
    add_flag(parser, RunOptions, "trust")
    add_flag(parser, RunOptions, "gym_packages")
    parser.set_defaults(trust=False)


def add_run_flags(parser: argparse.ArgumentParser, without: Collection[str] = ()) -> None:
    """The flags of every command that trains, but for the run options in `without`."""
    add_flags(parser, Hyperparameters)
    group = heading(parser, Group.TRAINING)
    add_pairs(
        group,
        "-params",
        "--hyperparams",
        text="override hyperparameters: gamma:0.98 policy_kwargs.net_arch:[64,64]",
    )
    add_pairs(group, "--env-kwargs", text="the task's own arguments, in place of `env_kwargs`")
    add_pairs(group, "--eval-env-kwargs", text="env keys and arguments that differ in evaluation")
    group.add_argument(
        "-conf",
        "--conf-file",
        "--conf",
        type=optional_path,
        action=_AppendUnlessEmpty,
        metavar="FILE",
        help="a YAML file, a Python file or a module that replaces the presets, unless it sets "
        "keep_presets; repeat the flag to lay one file on another",
    )
    add_flags(parser, RunOptions, without)
    group.add_argument(
        "--dry-run", action="store_true", help="check and print what would run, and write nothing"
    )


class _AppendUnlessEmpty(argparse.Action):
    """An empty name is RL Zoo's way to give the flag and mean "no file"."""

    def __call__(
        self, parser: object, namespace: argparse.Namespace, value: object, flag: object = None
    ) -> None:
        if value:
            setattr(namespace, self.dest, [*(getattr(namespace, self.dest) or ()), value])


def overrides_and_options(
    arguments: argparse.Namespace,
) -> tuple[dict[str, object], dict[str, object]]:
    """The hyperparameters that flags set, and the run options."""
    overrides = parse_overrides(arguments.hyperparams) | given(arguments, Hyperparameters.flags())
    for key in ("env_kwargs", "eval_env_kwargs"):
        if words := getattr(arguments, key):
            overrides[key] = nest(parse_overrides(words).items())
    return overrides, given(arguments, RunOptions.flags())
