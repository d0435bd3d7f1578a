"""How commands choose a trained agent, and change its env."""

import argparse
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from sb3_mujoco.cli.parsing import (
    add_pairs,
    path,
    whole_number,
)
from sb3_mujoco.cli.run_flags import add_run_selection
from sb3_mujoco.config.env_options import Distractors, EnvOptions
from sb3_mujoco.config.layering import nest, parse_overrides
from sb3_mujoco.config.values import to_mapping
from sb3_mujoco.errors import InputError, RunError

if TYPE_CHECKING:
    from sb3_mujoco.evaluation.agent import Agent

logger = logging.getLogger(__name__)


def add_agent_selection(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "run",
        nargs="?",
        type=path,
        metavar="RUN",
        help="a run's folder, an agent file, hf://USER/REPO/FILE or an SB3 zip",
    )
    add_run_selection(parser)
    parser.add_argument(
        "--exp-id", type=int, metavar="N", help="the run's number (default, or 0: the newest)"
    )
    parser.add_argument(
        "--preset", metavar="NAME", help="the newest run with these presets, such as pixels"
    )
    which = parser.add_mutually_exclusive_group()
    which.add_argument(
        "--load-best", action="store_true", help="load the best checkpoint, not the last"
    )
    which.add_argument(
        "--load-checkpoint",
        type=whole_number,
        metavar="N",
        help="load the checkpoint of timestep N",
    )
    parser.add_argument(
        "--load-last-checkpoint",
        action="store_true",
        help="in Zoo's runs: the last checkpoint, not the final model",
    )
    parser.add_argument(
        "--device", default="cpu", help="the torch device: cpu, cuda, ... (default: %(default)s)"
    )


def add_env_changes(parser: argparse.ArgumentParser) -> None:
    modes = get_args(Distractors.model_fields["mode"].annotation)
    parser.add_argument(
        "--distractors",
        metavar="MODE",
        help=f"play under these visual distractors: {', '.join(modes)}",
    )
    add_pairs(
        parser,
        "--env-kwargs",
        "--eval-env-kwargs",
        "-params",
        text="change env keys, or the task's own arguments: episode_length:200",
    )


def env_changes(arguments: argparse.Namespace) -> dict[str, Any]:
    mode = {"distractors": arguments.distractors} if arguments.distractors else {}
    values = nest([*mode.items(), *parse_overrides(arguments.env_kwargs).items()])
    # As keywords, names such as `seed` would be taken for those of `Agent.evaluate`.
    changes = {k: v for k, v in values.items() if k in EnvOptions.model_fields}
    own = {key: value for key, value in values.items() if key not in changes}
    return {**changes, "env_kwargs": {**own, **to_mapping(changes.get("env_kwargs", {}))}}


def load_selected_agent(arguments: argparse.Namespace) -> "Agent":
    if arguments.run is None and not arguments.env:
        raise InputError(
            "Name a run's folder, or its algorithm and env: --algo sac --env dmc-cheetah-run"
        )
    if sum(map(bool, (arguments.run, arguments.exp_id, arguments.preset))) > 1:
        raise InputError("Name a run's folder, or use --exp-id or --preset, but only one of them.")

    from sb3_mujoco.interop.foreign_files import is_foreign
    from sb3_mujoco.loading.agents import load_agent
    from sb3_mujoco.loading.finding import names_for
    from sb3_mujoco.loading.hub import as_typed

    packages = tuple(arguments.gym_packages or ())
    if arguments.run is None and not arguments.algo:
        arguments.algo, arguments.env = names_for(arguments.log_folder, arguments.env, packages)
        logger.info("No --algo is given, so it is %s.", arguments.algo)
    folder = arguments.run or _find(arguments, packages)
    needs_names = arguments.run is not None or is_foreign(folder) or ".py:" in arguments.env
    agent = load_agent(
        folder,
        _checkpoint(arguments),
        trust=arguments.trust,
        device=arguments.device,
        gym_packages=packages,
        algo=arguments.algo,
        env=arguments.env if needs_names else None,
        env_kwargs=env_changes(arguments)["env_kwargs"] if "env_kwargs" in arguments else None,
    )
    logger.info("Loaded %s at %s timesteps", as_typed(folder), f"{agent.timesteps:,}")
    return agent


def _find(arguments: argparse.Namespace, packages: tuple[str, ...]) -> Path:
    """A run in the log folder or else, unless a particular one is meant, a bundled agent."""
    from sb3_mujoco.loading.configs import resolve_names
    from sb3_mujoco.loading.finding import find_bundled, find_run_with_preset, find_stored_run
    from sb3_mujoco.runs.files import DamagedError

    names, preset = (arguments.algo, arguments.env), arguments.preset
    try:
        if preset:
            algo, env = resolve_names(*names, packages)
            return find_run_with_preset(arguments.log_folder, algo, env, preset)
        return find_stored_run(arguments.log_folder, *names, arguments.exp_id, packages)
    except DamagedError:
        raise
    except RunError:
        if arguments.exp_id or arguments.load_checkpoint is not None:
            raise
        if (bundled := find_bundled(*resolve_names(*names, packages), preset)) is None:
            raise
    logger.warning(
        "%s has no such run, so this is the bundled pretrained agent.",
        arguments.log_folder,
    )
    return bundled


def _checkpoint(arguments: argparse.Namespace) -> str | int:
    if arguments.load_checkpoint is not None:
        return arguments.load_checkpoint
    if arguments.load_best:
        return "best"
    return "last_periodic" if arguments.load_last_checkpoint else "last"
