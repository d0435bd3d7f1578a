"""The flags that shape a run, which `train`, `tune` and `sweep` share."""

import argparse
from collections.abc import Iterable
from typing import Any

from sb3_mujoco.cli.parsing import NUMBER, SWITCH, add_pairs, optional_path, path

# RL Zoo's way to say "not set" is a negative number.
_UNSET_IF_NEGATIVE = ("seed", "n_timesteps", "num_threads")


def add_config_flags(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("what to train")
    group.add_argument("-n", "--n-timesteps", help="the budget, in place of the preset's", **NUMBER)
    add_pairs(
        group,
        "-params",
        "--hyperparams",
        text="override hyperparameters: gamma:0.98 policy_kwargs.net_arch:[64,64]",
    )
    add_pairs(group, "--env-kwargs", text="the task's own arguments, in place of `env_kwargs`")
    add_pairs(group, "--eval-env-kwargs", text="what differs in evaluation")
    group.add_argument(
        "-conf",
        "--conf-file",
        type=optional_path,
        metavar="FILE",
        help="a YAML file, a Python file or a module to replace the presets",
    )
    group.add_argument(
        "--preset", metavar="SET", help="drqv2 and sac_ae: cpu (the default) or paper"
    )
    group.add_argument(
        "-i",
        "--trained-agent",
        type=optional_path,
        metavar="RUN",
        help="start from the weights and statistics of a run, a checkpoint or an SB3 zip",
    )
    group.add_argument(
        "--dry-run", action="store_true", help="check and print what would run, and write nothing"
    )
    return group


def add_run_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("evaluating and saving")
    group.add_argument(
        "--eval-freq", help="timesteps between evaluations (25000; 0: none)", **NUMBER
    )
    group.add_argument("--eval-episodes", help="episodes per evaluation (5)", **NUMBER)
    group.add_argument("--n-eval-envs", help="envs that play them at once (1)", **NUMBER)
    group.add_argument(
        "--save-freq", help="timesteps between extra checkpoints (0: none)", **NUMBER
    )
    group.add_argument(
        "--video-freq", help="timesteps between recorded episodes (0: none)", **NUMBER
    )
    group.add_argument("--video-format", choices=["mp4", "gif"], help="of --video-freq (mp4)")
    group.add_argument("--keep-checkpoints", help="keep only the best and the N newest", **NUMBER)
    group.add_argument("-uuid", "--uuid", help="end the run's name with a UUID", **SWITCH)

    group = parser.add_argument_group("logging")
    group.add_argument(
        "--log-interval", help="episodes or rollouts per row of progress.csv (-2: none)", **NUMBER
    )
    group.add_argument("--verbose", help="0 shows only warnings (1)", **NUMBER)
    group.add_argument("-P", "--progress", help="show progress, even with --verbose 0", **SWITCH)
    group.add_argument(
        "-tb",
        "--tensorboard-log",
        type=optional_path,
        metavar="DIR",
        help="write the TensorBoard logs there too",
    )
    group.add_argument("--track", help="log to Weights & Biases too", **SWITCH)
    group.add_argument("--wandb-project-name", metavar="NAME", help="(sb3)")
    group.add_argument("--wandb-entity", metavar="NAME", help="the team")
    group.add_argument("--wandb-group", metavar="NAME", help="the group of runs")
    group.add_argument("-tags", "--wandb-tags", nargs="+", metavar="TAG", help="the run's tags")

    group = parser.add_argument_group("hardware")
    group.add_argument(
        "--vec-env",
        choices=["auto", "dummy", "subproc", "shmem", "envpool"],
        help="where envs run (auto)",
    )
    group.add_argument("--num-threads", help="torch's threads (by the networks' width)", **NUMBER)
    group.add_argument("--device", help="auto, cpu, cuda, cuda:1, ... (auto)")
    group.add_argument(
        "--scratch-folder",
        type=path,
        metavar="DIR",
        help="keep a replay buffer of images in a file there (default: in memory if it fits)",
    )


def add_launch_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("many runs at once")
    group.add_argument(
        "--n-jobs", help="runs at once (1; -1: one per core; on Ray, as many as fit)", **NUMBER
    )
    group.add_argument("--launcher", choices=["local", "ray"], help="where runs go (local)")
    group.add_argument(
        "--ray-address", metavar="ADDRESS", help="default: start Ray on this machine"
    )
    group.add_argument("--cpus-per-job", help="default: an equal share; on Ray, 1", **NUMBER)
    group.add_argument(
        "--gpus-per-job", type=float, metavar="N", help="on Ray; may be a fraction (0)"
    )


def given(arguments: argparse.Namespace, names: Iterable[str]) -> dict[str, Any]:
    """The flags among `names` that were set."""
    values = {name: getattr(arguments, name, None) for name in names}
    return {name: value for name, value in values.items() if not _is_unset(name, value)}


def _is_unset(name: str, value: Any) -> bool:
    is_negative = name in _UNSET_IF_NEGATIVE and value is not None and value < 0
    return value is None or is_negative or (name, value) == ("log_interval", -1)


def overrides_and_options(arguments: argparse.Namespace) -> tuple[dict[str, Any], dict[str, Any]]:
    """The hyperparameters that flags set, and the run options."""
    from sb3_mujoco.config.layering import nest, parse_overrides
    from sb3_mujoco.config.schema import RunOptions

    overrides = {**parse_overrides(arguments.hyperparams), **given(arguments, ["n_timesteps"])}
    for key in ("env_kwargs", "eval_env_kwargs"):
        if words := getattr(arguments, key):
            overrides[key] = nest(parse_overrides(words).items())
    return overrides, given(arguments, RunOptions.model_fields)
