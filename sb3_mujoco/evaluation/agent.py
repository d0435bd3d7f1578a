"""A trained agent, rebuilt from its run."""

from collections.abc import Iterable
from contextlib import closing
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecEnv, unwrap_vec_wrapper

from sb3_mujoco.assembly.envs import build_evaluation_env
from sb3_mujoco.assembly.loading import stored_config
from sb3_mujoco.assembly.model import build_model_for_replay
from sb3_mujoco.config.schema import Config
from sb3_mujoco.envs.vec.encode import VecEncode
from sb3_mujoco.envs.vec.frame_stack import FrameStack
from sb3_mujoco.errors import InputError
from sb3_mujoco.evaluation.episodes import Scores, evaluation_seed, play_episodes
from sb3_mujoco.evaluation.isolation import preserved_random_state
from sb3_mujoco.evaluation.video import recording
from sb3_mujoco.runs.checkpoints import open_checkpoint, split_checkpoint_path
from sb3_mujoco.runs.folder import Run
from sb3_mujoco.runs.normalization import make_raw_and_frozen


class _StackState(NamedTuple):
    frames: Any
    recurrent: Any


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
        encoding = unwrap_vec_wrapper(self._env, VecEncode)
        self._encoding = encoding if isinstance(encoding, VecEncode) else None
        stack = unwrap_vec_wrapper(self._env, FrameStack)
        self._stacker = stack.stacker if isinstance(stack, FrameStack) else None

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = True,
    ) -> tuple[np.ndarray, Any]:
        """The action for a raw observation, or a batch of them, and the next `state`.

        `state` holds the memory of a recurrent agent and the earlier frames of a stacking one.
        Pass None, or mark `episode_start`, when an episode begins. Observations that are already
        stacked are taken as they are.
        """
        frames = None
        if self._encoding and _is_shaped_like(observation, self._encoding.venv.observation_space):
            observation = self._encoding.encode(observation)
        if self._stacker is not None and _is_shaped_like(observation, self._stacker.frame_space):
            earlier, state = state or (None, None)
            frames = observation = self._stacker.advance(earlier, observation, episode_start)
        if normalizer := self.model.get_vec_normalize_env():
            observation = normalizer.normalize_obs(observation)
        action, state = self.model.predict(observation, state, episode_start, deterministic)
        return action, state if frames is None else _StackState(frames, state)

    def make_env(self, render_mode: str | None = None, **env_changes: Any) -> VecEnv:
        """One env with the run's wrappers, frozen statistics and raw rewards, for `model`.

        :param env_changes: as in `eval_env_kwargs`, such as `distractors="color_hard"`.
        """
        return build_evaluation_env(self.config, self._env, render_mode, env_changes)

    def evaluate(
        self,
        n_episodes: int | None = None,
        seed: int | None = None,
        *,
        deterministic: bool = True,
        video: str | PathLike[str] | None = None,
        window: bool = False,
        **env_changes: Any,
    ) -> Scores:
        """Play episode `i` from `seed + i`. By default these are the run's evaluation episodes.

        :param video: an .mp4 or .gif file to record them in.
        :param window: show them live. Closing the window ends the play.
        :param env_changes: as in `make_env`.
        """
        n_episodes = self.config.eval_episodes if n_episodes is None else n_episodes
        seed = evaluation_seed(self.config.seed or 0) if seed is None else seed
        if n_episodes < 1:
            raise InputError(f"The number of episodes must be at least 1, not {n_episodes}.")
        render_mode = "rgb_array" if video else "human" if window else None
        with closing(self.make_env(render_mode, **env_changes)) as env:
            arguments = (self.model, env, n_episodes, seed)
            if video:
                with recording(env, Path(video)) as capture:
                    return play_episodes(*arguments, deterministic=deterministic, watch=capture)
            has_window = window and env.has_attr("window_closed")
            return play_episodes(
                *arguments,
                deterministic=deterministic,
                watch=lambda: not (has_window and env.get_attr("window_closed")[0]),
            )


def load_agent(
    run: str | PathLike[str] | Run,
    checkpoint: str | int = "last",
    *,
    trust: bool = False,
    device: str = "cpu",
    gym_packages: Iterable[str] = (),
) -> Agent:
    """The agent in a run's folder. Its objects are rebuilt from the config; nothing is unpickled.

    :param checkpoint: `last`, `best` or a timestep.
    :param trust: let the run import any module that its config names.
    :param gym_packages: modules to import first, which the run may then use.
    """
    run, in_path = split_checkpoint_path(run.path if isinstance(run, Run) else Path(run))
    options = {"device": device, "gym_packages": tuple(gym_packages)}
    config = stored_config(run, {}, options, trust=trust)
    stored = open_checkpoint(run, in_path if checkpoint == "last" else checkpoint)
    with preserved_random_state():
        model = build_model_for_replay(config)
    stored.load_into(model)
    model.num_timesteps = stored.timesteps
    if normalizer := model.get_vec_normalize_env():
        make_raw_and_frozen(normalizer)
    return Agent(model, config, stored.timesteps)


def _is_shaped_like(observation: Any, space: spaces.Space) -> bool:
    if isinstance(space, spaces.Dict):
        return all(_is_shaped_like(observation[key], part) for key, part in space.items())
    return np.shape(observation)[-len(space.shape or ()) :] == space.shape
