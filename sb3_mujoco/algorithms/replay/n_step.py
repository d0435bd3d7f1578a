"""n-step returns over the arrays of any replay buffer, with the random draws of SB3's own."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from stable_baselines3.common.buffers import DictReplayBuffer, ReplayBuffer
from stable_baselines3.common.type_aliases import DictReplayBufferSamples, ReplayBufferSamples
from stable_baselines3.common.vec_env import VecNormalize

#: Observations of several envs or transitions.
Rows = np.ndarray | dict[str, np.ndarray]


class _Window(NamedTuple):
    """Up to n steps from each sampled transition. All are [B]."""

    last: np.ndarray  # where the last step is stored, as row * n_envs + env
    rewards: np.ndarray
    discounts: np.ndarray
    terminated: np.ndarray


def draw_envs(buffer: ReplayBuffer, rows: np.ndarray) -> np.ndarray:
    if buffer.n_envs == 1:  # SB3's draw from one value takes nothing from the random stream.
        return rows
    return rows * buffer.n_envs + np.random.randint(0, buffer.n_envs, size=len(rows))


def take_rows(array: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Index the [row, env] axes as one, which is several times faster than indexing both."""
    return array.reshape(-1, *array.shape[2:]).take(places, axis=0)


def look_ahead(
    buffer: ReplayBuffer,
    first: np.ndarray,
    n_steps: int,
    gamma: float,
    normalizer: VecNormalize | None,
) -> _Window:
    """Follow each transition for `n_steps`, or to its episode's end or the newest stored step."""
    last, steps = first, np.ones(len(first), dtype=np.intp)
    rewards = _rewards(buffer, first, normalizer)
    newest = (buffer.pos - 1) % buffer.buffer_size
    for ahead in range(1, n_steps):
        goes_on = (buffer.dones.take(last) == 0) & (last // buffer.n_envs != newest)
        last = (last + goes_on * buffer.n_envs) % buffer.rewards.size
        rewards += gamma**ahead * _rewards(buffer, last, normalizer) * goes_on
        steps += goes_on
    discounts = (gamma ** np.arange(n_steps + 1)).astype(np.float32).take(steps)
    return _Window(last, rewards, discounts, buffer.dones.take(last) > buffer.timeouts.take(last))


def _rewards(
    buffer: ReplayBuffer, places: np.ndarray, normalizer: VecNormalize | None
) -> np.ndarray:
    rewards = buffer.rewards.take(places)
    return rewards if normalizer is None else normalizer.normalize_reward(rewards)


def n_step_samples(
    buffer: Any,
    rows: np.ndarray,
    normalizer: VecNormalize | None,
    take: Callable[[np.ndarray, np.ndarray], tuple[Rows, Rows]],
) -> ReplayBufferSamples | DictReplayBufferSamples:
    """SB3's samples, over the `n_steps` of `buffer`.

    `take` gives the observations at its first places, and the next observations at its second.
    """
    first = draw_envs(buffer, rows)
    window = look_ahead(buffer, first, buffer.n_steps, buffer.gamma, normalizer)

    def tensors(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: tensors(part) for key, part in value.items()}
        return buffer.to_torch(value, copy=False)

    now, later = (tensors(buffer._normalize_obs(x, normalizer)) for x in take(first, window.last))
    dones, rewards, discounts = (
        tensors(column.astype(np.float32)[:, None])
        for column in (window.terminated, window.rewards, window.discounts)
    )
    samples = DictReplayBufferSamples if isinstance(now, dict) else ReplayBufferSamples
    return samples(now, tensors(take_rows(buffer.actions, first)), later, dones, rewards, discounts)


class NStepDictReplayBuffer(DictReplayBuffer):
    """SB3's buffer for dict observations, with the n-step returns that SB3 lacks for them."""

    def __init__(self, *args: Any, n_steps: int = 3, gamma: float = 0.99, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.n_steps = n_steps
        self.gamma = gamma

    def _get_samples(self, batch_inds: np.ndarray, env: VecNormalize | None = None) -> Any:
        def take(first: np.ndarray, last: np.ndarray) -> tuple[Rows, Rows]:
            now = {key: take_rows(array, first) for key, array in self.observations.items()}
            return now, {
                key: take_rows(array, last) for key, array in self.next_observations.items()
            }

        return n_step_samples(self, batch_inds, env, take)
