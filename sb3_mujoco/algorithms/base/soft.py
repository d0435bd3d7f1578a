"""What SAC and TQC share: a squashed Gaussian actor, and a temperature."""

import math
from typing import TypedDict

import torch
from stable_baselines3.common.preprocessing import get_action_dim
from torch import Tensor, nn

from sb3_mujoco.algorithms.base.fast_off_policy import FastOffPolicy
from sb3_mujoco.algorithms.updates.interface import Phase, StepNoise
from sb3_mujoco.algorithms.updates.problems import Layers, layers_of


class _Networks(TypedDict):
    actor: Layers
    critics: Layers
    target_critics: Layers
    activation: type[nn.Module]
    optimizers: list[torch.optim.Optimizer]
    n_actions: int
    temperature: Tensor


class FastSoftActorCritic(FastOffPolicy):
    ent_coef_optimizer: torch.optim.Adam | None
    ent_coef_tensor: Tensor
    log_ent_coef: Tensor | None
    target_update_interval: int

    def _optimizers(self) -> list[torch.optim.Optimizer]:
        optimizers = super()._optimizers()
        return [*optimizers, self.ent_coef_optimizer] if self.ent_coef_optimizer else optimizers

    def _networks(self) -> _Networks:
        actor, critics, targets = map(
            self.policy.get_submodule, ("actor", "critic", "critic_target")
        )
        *trunk, (mean,), (log_std,) = layers_of(actor)
        return _Networks(
            actor=[*trunk, (mean, log_std)],
            critics=layers_of(*vars(critics)["q_networks"]),
            target_critics=layers_of(*vars(targets)["q_networks"]),
            activation=vars(self.policy)["activation_fn"],
            optimizers=self._optimizers(),
            n_actions=get_action_dim(self.action_space),
            temperature=self.ent_coef_tensor if self.log_ent_coef is None else self.log_ent_coef,
        )

    def _constants_now(self) -> object:
        """A fixed temperature is scheduled by putting a new tensor in its place."""
        fixed = self.ent_coef_tensor.data_ptr() if self.log_ent_coef is None else None
        return super()._constants_now(), fixed

    def _phase(self, index: int) -> Phase:
        return Phase(actor_due=True, targets_due=index % self.target_update_interval == 0)

    def _draw_noise(self, noise: StepNoise, phase: Phase) -> None:
        if phase.actor_due:
            noise.now.normal_()
        noise.later.normal_()

    def _acting_noise(self, n_rows: int) -> Tensor:
        return torch.randn(n_rows, math.prod(self.action_space.shape or ()), device=self.device)
