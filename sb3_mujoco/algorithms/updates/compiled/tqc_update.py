"""One TQC gradient step: SAC's, with critics that each give a column of quantiles."""

import numpy as np

from sb3_mujoco.algorithms.updates.compiled.kernels.losses import quantile_huber
from sb3_mujoco.algorithms.updates.compiled.kernels.reductions import move_highest_last
from sb3_mujoco.algorithms.updates.compiled.sac_update import SACUpdate
from sb3_mujoco.algorithms.updates.problems import TQCProblem


class TQCUpdate(SACUpdate):
    def __init__(self, problem: TQCProblem, *, bf16: bool) -> None:
        super().__init__(problem, bf16=bf16, uses_mean=True)
        self._n_dropped = problem.n_critics * problem.settings.top_quantiles_to_drop_per_net

    def _next_values(self, outputs: np.ndarray) -> np.ndarray:
        """The quantiles of all critics together, without the highest few."""
        return move_highest_last(outputs, self._n_dropped)[: len(outputs) - self._n_dropped]

    def _critic_loss(self, output: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, ...]:
        return quantile_huber(output, targets, 1 / (len(self._critics) * self._size))
