"""PPO's epochs without autograd. N transitions in a rollout, B in a minibatch, A actions."""

import numpy as np
import torch
from torch import Tensor

from sb3_mujoco.algorithms.nn.flat_parameters import FlatParameters
from sb3_mujoco.algorithms.updates.eager.action_heads import CategoricalHead, GaussianHead
from sb3_mujoco.algorithms.updates.eager.adam import FlatAdam
from sb3_mujoco.algorithms.updates.eager.matmul import Matmul
from sb3_mujoco.algorithms.updates.eager.mlp import EnsembleMLP
from sb3_mujoco.algorithms.updates.interface import KL_MARGIN, Launch, Rollout, RolloutUpdate
from sb3_mujoco.algorithms.updates.problems import PPOProblem, ensemble_parameters


class PPOUpdate(RolloutUpdate):
    def __init__(self, problem: PPOProblem, matmul: Matmul, launch: Launch) -> None:
        super().__init__(problem)
        self._launch, self._n_taken = launch, 0
        self._settings, self._device = problem.settings, problem.device
        own = [] if problem.log_std is None else [problem.log_std]
        weights = ensemble_parameters([*problem.actor, *problem.critics])
        self._flat = flat = FlatParameters([*weights, *own])
        self._actor = EnsembleMLP(problem.actor, 1, problem.activation, matmul, flat)
        self._critic = EnsembleMLP(problem.critics, 1, problem.activation, matmul, flat)
        self._adam = FlatAdam(problem.optimizers[0], flat, self.learning_rates[0])
        self._head: GaussianHead | CategoricalHead
        if own:
            self._head = GaussianHead(flat.values[flat.span(own)], flat.gradients[flat.span(own)])
        else:
            self._head = CategoricalHead(problem.choices)
        self._lowest_ratio, self._highest_ratio, self._value_limit = self.inputs.limits

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._device)

    @torch.inference_mode()
    def act(self, observations: np.ndarray, noise: Tensor | None) -> np.ndarray:
        return self._head.sample(self._actor.act(self._tensor(observations)), noise).cpu().numpy()

    @torch.inference_mode()
    def values(self, observations: np.ndarray) -> np.ndarray:
        return self._critic.forward(self._tensor(observations)).output.cpu().numpy().ravel()

    @torch.inference_mode()
    def log_probs(self, observations: np.ndarray, actions: np.ndarray) -> np.ndarray:
        head = self._actor.forward(self._tensor(observations)).output[0]
        return self._head.evaluate(head, self._tensor(actions)).log_prob.cpu().numpy().ravel()

    def _run(self) -> int:
        self._launch("epoch", self._take_steps)
        return self._n_taken

    @torch.inference_mode()
    def _take_steps(self) -> None:
        size, target_kl = self._settings.batch_size, self._settings.target_kl
        shuffled = Rollout(*(field[self.inputs.order] for field in self.inputs.rollout))
        if self._settings.normalize_advantage:
            _normalize_each(shuffled.advantages, size)
        seen: list[tuple[Tensor, ...]] = []
        self._n_taken = 0
        for fields in zip(*(field.split(size) for field in shuffled), strict=True):
            seen.append(self._gradients(Rollout(*fields)))
            if target_kl is not None and _kl(seen[-1][0]).mean() > KL_MARGIN * target_kl:
                break
            norm = torch.linalg.vector_norm(self._flat.gradients).add_(1e-6)
            self._flat.gradients.div_(norm.div_(self._settings.max_grad_norm).clamp_(min=1))
            self._adam.step()
            self._n_taken += 1
        self._write_losses(seen)

    def _gradients(self, batch: Rollout) -> tuple[Tensor, ...]:
        """Returns log(r), the gain and the value's error for each row, and the mean entropy.

        L = -mean(min(r A, clamp(r) A)) + vf_coef mean((V - R)^2) - ent_coef entropy, with
        r = exp(log_prob - old log_prob). So dL/d(log_prob) = -r A / B wherever r A is the smaller.
        """
        settings, size = self._settings, len(batch.values)
        actor_trace = self._actor.forward(batch.observations)
        critic_trace = self._critic.forward(batch.observations)
        policy = self._head.evaluate(actor_trace.output[0], batch.actions)
        log_ratio = policy.log_prob.sub_(batch.log_probs)
        ratio = log_ratio.exp()
        gain = ratio * batch.advantages
        clipped_gain = ratio.clamp_(self._lowest_ratio, self._highest_ratio).mul_(batch.advantages)
        least_gain = torch.minimum(gain, clipped_gain)
        errors, d_values = self._value_errors(critic_trace.output[0], batch)

        d_log_prob = gain.mul_(gain <= clipped_gain).mul_(-1 / size)
        self._actor.backward(actor_trace, policy.backward(d_log_prob, -settings.ent_coef)[None])
        self._critic.backward(critic_trace, d_values.mul(2 * settings.vf_coef / size)[None])
        return log_ratio, least_gain, errors, policy.entropy

    def _value_errors(self, values: Tensor, batch: Rollout) -> tuple[Tensor, Tensor]:
        """V - R, with V within its limit of the rollout's value, and the part with a gradient."""
        if not self._settings.clips_values:
            errors = values - batch.returns
            return errors, errors
        change, limit = values - batch.values, self._value_limit
        errors = batch.values + change.clamp(-limit, limit) - batch.returns
        return errors, errors * (change.abs() <= limit)

    def _write_losses(self, seen: list[tuple[Tensor, ...]]) -> None:
        """The means of all minibatches at once, which takes far fewer calls than one by one."""
        *columns, entropies = zip(*seen, strict=True)
        log_ratio, gain, error = map(torch.cat, columns)
        is_clipped = log_ratio.expm1().abs() > self._highest_ratio - 1
        rows = torch.cat(
            (-gain, error.square(), torch.zeros_like(gain), _kl(log_ratio), is_clipped), 1
        )
        size, losses = self._settings.batch_size, self.losses[: len(seen)]
        whole, rest = divmod(len(rows), size)
        losses[:whole] = rows[: whole * size].view(whole, size, rows.shape[1]).mean(1)
        if rest:
            losses[whole] = rows[-rest:].mean(0)
        losses[:, 2] = -torch.stack(entropies)


def _kl(log_ratio: Tensor) -> Tensor:
    return log_ratio.expm1() - log_ratio


def _normalize_each(advantages: Tensor, size: int) -> None:
    """In place, for each minibatch: all the whole ones at once, and then the shorter last one."""
    whole = len(advantages) - len(advantages) % size
    for rows in (advantages[:whole].view(-1, size), advantages[whole:].T):
        if rows.numel() and rows.shape[1] > 1:
            std, mean = torch.std_mean(rows, dim=1, keepdim=True)
            rows.sub_(mean).div_(std + 1e-8)
