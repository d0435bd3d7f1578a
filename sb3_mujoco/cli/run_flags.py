"""The flags that shape a run, which `train`, `tune` and `sweep` share."""

import argparse
from collections.abc import Iterable
from typing import Any

from sb3_mujoco.cli.parsing import NUMBER, add_pairs, path

# RL Zoo's way to say "not set" is -1.
_UNSET_BY_MINUS_ONE = ("seed", "n_timesteps", "num_threads", "log_interval")


def add_config_flags(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("what to train")
    group.add_argument("-n", "--n-timesteps", help="the budget, in place of the preset's", **NUMBER)
    add_pairs(
        group,
        "-params",
        "--hyperparams",
        text="override hyperparameters: gamma:0.98 policy_kwargs.net_arch:[64,64]",
    )
    group.add_argument(
        "-conf", "--conf-file", type=path, metavar="FILE", help="a YAML file to replace the presets"
    )
    group.add_argument(
        "--preset", metavar="SET", help="drqv2 and sac_ae: cpu (the default) or paper"
    )
    group.add_argument(
        "-i",
        "--trained-agent",
        type=path,
        metavar="RUN",
        help="start from the weights and statistics of a run, or of one of its checkpoints",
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
    group.add_argument(
        "--save-freq", help="timesteps between extra checkpoints (0: none)", **NUMBER
    )
    group.add_argument(
        "--video-freq", help="timesteps between recorded episodes (0: none)", **NUMBER
    )
    group.add_argument("--video-format", choices=["mp4", "gif"], help="(mp4)")
    group.add_argument("--keep-checkpoints", help="keep only the best and the N newest", **NUMBER)
    group.add_argument(
        "--log-interval", help="episodes (off-policy) or rollouts per row of progress.csv", **NUMBER
    )
    group.add_argument("--verbose", help="0 shows only warnings (1)", **NUMBER)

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
    group.add_argument("--n-jobs", help="runs at once (1; on Ray, as many as fit)", **NUMBER)
    group.add_argument("--launcher", choices=["local", "ray"], help="(local)")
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
    return {
        name: value
        for name, value in values.items()
        if value is not None and not (name in _UNSET_BY_MINUS_ONE and value == -1)
    }


def overrides_and_options(arguments: argparse.Namespace) -> tuple[dict[str, Any], dict[str, Any]]:
    """The hyperparameters that flags set, and the run options."""
    from sb3_mujoco.config.layering import parse_overrides
    from sb3_mujoco.config.schema import RunOptions

    overrides = {**parse_overrides(arguments.hyperparams), **given(arguments, ["n_timesteps"])}
    return overrides, given(arguments, RunOptions.model_fields)
