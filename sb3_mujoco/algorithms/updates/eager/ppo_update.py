"""PPO's epochs without autograd. N transitions in a rollout, B in a minibatch, A actions."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3 import PPO
from torch import Tensor

from sb3_mujoco.algorithms.nn.flat_parameters import FlatParameters
from sb3_mujoco.algorithms.replay.device_rows import upload
from sb3_mujoco.algorithms.updates.eager.action_heads import CategoricalHead, GaussianHead
from sb3_mujoco.algorithms.updates.eager.adam import FlatAdam
from sb3_mujoco.algorithms.updates.eager.matmul import Matmul
from sb3_mujoco.algorithms.updates.eager.mlp import EnsembleMLP, ensemble_parameters, linear_layers

_KL_MARGIN = 1.5  # SB3 stops at this multiple of `target_kl`.


class Rollout(NamedTuple):
    observations: Tensor  # [N, features]
    actions: Tensor  # [N, A]
    values: Tensor  # [N, 1], like the rest
    log_probs: Tensor
    advantages: Tensor
    returns: Tensor


class Limits(NamedTuple):
    """`clip_range` and `clip_range_vf`, as their schedules stand."""

    ratio: float
    value: float | None


class PPOUpdate:
    """Updates the policy and optimizer of `model` in place, as `PPO.train` of SB3 would."""

    def __init__(self, model: PPO, matmul: Matmul) -> None:
        policy, space, self._model = model.policy, model.action_space, model
        actor, critic = (
            [[layer] for module in modules for layer in linear_layers(module)]
            for modules in (
                (policy.mlp_extractor.policy_net, policy.action_net),
                (policy.mlp_extractor.value_net, policy.value_net),
            )
        )
        own = [policy.log_std] if isinstance(space, spaces.Box) else []
        self._flat = flat = FlatParameters([*ensemble_parameters(actor + critic), *own])
        self.actor = EnsembleMLP(actor, 1, policy.activation_fn, matmul, flat)
        self.critic = EnsembleMLP(critic, 1, policy.activation_fn, matmul, flat)
        self._adam = FlatAdam(policy.optimizer, flat)
        self.head: GaussianHead | CategoricalHead
        if own:
            self.head = GaussianHead(flat.values[flat.span(own)], flat.gradients[flat.span(own)])
        else:
            sizes = space.nvec if isinstance(space, spaces.MultiDiscrete) else [space.n]  # type: ignore[attr-defined]
            self.head = CategoricalHead([int(size) for size in sizes])

    def is_attached(self) -> bool:
        return self._flat.is_attached() and self._adam.is_attached()

    def run_epochs(self, rollout: Rollout, limits: Limits) -> dict[str, float]:
        """Returns SB3's entries for the log."""
        model, size = self._model, self._model.batch_size
        seen: dict[str, list[Tensor]] = defaultdict(list)
        for _ in range(model.n_epochs):
            model._n_updates += 1
            order = upload(np.random.permutation(len(rollout.values)), model.device)
            shuffled = Rollout(*(field[order] for field in rollout))
            if model.normalize_advantage:
                _normalize_each(shuffled.advantages, size)
            first_of_epoch = len(seen["log_ratio"])
            minibatches = zip(*(field.split(size) for field in shuffled), strict=True)
            if not all(self._step(Rollout(*fields), limits, seen) for fields in minibatches):
                break
        return self._summary(seen, limits, first_of_epoch)

    def _step(self, batch: Rollout, limits: Limits, seen: dict[str, list[Tensor]]) -> bool:
        """One gradient step. False, with no step taken, once the policy has moved too far.

        L = -mean(min(r A, clamp(r) A)) + vf_coef mean((V - R)^2) - ent_coef entropy, with
        r = exp(log_prob - old log_prob). So dL/d(log_prob) = -r A / B wherever r A is the smaller.
        """
        model, size = self._model, len(batch.values)
        actor_trace = self.actor.forward(batch.observations)
        critic_trace = self.critic.forward(batch.observations)
        policy = self.head.evaluate(actor_trace.output[0], batch.actions)
        log_ratio = policy.log_prob.sub_(batch.log_probs)
        ratio = log_ratio.exp()
        gain = ratio * batch.advantages
        clipped_gain = ratio.clamp_(1 - limits.ratio, 1 + limits.ratio).mul_(batch.advantages)
        errors, d_values = _value_errors(critic_trace.output[0], batch, limits.value)

        seen["log_ratio"].append(log_ratio)
        seen["gain"].append(torch.minimum(gain, clipped_gain))
        seen["error"].append(errors)
        seen["entropy"].append(policy.entropy)
        if model.target_kl is not None and _kl(log_ratio).mean() > _KL_MARGIN * model.target_kl:
            return False

        d_log_prob = gain.mul_(gain <= clipped_gain).mul_(-1 / size)
        self.actor.backward(actor_trace, policy.backward(d_log_prob, -model.ent_coef)[None])
        self.critic.backward(critic_trace, d_values.mul(2 * model.vf_coef / size)[None])
        norm = torch.linalg.vector_norm(self._flat.gradients).add_(1e-6)
        self._flat.gradients.div_(norm.div_(model.max_grad_norm).clamp_(min=1))
        self._adam.step()
        return True

    def _summary(
        self, seen: dict[str, list[Tensor]], limits: Limits, first_of_epoch: int
    ) -> dict[str, float]:
        """The means of each minibatch's mean. Reading them here keeps the steps from waiting."""
        sizes = np.array([len(rows) for rows in seen["gain"]])

        def means(rows: Tensor) -> np.ndarray:
            return (
                np.add.reduceat(rows.double().cpu().numpy()[:, 0], sizes.cumsum() - sizes) / sizes
            )

        log_ratio, gain, error = (torch.cat(seen[name]) for name in ("log_ratio", "gain", "error"))
        policy_loss, value_loss = -means(gain), means(error.square())
        entropy_loss = -torch.stack(seen["entropy"]).cpu().numpy()
        loss = policy_loss + self._model.ent_coef * entropy_loss + self._model.vf_coef * value_loss
        return {
            "entropy_loss": entropy_loss.mean(),
            "policy_gradient_loss": policy_loss.mean(),
            "value_loss": value_loss.mean(),
            "approx_kl": means(_kl(log_ratio))[first_of_epoch:].mean(),
            "clip_fraction": means(log_ratio.expm1().abs() > limits.ratio).mean(),
            "loss": loss[-1],
        }


def _kl(log_ratio: Tensor) -> Tensor:
    return log_ratio.expm1() - log_ratio


def _value_errors(values: Tensor, batch: Rollout, limit: float | None) -> tuple[Tensor, Tensor]:
    """V - R, with V within `limit` of the rollout's value, and the part that has a gradient."""
    if limit is None:
        errors = values - batch.returns
        return errors, errors
    change = values - batch.values
    errors = batch.values + change.clamp(-limit, limit) - batch.returns
    return errors, errors * (change.abs() <= limit)


def _normalize_each(advantages: Tensor, size: int) -> None:
    """In place, for each minibatch: all the whole ones at once, and then the shorter last one."""
    whole = len(advantages) - len(advantages) % size
    for rows in (advantages[:whole].view(-1, size), advantages[whole:].T):
        if rows.numel() > 1:
            std, mean = torch.std_mean(rows, dim=1, keepdim=True)
            rows.sub_(mean).div_(std + 1e-8)
