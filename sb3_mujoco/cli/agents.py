"""How commands choose a trained agent, and change its env."""

import argparse
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sb3_mujoco.cli.parsing import add_pairs, add_run_selection, path, whole_number
from sb3_mujoco.errors import InputError

if TYPE_CHECKING:
    from sb3_mujoco.evaluation.agent import Agent

logger = logging.getLogger(__name__)


def add_agent_selection(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "run",
        nargs="?",
        type=path,
        metavar="RUN",
        help="a run's folder, in place of --algo and --env",
    )
    add_run_selection(parser)
    parser.add_argument("--exp-id", type=int, metavar="N", help="the run's number (0: the newest)")
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--load-best", action="store_true", help="the best checkpoint, not the last")
    which.add_argument(
        "--load-checkpoint", type=whole_number, metavar="N", help="the checkpoint of timestep N"
    )
    parser.add_argument("--device", default="cpu", help="cpu, cuda, ... (cpu)")


def add_env_changes(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--distractors",
        metavar="MODE",
        help="none, color_easy, color_hard, video_easy or video_hard",
    )
    add_pairs(
        parser,
        "--env-kwargs",
        "--eval-env-kwargs",
        "-params",
        text="change env keys, or the task's own arguments: episode_length:200",
    )


def env_changes(arguments: argparse.Namespace) -> dict[str, Any]:
    from sb3_mujoco.config.env_options import EnvOptions
    from sb3_mujoco.config.layering import Layers, parse_overrides
    from sb3_mujoco.config.values import to_mapping

    layers = Layers()
    mode = {"distractors": arguments.distractors} if arguments.distractors else {}
    for key, value in [*mode.items(), *parse_overrides(arguments.env_kwargs).items()]:
        layers.set(key, value, "")
    # As keywords, names such as `seed` would be taken for those of `Agent.evaluate`.
    changes = {k: v for k, v in layers.values.items() if k in EnvOptions.model_fields}
    own = {key: value for key, value in layers.values.items() if key not in changes}
    return {**changes, "env_kwargs": {**own, **to_mapping(changes.get("env_kwargs", {}))}}


def load_selected_agent(arguments: argparse.Namespace) -> "Agent":
    if arguments.run is None and not (arguments.algo and arguments.env):
        raise InputError(
            "Name a run's folder, or its algorithm and env: --algo sac --env dmc-cheetah-run"
        )
    if arguments.run is not None and (arguments.algo or arguments.env or arguments.exp_id):
        raise InputError("Name a run's folder or use --algo, --env and --exp-id, but not both.")

    from sb3_mujoco.evaluation.agent import load_agent

    folder = arguments.run or _newest_run(arguments)
    checkpoint = "best" if arguments.load_best else arguments.load_checkpoint
    agent = load_agent(
        folder,
        "last" if checkpoint is None else checkpoint,
        trust=arguments.trust,
        device=arguments.device,
        gym_packages=arguments.gym_packages or (),
    )
    logger.info("Playing %s at %s timesteps", folder, f"{agent.timesteps:,}")
    return agent


def _newest_run(arguments: argparse.Namespace) -> Path:
    from sb3_mujoco.assembly.loading import find_stored_run

    packages = tuple(arguments.gym_packages or ())
    folder, number = arguments.log_folder, arguments.exp_id
    return find_stored_run(folder, arguments.algo, arguments.env, number, packages).path
