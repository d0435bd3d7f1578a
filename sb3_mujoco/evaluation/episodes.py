"""Playing seeded episodes. Training and replay both score an agent here, so their scores agree."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.utils import set_random_seed
from stable_baselines3.common.vec_env import VecEnv

from sb3_mujoco.config.schema import MAX_SEED
from sb3_mujoco.errors import ConfigError, DivergedError
from sb3_mujoco.evaluation.isolation import preserved_random_state, torch_threads

_LONGEST_EPISODE = 200_000  # An env without a time limit would otherwise be played for ever.
_EVALUATION_SEED_OFFSET = 1_000_000  # Training's envs take the seeds right after the run's own.


@dataclass(frozen=True)
class Scores:
    """The raw return and the length in timesteps of each episode."""

    returns: list[float]
    lengths: list[int]

    @property
    def mean_return(self) -> float:
        return float(np.mean(self.returns))

    @property
    def std_return(self) -> float:
        return float(np.std(self.returns))


def evaluation_seed(run_seed: int) -> int:
    return (run_seed + _EVALUATION_SEED_OFFSET) % (MAX_SEED + 1)


def play_episodes(
    model: BaseAlgorithm,
    env: VecEnv,
    n_episodes: int,
    seed: int,
    *,
    deterministic: bool = True,
    watch: Callable[[], bool] = lambda: True,
) -> Scores:
    """Play episode `i` from `seed + i` on a stack of one env, and leave the global streams alone.

    `watch` is called before each step. False stops the play, and the unfinished episode is dropped.
    """
    scores = Scores([], [])
    # Rounding differs with the batch size and the thread count, and physics amplifies it.
    with preserved_random_state(), torch_threads(1):
        for episode in range(n_episodes):
            episode_seed = (seed + episode) % (MAX_SEED + 1)
            set_random_seed(episode_seed)
            env.seed(episode_seed)
            observation, state, starts = env.reset(), None, np.ones(1, dtype=bool)
            for _ in range(_LONGEST_EPISODE):
                if not watch():
                    return scores
                action, state = model.predict(observation, state, starts, deterministic)  # type: ignore[arg-type]
                if np.isnan(action).any():
                    raise DivergedError("The agent's action is not a number.")
                observation, _, starts, infos = env.step(action)
                if summary := infos[0].get("episode"):
                    break
            else:
                raise ConfigError(
                    f"An episode did not end within {_LONGEST_EPISODE:,} timesteps. "
                    "Give the env a time limit with `episode_length`."
                )
            scores.returns.append(float(summary["r"]))
            scores.lengths.append(int(summary["l"]))
    return scores
