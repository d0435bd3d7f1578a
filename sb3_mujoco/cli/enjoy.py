"""Replay a trained agent: in a window or a browser, as a video, or for its score."""

import argparse
import itertools
import json
import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext, redirect_stdout
from functools import partial
from typing import TYPE_CHECKING

from sb3_mujoco.cli.agents import (
    add_agent_selection,
    add_env_changes,
    env_changes,
    load_selected_agent,
)
from sb3_mujoco.cli.parsing import optional_number, optional_path, path, whole_number
from sb3_mujoco.cli.zoo_flags import add_unused_flags, note_unused_flags
from sb3_mujoco.errors import RenderError

if TYPE_CHECKING:
    from sb3_mujoco.evaluation.agent import Agent
    from sb3_mujoco.evaluation.episodes import Scores

logger = logging.getLogger(__name__)

_STEERED_FRAMES = 100_000  # A robot that is being steered starts anew only if it falls.


def configure(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(execute=execute)
    add_agent_selection(parser)
    add_env_changes(parser)
    parser.add_argument(
        "--n-episodes",
        type=whole_number,
        metavar="N",
        help="episodes to play (default: as in the run's evaluations, or 1 for a video)",
    )
    parser.add_argument(
        "--seed",
        type=whole_number,
        metavar="N",
        help="the first episode's seed (default: that of the run's evaluations)",
    )
    parser.add_argument("--stochastic", action="store_true", help="sample actions, as in training")
    parser.add_argument(
        "--deterministic", action="store_true", help="do not sample, which is the default"
    )
    parser.add_argument(
        "-n",
        "--n-timesteps",
        help="play episodes for so many timesteps",
        type=optional_number,
        metavar="N",
    )
    parser.add_argument(
        "--n-envs",
        help="episodes to play at once, with the same scores (default: 1)",
        type=whole_number,
        metavar="N",
    )
    parser.add_argument(
        "--num-threads",
        help="the number of threads that torch uses (default: 1)",
        type=whole_number,
        metavar="N",
    )
    parser.add_argument("--no-render", action="store_true", help="open no window")
    parser.add_argument(
        "--web",
        type=whole_number,
        nargs="?",
        const=0,
        metavar="PORT",
        help="show it in a browser until Ctrl-C, on 127.0.0.1 (default: the first free from 8080)",
    )
    parser.add_argument("--video", type=path, metavar="FILE", help="record an .mp4 or a .gif")
    parser.add_argument("--json", action="store_true", help="print the scores as JSON; no window")
    parser.add_argument(
        "--reward-log", type=optional_path, metavar="DIR", help="write a Monitor's CSV file there"
    )
    parser.add_argument(
        "--verbose",
        help="how much to print; 0 shows only warnings and the score (default: 1)",
        type=whole_number,
        metavar="N",
    )
    parser.add_argument("-P", "--progress", action="store_true", help="count episodes as they end")
    add_unused_flags(parser, "enjoy")


def execute(arguments: argparse.Namespace) -> None:
    from sb3_mujoco.evaluation.video import check_video_path

    note_unused_flags(arguments, "enjoy")
    if arguments.video:
        check_video_path(arguments.video)
    with redirect_stdout(sys.stderr):  # Whatever an env prints stays out of the JSON.
        agent = load_selected_agent(arguments)
        scores, failure = _play(agent, arguments)
    _print_scores(scores, agent.timesteps, arguments)
    if failure is not None:
        raise failure
    if arguments.video:
        logger.info("Wrote %s", arguments.video)


def _play(agent: "Agent", arguments: argparse.Namespace) -> tuple["Scores", RenderError | None]:
    """The scores, and why the video that was asked for could not be made."""
    from sb3_mujoco.envs.rendering.opengl import can_open_window

    is_served = arguments.web is not None
    window = not (arguments.no_render or arguments.video or arguments.json or is_served)
    if window and not can_open_window():
        logger.info("No window can be opened here. To see the agent, add --web or --video a.mp4")
        window = False
    has_limit = arguments.n_episodes is not None or arguments.n_timesteps is not None
    n_episodes, changes = arguments.n_episodes, env_changes(arguments)
    if not has_limit and (arguments.video or is_served):
        n_episodes = 1 if arguments.video else sys.maxsize
    if is_served and not has_limit:
        from sb3_mujoco.evaluation.walking import is_steerable  # It is slow to import.

        if is_steerable(agent):
            changes = {"episode_length": _STEERED_FRAMES, **changes}
    play = partial(
        agent.evaluate,
        n_episodes,
        arguments.seed,
        deterministic=not arguments.stochastic,
        max_timesteps=arguments.n_timesteps,
        n_envs=1 if arguments.n_envs is None else arguments.n_envs,
        num_threads=max(1, arguments.num_threads or 1),
        web=arguments.web,
        **changes,
    )
    with _episode_callback(agent, arguments) as on_episode:
        try:
            return play(video=arguments.video, window=window, on_episode=on_episode), None
        except RenderError as error:
            return play(on_episode=on_episode), error


@contextmanager
def _episode_callback(
    agent: "Agent", arguments: argparse.Namespace
) -> Iterator[Callable[[float, int], None]]:
    """Yields what --reward-log and --progress do with each episode."""
    from stable_baselines3.common.monitor import ResultsWriter

    from sb3_mujoco.runs.files import writing

    start, numbers, log = time.time(), itertools.count(1), None
    if folder := arguments.reward_log:
        with writing(folder):
            log = ResultsWriter(str(folder / "0"), {"t_start": start, "env_id": agent.config.env})

    def on_episode(total: float, length: int) -> None:
        if arguments.progress:
            print(f"Played {next(numbers)} episode(s) in {time.time() - start:.0f} s")
        if log:
            log.write_row({"r": total, "l": length, "t": round(time.time() - start, 6)})

    with closing(log) if log else nullcontext():
        yield on_episode


def _print_scores(scores: "Scores", timesteps: int, arguments: argparse.Namespace) -> None:
    if arguments.json:
        mean, std = (scores.mean_return, scores.std_return) if scores.returns else (None, None)
        summary = {"mean_return": mean, "std_return": std}
        lists = {
            k: v for k, v in vars(scores).items() if v or v == 0 or k in ("returns", "lengths")
        }
        print(json.dumps({**summary, **lists, "timesteps": timesteps}))
    elif not scores.returns:
        print("The play was over before an episode ended.")
    else:
        episodes = zip(scores.returns, scores.lengths, strict=True)
        for number, (total, length) in enumerate(episodes if arguments.verbose != 0 else (), 1):
            print(f"Episode {number}: return {total:.1f} in {length} timesteps")
        if scores.terms and arguments.verbose != 0:
            print("Terms:", ", ".join(f"{key} {x:.1f}" for key, x in scores.mean_terms.items()))
        if scores.success_rate is not None:
            print(f"Success rate: {scores.success_rate:.0%}")
        level = "" if scores.level is None else f" at level {scores.level:g}"
        print(f"Score: {scores.mean_return:.1f} +/- {scores.std_return:.1f}{level}")
