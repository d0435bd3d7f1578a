"""Replay a trained agent: in a window, as a video, or for its score."""

import argparse
import json
import logging
import sys
from contextlib import redirect_stdout
from functools import partial
from typing import TYPE_CHECKING

from sb3_mujoco.cli.agents import (
    add_agent_selection,
    add_env_changes,
    env_changes,
    load_selected_agent,
)
from sb3_mujoco.cli.parsing import path, whole_number
from sb3_mujoco.errors import RenderError

if TYPE_CHECKING:
    from sb3_mujoco.evaluation.agent import Agent
    from sb3_mujoco.evaluation.episodes import Scores

logger = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(execute=execute)
    add_agent_selection(parser)
    add_env_changes(parser)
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


def execute(arguments: argparse.Namespace) -> None:
    from sb3_mujoco.evaluation.video import check_video_path

    if arguments.video:
        check_video_path(arguments.video)
    with redirect_stdout(sys.stderr):  # Whatever an env prints stays out of the JSON.
        agent = load_selected_agent(arguments)
        scores, failure = _play(agent, arguments)
    _print_scores(scores, agent.timesteps, as_json=arguments.json)
    if failure is not None:
        raise failure
    if arguments.video:
        logger.info("Wrote %s", arguments.video)


def _play(agent: "Agent", arguments: argparse.Namespace) -> tuple["Scores", RenderError | None]:
    """The scores, and why the video that was asked for could not be made."""
    from sb3_mujoco.envs.rendering.backend import can_open_window

    window = not (arguments.no_render or arguments.video or arguments.json)
    if window and not can_open_window():
        logger.info("No window can be opened here. To see the agent, add --video agent.mp4")
        window = False
    n_episodes = 1 if arguments.video and arguments.n_episodes is None else arguments.n_episodes
    play = partial(
        agent.evaluate,
        n_episodes,
        arguments.seed,
        deterministic=not arguments.stochastic,
        **env_changes(arguments),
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
