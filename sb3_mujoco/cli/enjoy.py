"""Replay a trained agent: in a window, as a video, or for its score."""

import argparse
import json
import logging
import sys
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from sb3_mujoco.cli.parsing import add_run_selection, path, whole_number
from sb3_mujoco.errors import InputError, RenderError

if TYPE_CHECKING:
    from sb3_mujoco.evaluation.agent import Agent
    from sb3_mujoco.evaluation.episodes import Scores

logger = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(execute=execute)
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
    parser.add_argument(
        "--n-episodes",
        type=whole_number,
        metavar="N",
        help="default: as in the run's evaluations, or 1 for a video",
    )
    parser.add_argument(
        "--seed", type=whole_number, metavar="N", help="default: that of the run's evaluations"
    )
    parser.add_argument("--stochastic", action="store_true", help="sample actions, as in training")
    parser.add_argument("--no-render", action="store_true", help="open no window")
    parser.add_argument("--video", type=path, metavar="FILE", help="record an .mp4 or a .gif")
    parser.add_argument("--json", action="store_true", help="print the scores as JSON; no window")
    parser.add_argument("--device", default="cpu", help="cpu, cuda, ... (cpu)")


def execute(arguments: argparse.Namespace) -> None:
    if arguments.run is None and not (arguments.algo and arguments.env):
        raise InputError(
            "Name a run's folder, or its algorithm and env: --algo sac --env dmc-cheetah-run"
        )
    if arguments.run is not None and (arguments.algo or arguments.env or arguments.exp_id):
        raise InputError("Name a run's folder or use --algo, --env and --exp-id, but not both.")

    from sb3_mujoco.evaluation.video import check_video_path

    if arguments.video:
        check_video_path(arguments.video)
    with redirect_stdout(sys.stderr):  # Whatever an env prints stays out of the JSON.
        agent = _load(arguments)
        scores, failure = _play(agent, arguments)
    _print_scores(scores, agent.timesteps, as_json=arguments.json)
    if failure is not None:
        raise failure
    if arguments.video:
        logger.info("Wrote %s", arguments.video)


def _load(arguments: argparse.Namespace) -> "Agent":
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


def _play(agent: "Agent", arguments: argparse.Namespace) -> tuple["Scores", RenderError | None]:
    """The scores, and why the video that was asked for could not be made."""
    from sb3_mujoco.envs.rendering.backend import can_open_window

    window = not (arguments.no_render or arguments.video or arguments.json)
    if window and not can_open_window():
        logger.info("No window can be opened here. To see the agent, add --video agent.mp4")
        window = False
    n_episodes = 1 if arguments.video and arguments.n_episodes is None else arguments.n_episodes
    play = partial(
        agent.evaluate, n_episodes, arguments.seed, deterministic=not arguments.stochastic
    )
    try:
        return play(video=arguments.video, window=window), None
    except RenderError as error:
        return play(), error


def _print_scores(scores: "Scores", timesteps: int, *, as_json: bool) -> None:
    if not scores.returns:
        print("The window was closed before an episode ended.")
    elif as_json:
        summary = {"mean_return": scores.mean_return, "std_return": scores.std_return}
        print(json.dumps({**summary, **vars(scores), "timesteps": timesteps}))
    else:
        for number, (total, length) in enumerate(
            zip(scores.returns, scores.lengths, strict=True), 1
        ):
            print(f"Episode {number}: return {total:.1f} in {length} timesteps")
        print(f"Score: {scores.mean_return:.1f} +/- {scores.std_return:.1f}")
