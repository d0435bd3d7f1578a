"""Write a trained or a random agent's transitions to a dataset: an npz file, or Minari's folder."""

import argparse
from pathlib import Path
from typing import get_args

from sb3_mujoco.cli.agents import (
    add_agent_selection,
    add_env_changes,
    env_changes,
    load_selected_agent,
)
from sb3_mujoco.cli.parsing import path, whole_number
from sb3_mujoco.config.env_options import Pixels
from sb3_mujoco.errors import InputError

_NAMES = {"npz": Path("dataset.npz"), "minari": Path("dataset-v0")}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(execute=execute)
    add_agent_selection(parser)
    add_env_changes(parser)
    group = parser.add_argument_group("the dataset")
    group.add_argument("--random", action="store_true", help="act at random in --env; needs no run")
    group.add_argument("--stochastic", action="store_true", help="sample actions, as in training")
    group.add_argument(
        "-n",
        "--n-timesteps",
        type=whole_number,
        default=10_000,
        metavar="N",
        help="transitions to collect (default: %(default)s)",
    )
    group.add_argument(
        "--seed",
        type=whole_number,
        default=0,
        metavar="N",
        help="the seed of the env and the actions (default: %(default)s)",
    )
    group.add_argument("--frames", metavar="SIZE", help="also store images: 64, or HEIGHTxWIDTH")
    group.add_argument("--camera", help="the images' camera, by id or name")
    quality = Pixels.model_fields["quality"]
    group.add_argument(
        "--quality",
        choices=get_args(quality.annotation),
        help=f"the images' quality (default: {quality.default})",
    )
    group.add_argument(
        "-o",
        "--output",
        type=path,
        metavar="PATH",
        help="what to write (default: dataset.npz, or for Minari the folder dataset-v0)",
    )
    group.add_argument(
        "--format", choices=list(_NAMES), default="npz", help="the format (default: %(default)s)"
    )
    group.add_argument("--overwrite", action="store_true", help="replace an npz file at PATH")


def execute(arguments: argparse.Namespace) -> None:
    output, is_minari = arguments.output or _NAMES[arguments.format], arguments.format == "minari"
    if is_minari and arguments.frames:
        raise InputError("--frames needs --format npz.")
    if not is_minari and output.suffix != ".npz":
        raise InputError(f"Cannot write to '{output}'. End it with .npz, or add --format minari.")
    if not is_minari and output.exists() and not arguments.overwrite:
        raise InputError(f"{output} exists. Choose another name with -o, or add --overwrite.")
    if arguments.random and (arguments.run or arguments.algo or not arguments.env):
        raise InputError("--random takes --env, and no run or algorithm.")
    view = {"size": arguments.frames, "camera": arguments.camera, "quality": arguments.quality}
    view = {key: value for key, value in view.items() if value is not None}
    if view and "size" not in view:
        raise InputError("--camera and --quality are for the images of --frames SIZE.")

    from sb3_mujoco.evaluation import dataset
    from sb3_mujoco.evaluation.dataset_file import write_npz
    from sb3_mujoco.interop.minari_dataset import check_minari_path, write_minari

    if is_minari:
        check_minari_path(output)
    request = dataset.Request.parse(
        {"n_timesteps": arguments.n_timesteps, "seed": arguments.seed, "frames": view or None}
    )
    changes = env_changes(arguments)
    if arguments.random:
        packages = tuple(arguments.gym_packages or ())
        collected = dataset.collect_at_random(arguments.env, packages, changes, request)
    else:
        agent, deterministic = load_selected_agent(arguments), not arguments.stochastic
        collected = dataset.collect(agent, changes, request, deterministic=deterministic)
    (write_minari if is_minari else write_npz)(output, collected)
    episodes = collected.arrays["episode_starts"].sum()
    print(f"Wrote {request.n_timesteps:,} transitions of {episodes:,} episodes to {output}")
    if is_minari:
        print(f"Load it with:\n  minari.MinariDataset({str(output / 'data')!r})")
