"""How large the returns are, so that rewards can be scaled to a categorical critic's atoms."""

import numpy as np
from stable_baselines3.common.running_mean_std import RunningMeanStd

_SMALLEST = 1e-8


class ReturnScale:
    """Follows the discounted sum of the rewards so far, in each env's present episode."""

    def __init__(self) -> None:
        self.sums, self.statistics, self.largest = np.zeros(0), RunningMeanStd(), 0.0

    def observe(self, rewards: np.ndarray, dones: np.ndarray, gamma: float) -> None:
        if len(self.sums) != len(rewards):
            self.sums = np.zeros(len(rewards))
        self.sums = np.where(dones, 0, gamma * self.sums) + rewards
        self.statistics.update(self.sums)
        self.largest = max(self.largest, float(abs(self.sums).max()))

    def divisor(self, limit: float) -> float:
        """Their standard deviation, or more if the largest would then be beyond `limit`."""
        return max(float(self.statistics.var) ** 0.5, self.largest / limit, _SMALLEST)
