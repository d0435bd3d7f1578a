"""A trained agent, with what it needs to act and to be scored."""

import itertools
import logging
import sys
from collections.abc import Callable
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecEnv, unwrap_vec_wrapper

from sb3_mujoco.build.envs import build_evaluation_env
from sb3_mujoco.config.schema import Config
from sb3_mujoco.envs.vec.encode import VecEncode
from sb3_mujoco.envs.vec.frame_stack import FrameStack, Stacker
from sb3_mujoco.errors import InputError
from sb3_mujoco.evaluation.episodes import Scores, evaluation_seed, play_episodes
from sb3_mujoco.evaluation.observations import Observation, RecurrentState
from sb3_mujoco.evaluation.video import recording
from sb3_mujoco.privileged import padded
from sb3_mujoco.resolve.plan import Plan
from sb3_mujoco.runs.names import short_name

logger = logging.getLogger(__name__)


class _StackState(NamedTuple):
    frames: Observation
    recurrent: RecurrentState


class Agent:
    """A model with the normalization of its checkpoint. Get one from `load_agent`.

    :ivar model: the SB3 model, which expects normalized observations.
    :ivar config: the run's config.
    :ivar timesteps: how long it had trained.
    """

    def __init__(self, model: BaseAlgorithm, config: Config, timesteps: int) -> None:
        assert model.env is not None
        self.model = model
        self.config = config
        self.timesteps = timesteps
        self._env = model.env
        #: Whether it has all that training made, and not only what acting needs.
        self._is_whole = True
        encoding = unwrap_vec_wrapper(self._env, VecEncode)
        self._encoding = encoding if isinstance(encoding, VecEncode) else None
        stack = unwrap_vec_wrapper(self._env, FrameStack)
        self._stacker = stack.stacker if isinstance(stack, FrameStack) else None

    @property
    def _plan(self) -> Plan:
        """Anew for each use, since the user's files may have been edited."""
        return Plan.of(self.config)

    @property
    def _late_stacker(self) -> Stacker | None:
        """The stack of an agent that normalizes first, and so takes one frame at a time."""
        stack = self.config.frame_stack
        return self._stacker if stack and stack.normalize_first else None

    def predict(
        self,
        observation: Observation,
        state: Any = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = True,
        *,
        privileged: np.ndarray | None = None,
    ) -> tuple[np.ndarray, Any]:
        """The action for a raw observation, or a batch of them, and the next `state`.

        `state` holds the memory of a recurrent agent and the earlier frames of a stacking one.
        Pass None, or mark `episode_start`, when an episode begins. Observations that are already
        stacked are taken as they are. Only an agent with `privileged: actor` uses `privileged`.
        """
        frames = None
        if self._encoding and _is_shaped_like(observation, self._encoding.venv.observation_space):
            observation = self._encoding.encode(observation)
        normalizer = self.model.get_vec_normalize_env()
        is_frame = self._stacker and _is_shaped_like(observation, self._stacker.frame_space)
        if normalizer and self._late_stacker:
            if not is_frame:
                raise InputError("This agent normalizes before it stacks. Give it single frames.")
            observation, normalizer = normalizer.normalize_obs(observation), None
        if self._stacker and is_frame:
            earlier, state = state or (None, None)
            frames = observation = self._stacker.advance(earlier, observation, episode_start)
        if privileged is not None and self.config.privileged == "actor":
            observation = np.concatenate((np.asarray(observation), privileged), axis=-1)
        elif self.config.privileged == "actor" and not _is_shaped_like(
            observation, self.model.observation_space
        ):
            raise InputError('This agent also needs privileged=info["privileged_observation"].')
        observation = padded(observation, self.model.observation_space)
        if normalizer:
            observation = normalizer.normalize_obs(observation)
        action, state = self.model.predict(observation, state, episode_start, deterministic)
        return action, state if frames is None else _StackState(frames, state)

    def make_env(self, render_mode: str | None = None, **env_changes: object) -> VecEnv:
        """One env with the run's wrappers, frozen statistics and raw rewards, for `model`.

        :param env_changes: as in `eval_env_kwargs`, such as `distractors="color_hard"`.
        """
        return build_evaluation_env(self._plan, self._env, render_mode, env_changes)

    def evaluate(
        self,
        n_episodes: int | None = None,
        seed: int | None = None,
        *,
        deterministic: bool = True,
        video: str | PathLike[str] | None = None,
        window: bool = False,
        web: int | None = None,
        max_timesteps: int | None = None,
        n_envs: int = 1,
        num_threads: int = 1,
        on_episode: Callable[[float, int], object] = lambda *_: None,
        **env_changes: object,
    ) -> Scores:
        """Play episode `i` from `seed + i`. By default these are the run's evaluation episodes.

        :param video: an .mp4 or .gif file to record them in.
        :param window: show them live. Closing the window ends the play.
        :param web: show them live in a browser, at this port of 127.0.0.1. 0 takes a free one.
        :param max_timesteps: stop after so many in each env. Without `n_episodes`, play until then.
        :param n_envs: play so many episodes at once, with the same scores.
        :param num_threads: torch's. More than one can change the rounding, and so the scores.
        :param on_episode: gets the return and the length of each episode.
        :param env_changes: as in `make_env`.
        """
        if n_episodes is None:
            n_episodes = self.config.eval_episodes if max_timesteps is None else sys.maxsize
        seed = evaluation_seed(self.config.seed or 0) if seed is None else seed
        for name, count in (
            ("episodes", n_episodes),
            ("timesteps", max_timesteps),
            ("envs", n_envs),
        ):
            if count is not None and count < 1:
                raise InputError(f"The number of {name} must be at least 1, not {count}.")
        render_mode = "rgb_array" if video or web is not None else "human" if window else None
        if render_mode and n_envs > 1:
            logger.info("One env is played, since only one can be shown.")
            n_envs = 1
        with ExitStack() as cleanup:
            env = build_evaluation_env(self._plan, self._env, render_mode, env_changes, n_envs)
            cleanup.callback(env.close)
            if web is not None:
                from sb3_mujoco.evaluation.web import WebView  # MuJoCo's viewer is slow to import.

                env = WebView(env, web, short_name(self.config.env))
                cleanup.callback(env.stop_serving)
            checks: list[Callable[[], bool]] = []
            if max_timesteps is not None:
                steps = itertools.count()
                checks.append(lambda: next(steps) < max_timesteps)
            if video:
                checks.append(cleanup.enter_context(recording(env, Path(video))))
            elif window and env.has_attr("window_closed"):
                checks.append(lambda: not env.get_attr("window_closed")[0])
            return play_episodes(
                self.model,
                env,
                n_episodes,
                seed,
                deterministic=deterministic,
                watch=lambda: all(check() for check in checks),
                on_episode=on_episode,
                threads=num_threads,
            )


def _is_shaped_like(observation: Any, space: spaces.Space) -> bool:
    if isinstance(space, spaces.Dict):
        return all(_is_shaped_like(observation[key], part) for key, part in space.items())
    return np.shape(observation)[-len(space.shape or ()) :] == space.shape
