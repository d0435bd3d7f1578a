"""Playing seeded episodes. Training and replay both score an agent here, so their scores agree."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.utils import set_random_seed
from stable_baselines3.common.vec_env import VecEnv

from sb3_mujoco.compiler.torch_threads import torch_threads
from sb3_mujoco.config.schema import MAX_SEED
from sb3_mujoco.envs.reward_terms import EpisodeTerms, has_success
from sb3_mujoco.envs.step_types import LEVEL, SUCCESS
from sb3_mujoco.envs.vec.frame_stack import rows_of
from sb3_mujoco.errors import ConfigError, DivergedError
from sb3_mujoco.evaluation.observations import RecurrentState
from sb3_mujoco.random_streams import preserved_random_state

_LONGEST_EPISODE = 200_000  # An env without a time limit would otherwise be played for ever.
_EVALUATION_SEED_OFFSET = 1_000_000  # Training's envs take the seeds right after the run's own.
#: An episode's last `info`, and the sums of its reward's terms.
_End = tuple[dict[str, Any], dict[str, float]]


@dataclass(frozen=True)
class Scores:
    """The raw return and the length in timesteps of each episode."""

    returns: list[float]
    lengths: list[int]
    #: `info["is_success"]` at the end of each episode, from envs that report it.
    successes: list[bool] = field(default_factory=list)
    #: Each episode's sum of each `info["reward_<name>"]`, by that key.
    terms: dict[str, list[float]] = field(default_factory=dict)
    #: The level of the task's curriculum at which they were played, if it has one.
    level: float | None = None

    @property
    def success_rate(self) -> float | None:
        """An episode that did not report it, as after a divergence, counts as a failure."""
        return sum(self.successes) / len(self.returns) if self.successes else None

    @property
    def mean_terms(self) -> dict[str, float]:
        return {key: sum(sums) / len(self.returns) for key, sums in self.terms.items()}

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
    on_episode: Callable[[float, int], object] = lambda *_: None,
    threads: int = 1,
) -> Scores:
    """Play episode `i` from `seed + i`, as many at once as `env` has envs.

    `watch` is called before each step. False stops the play, and unfinished episodes are dropped.
    `on_episode` gets each return and length. The global random streams are left alone.
    """
    scores = Scores([], [])
    # Rounding differs with the thread count, and physics amplifies it.
    with preserved_random_state(), torch_threads(threads):
        for first in range(0, n_episodes, env.num_envs):
            set_random_seed(episode_seed := (seed + first) % (MAX_SEED + 1))
            env.seed(episode_seed)
            count = min(env.num_envs, n_episodes - first)
            ends = _play_together(model, env, count, deterministic, watch)
            for _, (info, terms) in sorted(ends.items()):
                scores.returns.append(float(info["episode"]["r"]))
                scores.lengths.append(int(info["episode"]["l"]))
                if LEVEL in info:
                    scores = replace(scores, level=info[LEVEL])
                if has_success(info):
                    scores.successes.append(bool(info[SUCCESS]))
                for key, total in terms.items():
                    scores.terms.setdefault(key, []).append(total)
                on_episode(scores.returns[-1], scores.lengths[-1])
            if len(ends) < count:
                break
    return scores


def _play_together(
    model: BaseAlgorithm, env: VecEnv, count: int, deterministic: bool, watch: Callable[[], bool]
) -> dict[int, _End]:
    """The end of one episode in each of the first `count` envs."""
    ends: dict[int, _End] = {}
    terms = EpisodeTerms(env.num_envs)
    observations, starts = env.reset(), np.ones(env.num_envs, dtype=bool)
    states: list[RecurrentState] = [None] * env.num_envs
    for _ in range(_LONGEST_EPISODE):
        if len(ends) == count or not watch():
            return ends
        chosen = []
        for index in range(env.num_envs):  # One by one, since rounding differs with the batch size.
            row = slice(index, index + 1)
            action, states[index] = model.predict(
                rows_of(observations, row), states[index], starts[row], deterministic
            )
            chosen.append(action)
        actions = np.concatenate(chosen)
        if np.count_nonzero(np.isnan(actions)):
            raise DivergedError("The agent's action is not a number.")
        observations, _, starts, infos = env.step(actions)
        terms.add(infos)
        for index, info in enumerate(infos[:count]):
            if info.get("episode"):
                ends.setdefault(index, (info, terms.end(index, info)))
    raise ConfigError(
        f"An episode did not end within {_LONGEST_EPISODE:,} timesteps. "
        "Give the env a time limit with `episode_length`."
    )
