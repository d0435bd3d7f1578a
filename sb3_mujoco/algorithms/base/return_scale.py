"""How large the values are, so that rewards can be scaled to a categorical critic's atoms."""

import math

import numpy as np
from stable_baselines3.common.running_mean_std import RunningMeanStd

_SMALLEST = 1e-8
_LONGEST_HORIZON = 10_000  # in timesteps, for a gamma of 1
#: An outlier is among the largest of so many rewards, and so many times as large as all the others.
_RARITY, _EXCESS = 10_000, 8
_POWERS_OF_TWO = 2.0 ** np.arange(-63, 65)


class ReturnScale:
    """Follows the discounted sum of the rewards so far, in each env's present episode."""

    #: All that changes.
    attributes = ("sums", "statistics", "largest", "ages", "paces", "sizes", "largest_reward")
    #: Whether time limits and outliers are allowed for. A pickle may lack it.
    is_guarded = False

    def __init__(self) -> None:
        self.is_guarded = True
        self.forget_all()

    def forget_all(self) -> None:
        #: How many of the rewards that are not 0 lie just below each of `_POWERS_OF_TWO`.
        self.sizes = np.zeros(len(_POWERS_OF_TWO), np.int64)
        self._forget()

    def _forget(self) -> None:
        self.statistics, self.largest, self.largest_reward = RunningMeanStd(), 0.0, 0.0
        self.start_episodes(0)

    def start_episodes(self, n_envs: int) -> None:
        self.sums, self.ages, self.paces = np.zeros((3, n_envs))

    def observe(
        self, rewards: np.ndarray, dones: np.ndarray, cut_short: list[int], gamma: float
    ) -> None:
        """One timestep. `cut_short` are the envs whose episode a time limit has ended."""
        if self.is_guarded:
            rewards = self._without_outliers(rewards)
        if len(self.sums) != len(rewards):
            self.start_episodes(len(rewards))
        if self.is_guarded:
            self._allow_for_ends(rewards, dones, cut_short, gamma)
        self.sums = np.where(dones, 0, gamma * self.sums) + rewards
        self.statistics.update(self.sums)
        self._make_room_for(self.sums)

    def divisor(self, limit: float) -> float:
        """The sums' standard deviation, or more if a value would then be beyond `limit`."""
        return max(float(self.statistics.var) ** 0.5, self.largest / limit, _SMALLEST)

    def _make_room_for(self, values: np.ndarray) -> None:
        self.largest = max(self.largest, float(abs(values).max()))

    def _allow_for_ends(
        self, rewards: np.ndarray, dones: np.ndarray, cut_short: list[int], gamma: float
    ) -> None:
        """A critic looks past a time limit, as if the rewards went on at their latest pace.

        The pace is a mean over about the last quarter of the episode, and the horizon at most.
        """
        rate = max(1 - gamma, 1 / _LONGEST_HORIZON)
        self.paces += np.maximum(4 / (self.ages + 4), rate) * (rewards - self.paces)
        self.ages += 1
        if np.count_nonzero(dones):
            self._make_room_for(gamma * self.sums + rewards)
            self.ages[dones] = 0
        if cut_short:
            self._make_room_for(self.paces[cut_short] / rate)

    def _without_outliers(self, rewards: np.ndarray) -> np.ndarray:
        """An outlier still sends its own return to the last atom, but takes no room from others."""
        sizes = abs(rewards)
        np.add.at(self.sizes, _POWERS_OF_TWO[:-1].searchsorted(sizes[sizes > 0]), 1)
        usual = self._largest_usual_reward()
        if self.largest_reward > _EXCESS**2 * usual:  # It came before it could be told as one.
            self._forget()
        if (largest := float(sizes.max())) > _EXCESS * usual:
            rewards = np.where(sizes > _EXCESS * usual, np.copysign(usual, rewards), rewards)
            largest = float(abs(rewards).max())
        self.largest_reward = max(self.largest_reward, largest)
        return rewards

    def _largest_usual_reward(self) -> float:
        counts = self.sizes.cumsum()
        total = int(counts[-1])
        n_usual = total - max(1, total // _RARITY)
        return float(_POWERS_OF_TWO[counts.searchsorted(n_usual)]) if n_usual > 0 else math.inf
