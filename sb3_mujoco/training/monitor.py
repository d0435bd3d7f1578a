"""Watching the training env: its actions, its finished episodes and its clocks."""

import logging
import time
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs, VecEnvStepReturn

from sb3_mujoco.envs.reward_terms import EpisodeTerms, has_success
from sb3_mujoco.envs.step_types import DIVERGED, LEVEL, SUCCESS
from sb3_mujoco.errors import DivergedError
from sb3_mujoco.runs.csv_files import Table
from sb3_mujoco.training.progress import ProgressDisplay

logger = logging.getLogger(__name__)

_LATEST_EPISODES = 100


class Clocks:
    """How far a run is, in timesteps, frames and seconds of training."""

    def __init__(self, action_repeat: int, timesteps: int = 0, wall_seconds: float = 0.0) -> None:
        self.timesteps = timesteps
        self._action_repeat = action_repeat
        self._start = time.monotonic() - wall_seconds

    @property
    def wall_seconds(self) -> float:
        return time.monotonic() - self._start

    def read(self) -> dict[str, Any]:
        return {
            "timesteps": self.timesteps,
            "frames": self.timesteps * self._action_repeat,
            "wall_seconds": round(self.wall_seconds, 3),
        }


class TrainingMonitor(VecEnvWrapper):
    """A wrapper and not a callback, since ARS shows its callbacks neither actions nor infos."""

    def __init__(
        self,
        venv: VecEnv,
        clocks: Clocks,
        episodes: Table,
        display: ProgressDisplay,
        n_diverged: int,
        log: Callable[[str, float], None],
    ) -> None:
        super().__init__(venv)
        #: The number of episodes that ended because the physics diverged.
        self.n_diverged = n_diverged
        self._clocks = clocks
        self._episodes = episodes
        self._display = display
        self.terms = EpisodeTerms(venv.num_envs)
        #: The terms of the latest episodes, as many as SB3's `ep_rew_mean` is over.
        self.latest_terms: deque[dict[str, float]] = deque(maxlen=_LATEST_EPISODES)
        self._log = log

    def reset(self) -> VecEnvObs:
        self.terms = EpisodeTerms(self.num_envs)
        return self.venv.reset()

    def step_async(self, actions: np.ndarray) -> None:
        if not np.isfinite(actions).all():
            raise DivergedError("an action is not a number")
        self.venv.step_async(actions)

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, dones, infos = self.venv.step_wait()
        self._clocks.timesteps += self.num_envs
        self.terms.add(infos)
        if ended := dones.nonzero()[0].tolist():
            for index in ended:
                self._episode_ended(index, infos[index])
            self._log_terms()
        self._display.advance(self._clocks.timesteps)
        return observations, rewards, dones, infos

    def _log_terms(self) -> None:
        for key in self.latest_terms[-1] if self.latest_terms else ():
            sums = [terms[key] for terms in self.latest_terms if key in terms]
            self._log(f"rollout/{key}", sum(sums) / len(sums))

    def _episode_ended(self, index: int, info: dict[str, Any]) -> None:
        diverged = int(DIVERGED in info)
        self.n_diverged += diverged
        if diverged and self.n_diverged == 1:
            logger.warning(
                "The physics diverged at timestep %d. That episode was ended and training goes on; "
                "episodes.csv marks each such case.",
                self._clocks.timesteps,
            )
        if episode := info.get("episode"):
            summary = {"return": episode["r"], "length": episode["l"], "env_index": index}
            self.latest_terms.append(terms := self.terms.end(index, info))
            extras = {**terms, **({SUCCESS: int(info[SUCCESS])} if has_success(info) else {})}
            if LEVEL in info:
                extras[LEVEL] = info[LEVEL]
                self._log(f"rollout/{LEVEL}", info[LEVEL])
            extras |= {key: value for key, value in episode.items() if key not in ("r", "l", "t")}
            self._episodes.append({**self._clocks.read(), **summary, DIVERGED: diverged, **extras})
            self._display.note_episode(episode["r"], self.n_diverged)
