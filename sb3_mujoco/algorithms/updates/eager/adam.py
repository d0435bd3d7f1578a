"""Adam in one fused call."""

import torch
from torch import Tensor

from sb3_mujoco.algorithms.nn.flat_parameters import FlatParameters
from sb3_mujoco.algorithms.nn.training import clear_faded_moments
from sb3_mujoco.algorithms.updates.adam_state import AdamState


class FlatAdam:
    """Takes the steps of a torch Adam or AdamW `optimizer` from `flat.gradients`."""

    def __init__(
        self, optimizer: torch.optim.Optimizer, flat: FlatParameters, learning_rate: Tensor
    ) -> None:
        self._optimizer, self._flat, self._learning_rate = optimizer, flat, learning_rate
        self._state = AdamState(optimizer, flat)
        self._step = self._state.steps[0]

    def step(self) -> None:
        state, settings = self._state, self._state.settings
        state.steps.add_(1)
        fused_step = torch._fused_adamw_ if settings.decouples_weight_decay else torch._fused_adam_
        fused_step(
            [self._flat.values],
            [self._flat.gradients],
            [state.exp_avg],
            [state.exp_avg_sq],
            [],
            [self._step],
            lr=self._learning_rate,
            beta1=settings.beta1,
            beta2=settings.beta2,
            weight_decay=settings.weight_decay,
            eps=settings.eps,
            amsgrad=False,
            maximize=settings.maximize,
        )
        clear_faded_moments(self._optimizer)
