"""One TQC gradient step without autograd."""

import numpy as np
import torch
from torch import Tensor

from sb3_mujoco.algorithms.updates.eager.losses import quantile_huber
from sb3_mujoco.algorithms.updates.eager.matmul import Matmul
from sb3_mujoco.algorithms.updates.eager.sac_update import SACUpdate
from sb3_mujoco.algorithms.updates.interface import Launch
from sb3_mujoco.algorithms.updates.problems import TQCProblem


class TQCUpdate(SACUpdate):
    """The critics' outputs have the shape [E critics, B transitions, Q quantiles]."""

    def __init__(self, problem: TQCProblem, matmul: Matmul, launch: Launch) -> None:
        super().__init__(problem, matmul, launch, uses_mean=True)
        self._dropped_per_critic = problem.settings.top_quantiles_to_drop_per_net

    def _next_values(self, outputs: Tensor) -> Tensor:
        """The quantiles of all critics together, without the highest few."""
        pooled = outputs.transpose(0, 1).flatten(1)
        kept = pooled.shape[1] - len(outputs) * self._dropped_per_critic
        if pooled.is_cpu:  # NumPy sorts short rows many times faster, since it needs no indices.
            return torch.from_numpy(np.sort(pooled.numpy()))[:, :kept]
        return pooled.sort().values[:, :kept]

    def _critic_loss(self, outputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        return quantile_huber(outputs, targets)
