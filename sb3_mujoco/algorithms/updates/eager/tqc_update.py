"""One TQC gradient step without autograd."""

import numpy as np
import sb3_contrib
import torch
from torch import Tensor

from sb3_mujoco.algorithms.updates.eager.losses import quantile_huber
from sb3_mujoco.algorithms.updates.eager.sac_update import MeanSACUpdate


class TQCUpdate(MeanSACUpdate):
    """The critics' outputs have the shape [E critics, B transitions, Q quantiles]."""

    _model: sb3_contrib.TQC

    def _next_values(self, outputs: Tensor) -> Tensor:
        """The quantiles of all critics together, without the highest few."""
        pooled = outputs.transpose(0, 1).flatten(1)
        kept = pooled.shape[1] - len(outputs) * self._model.top_quantiles_to_drop_per_net
        if pooled.is_cpu:  # NumPy sorts short rows many times faster, since it needs no indices.
            return torch.from_numpy(np.sort(pooled.numpy()))[:, :kept]
        return pooled.sort().values[:, :kept]

    def _critic_loss(self, outputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        return quantile_huber(outputs, targets)
