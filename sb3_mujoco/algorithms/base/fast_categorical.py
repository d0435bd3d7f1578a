"""The compiled update, in place of the gradient step of `CategoricalSAC`."""

import torch
from torch import Tensor, nn

from sb3_mujoco.algorithms.base.categorical import CategoricalSAC
from sb3_mujoco.algorithms.base.fast_off_policy import FastOffPolicy
from sb3_mujoco.algorithms.nn.categorical_policy import CategoricalPolicy
from sb3_mujoco.algorithms.nn.normalized_layers import BatchNorm, Residual
from sb3_mujoco.algorithms.replay.sampler import Batch
from sb3_mujoco.algorithms.updates.interface import Phase, StepNoise
from sb3_mujoco.algorithms.updates.problems import CategoricalProblem, SACSettings, layers_of

_MATHEMATICS = ("gradient_step", "critic_loss", "actor_loss")


class FastCategoricalSAC(FastOffPolicy, CategoricalSAC):
    """A subclass that overrides a loss, or the whole step, is trained with autograd."""

    _own_update = "autograd"
    _privileged_policy = CategoricalPolicy
    _own_layers = (BatchNorm, Residual, nn.RMSNorm, nn.ModuleList)

    def train(self, gradient_steps: int, batch_size: int = 64) -> None:
        super().train(gradient_steps, batch_size)
        self._average_the_actor()

    def _why_never_fast(self) -> str | None:
        if self.device.type != "cpu":
            return f"the device {self.device.type}"
        for name in _MATHEMATICS:
            if getattr(type(self), name) is not getattr(CategoricalSAC, name):
                return f"an overridden {name}"
        if (activation := self.policy.activation_fn) is not nn.ReLU:
            return f"the activation {getattr(activation, '__name__', 'given')}"
        return super()._why_never_fast()

    def _optimizers(self) -> list[torch.optim.Optimizer]:
        policy = self.policy
        return [policy.actor_optimizer, policy.critic_optimizer, policy.ent_coef_optimizer]

    def _phase(self, index: int) -> Phase:
        return Phase(self._is_actor_due(), targets_due=True)

    def _scale_rewards(self, batches: Batch, count: int) -> None:
        batches.rewards.numpy()[:count] /= self._reward_divisor()

    def _draw_noise(self, noise: StepNoise, phase: Phase) -> None:
        noise.later.normal_()
        if phase.actor_due:
            noise.now.normal_()

    def _acting_noise(self, n_rows: int) -> Tensor:
        return self.policy.acting_noise(n_rows)

    def _settings(self) -> SACSettings:
        size = self._update_batch_size
        return SACSettings(size, self.tau, self._target_entropy(), uses_mean=False)

    def _problem(self) -> CategoricalProblem:
        policy = self.policy
        return CategoricalProblem(
            policy=policy,
            settings=self._settings(),
            actor=layers_of(policy.actor),
            critics=layers_of(*policy.critics),
            target_critics=layers_of(*policy.target_critics),
            activation=nn.ReLU,
            optimizers=self._optimizers(),
            n_actions=policy.n_actions,
            temperature=policy.log_ent_coef,
        )
