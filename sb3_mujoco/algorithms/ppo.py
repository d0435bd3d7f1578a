"""Proximal Policy Optimization.

Schulman, Wolski, Dhariwal, Radford and Klimov, "Proximal Policy Optimization Algorithms",
arXiv 1707.06347.
"""

from collections.abc import Callable
from contextlib import nullcontext

import stable_baselines3 as sb3
import torch
from gymnasium import spaces
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.type_aliases import RolloutBufferSamples
from stable_baselines3.common.utils import explained_variance
from torch import Tensor

from sb3_mujoco.algorithms.base.compiled import Log
from sb3_mujoco.algorithms.base.on_policy import OnPolicy
from sb3_mujoco.algorithms.nn.privileged_policies import PrivilegedActorCriticPolicy
from sb3_mujoco.algorithms.nn.training import minimize_clipped, undone_if
from sb3_mujoco.algorithms.replay.minibatches import Minibatches
from sb3_mujoco.compiler.torch_threads import torch_threads

_WIDTH_FOR_BF16 = 256  # Narrower layers take less time to multiply than to convert.
_KL_MARGIN = 1.5  # SB3 stops at this multiple of `target_kl`.


class PPO(OnPolicy, sb3.PPO):
    """SB3's PPO, with all its arguments, `precision` and `fast`. Its models load in stock SB3."""

    privileged_policies = ActorCriticPolicy, PrivilegedActorCriticPolicy
    _batches: Minibatches | None = None

    def gradient_step(self, batch: RolloutBufferSamples) -> dict[str, Tensor]:
        is_discrete = isinstance(self.action_space, spaces.Discrete)
        actions = batch.actions.long().flatten() if is_discrete else batch.actions
        values, log_prob, entropy = self.policy.evaluate_actions(batch.observations, actions)
        log_ratio = (log_prob - batch.old_log_prob).detach()
        log = {
            "policy_gradient_loss": self.actor_loss(batch, log_prob),
            "entropy_loss": log_prob.mean() if entropy is None else -entropy.mean(),
            "value_loss": self.critic_loss(batch, values.flatten()),
            "approx_kl": (log_ratio.expm1() - log_ratio).mean(),
            "clip_fraction": (log_ratio.expm1().abs() > self._ratio_limit).float().mean(),
        }
        others = self.ent_coef * log["entropy_loss"] + self.vf_coef * log["value_loss"]
        log["loss"] = log["policy_gradient_loss"] + others
        if self.target_kl is not None:
            log["stops"] = log["approx_kl"] > _KL_MARGIN * self.target_kl
        with undone_if(log["stops"], self.policy.optimizer) if "stops" in log else nullcontext():
            minimize_clipped(log["loss"], self.policy, self.max_grad_norm)
        return log

    def actor_loss(self, batch: RolloutBufferSamples, log_prob: Tensor) -> Tensor:
        """-mean(min(r A, clip(r) A)), with r the ratio of the new probabilities [B] to the old."""
        advantages, limit = batch.advantages, self._ratio_limit
        if self.normalize_advantage and len(advantages) > 1:
            advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        ratio = (log_prob - batch.old_log_prob).exp()
        return -torch.minimum(
            ratio * advantages, ratio.clamp(1 - limit, 1 + limit) * advantages
        ).mean()

    def critic_loss(self, batch: RolloutBufferSamples, values: Tensor) -> Tensor:
        """The mean squared error of the `values` [B], which `clip_range_vf` keeps near the old."""
        if (limit := self._value_limit) is not None:
            values = batch.old_values + (values - batch.old_values).clamp(-limit, limit)
        return (values - batch.returns).square().mean()

    def train(self) -> None:
        if self._runs_sb3():
            super().train()
            return
        self._update_learning_rate(self.policy.optimizer)
        self._ratio_limit, self._value_limit = (
            self._now(self.clip_range),
            self._now(self.clip_range_vf),
        )
        self._batches = batches = self._batches or Minibatches(self.device)
        batches.load(self.rollout_buffer)
        goes_on, count = True, 0
        for _ in range(self.n_epochs):
            first_of_epoch = count
            for _ in batches.draw(self.batch_size):
                names, values = self._steps.learn(is_unchanged=count > 0 and batches.is_stock)
                count += 1
                if not (goes_on := "stops" not in names or not values[names.index("stops")]):
                    break
            self._n_updates += 1
            if not goes_on:
                break
        self._record_training(first_of_epoch if count else 0)

    def _step_on_batch(self) -> Log:
        assert self._batches is not None
        return self.gradient_step(self._batches.gather())

    def _now(self, schedule: float | Callable[[float], float] | None) -> float:
        return schedule(self._current_progress_remaining) if callable(schedule) else schedule  # type: ignore[return-value]

    def _record_training(self, first_of_last_epoch: int) -> None:
        losses, buffer, record = self._steps.losses(), self.rollout_buffer, self.logger.record
        losses.pop("stops", None)
        for name, first in {
            "approx_kl": first_of_last_epoch,
            "loss": -1,
        }.items():  # as SB3 has them
            if name in losses:
                losses[name] = losses[name][first:]
        self._steps.record(losses)
        explained = explained_variance(buffer.values.ravel(), buffer.returns.ravel())
        record("train/explained_variance", float(explained))
        if hasattr(self.policy, "log_std"):
            record("train/std", self.policy.log_std.exp().mean().item())
        record("train/n_updates", self._n_updates, exclude="tensorboard")
        record("train/clip_range", self._ratio_limit)
        if self._value_limit is not None:
            record("train/clip_range_vf", self._value_limit)

    def _setup_model(self) -> None:
        """The first weights come from a QR decomposition, which rounds otherwise on two threads."""
        may_be_compiled = self.fast and self.update_kind in ("auto", "compiled")
        with torch_threads(1 if may_be_compiled else torch.get_num_threads()):
            super()._setup_model()

    def _resolve_precision(self) -> str:
        widest = max((len(weight) for weight in self.policy.parameters()), default=0)
        if self.precision == "auto" and widest < _WIDTH_FOR_BF16:
            return "fp32"
        return super()._resolve_precision()

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_ratio_limit", "_value_limit"]
