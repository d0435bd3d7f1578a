"""One gradient step of XQC or FlashSAC, as kernel calls. `base/categorical.py` has the same steps.

BatchNorm ties a batch's transitions together, so two threads share the networks and not the batch.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
from torch import nn

from sb3_mujoco.algorithms.nn.categorical_policy import LOG_STD_MAX, LOG_STD_MIN, VALUE_LIMIT
from sb3_mujoco.algorithms.nn.normalized_layers import constrained_rows
from sb3_mujoco.algorithms.updates.compiled.engine.elementwise import elementwise
from sb3_mujoco.algorithms.updates.compiled.engine.program import (
    at_once,
    empty,
    empty_like,
    in_parallel,
)
from sb3_mujoco.algorithms.updates.compiled.engine.vectors import Vector, where
from sb3_mujoco.algorithms.updates.compiled.kernels import categorical, functions
from sb3_mujoco.algorithms.updates.compiled.kernels.activations import tanh
from sb3_mujoco.algorithms.updates.compiled.kernels.arithmetic import add, exp, multiply
from sb3_mujoco.algorithms.updates.compiled.kernels.copies import contiguous, copy, stack
from sb3_mujoco.algorithms.updates.compiled.kernels.normalization import scale_rows
from sb3_mujoco.algorithms.updates.compiled.kernels.product import product
from sb3_mujoco.algorithms.updates.compiled.kernels.reductions import (
    column_sums,
    lowest,
    row_means,
    row_sums,
)
from sb3_mujoco.algorithms.updates.compiled.normalized_network import NormalizedNetwork, Pass
from sb3_mujoco.algorithms.updates.compiled.parameters import Adam, Parameters
from sb3_mujoco.algorithms.updates.compiled.recorded import RecordedUpdate, Shard
from sb3_mujoco.algorithms.updates.interface import Phase
from sb3_mujoco.algorithms.updates.problems import CategoricalProblem

_LOG_2, _HALF_LOG_2PI = math.log(2), 0.5 * math.log(2 * math.pi)
_LOG_STD_RADIUS = (LOG_STD_MAX - LOG_STD_MIN) / 2


class _Sample(NamedTuple):
    actions: np.ndarray
    log_prob: np.ndarray
    spread: np.ndarray  # std * noise
    log_std_slope: np.ndarray


class CategoricalUpdate(RecordedUpdate):
    def __init__(self, problem: CategoricalProblem, *, bf16: bool) -> None:
        super().__init__(problem, parts=[slice(0, problem.settings.batch_size)])
        self._policy = policy = problem.policy
        self._target_entropy = problem.settings.target_entropy
        self._atoms = policy.atoms.numpy()[:, None]
        self._actor_weights, self._critic_weights, self._target_weights = (
            Parameters(list(each.parameters()))
            for each in (policy.actor, policy.critics, policy.target_critics)
        )
        self._temperature, self._alpha = Parameters([problem.temperature]), empty(1, 1)
        trained = self._actor_weights, self._critic_weights, self._temperature
        self._actor_adam, self._critic_adam, self._temperature_adam = map(
            Adam, problem.optimizers, trained, self.learning_rates
        )
        as_critic = functools.partial(NormalizedNetwork, bf16=bf16, bf16_head=True)
        self._critics = [as_critic(each, self._critic_weights) for each in policy.critics]
        self._targets = [as_critic(each, self._target_weights) for each in policy.target_critics]
        self._actor = NormalizedNetwork(policy.actor, self._actor_weights, bf16=bf16)
        self._exact_actor = NormalizedNetwork(policy.actor, self._actor_weights, bf16=False)
        self._deterministic_actor = self._exact_actor
        if (average := policy.deterministic_actor) is not policy.actor:
            weights = Parameters(list(average.parameters()))
            self._deterministic_actor = NormalizedNetwork(average, weights, bf16=False)

    def _actions(self, observations: np.ndarray, noise: np.ndarray | None = None) -> np.ndarray:
        if noise is None:
            return tanh(np.split(self._deterministic_actor(observations, learns=False)[0], 2)[0])
        return self._sample(self._exact_actor(observations, learns=False)[0], noise).actions

    def _sample(self, head: np.ndarray, noise: np.ndarray) -> _Sample:
        mean, raw = np.split(head, 2)
        log_std, slope = (_squashed if self._policy.squashes_log_std else _clipped)(raw)
        actions, log_densities, spread = _draw(mean, log_std, contiguous(noise))
        return _Sample(actions, column_sums(log_densities), spread, slope)

    def _step(self, shards: list[Shard], phase: Phase, losses: np.ndarray) -> None:
        (batch,), (critic_loss, actor_loss, alpha, temperature_loss) = shards, losses
        exp(self._temperature.values, out=self._alpha)
        row_sums(self._critic_backward(batch), out=critic_loss)
        _descend(self._critic_adam, self._policy.critics)
        if phase.targets_due:
            self._target_weights.follow(self._critic_weights, self._tau)
        if phase.actor_due:
            log_prob, values = self._actor_backward(batch)
            row_means(_actor_loss(self._alpha, log_prob, values), out=actor_loss)
            _descend(self._actor_adam, self._policy.actor)

            copy(alpha, self._alpha)
            _surplus_loss(alpha, row_means(log_prob), self._target_entropy, out=temperature_loss)
            copy(self._temperature.gradients, temperature_loss)  # d(alpha)/d(log alpha) = alpha
            self._temperature_adam.step()

    def _critic_backward(self, batch: Shard) -> np.ndarray:
        """Writes the critics' gradients, and returns each transition's share of the loss."""
        size, n_features = self._size, len(batch.observations)
        both = empty(n_features + len(batch.actions), 2 * size)
        (now, later), (actions, next_actions) = (
            np.hsplit(x, 2) for x in np.split(both, [n_features])
        )
        head, _ = self._actor(copy(later, batch.next_observations), learns=False)
        sample = self._sample(head, batch.next_noise)
        copy(now, batch.observations)
        copy(actions, batch.actions)
        copy(next_actions, sample.actions)
        targets, passes = at_once(
            lambda: self._target_distribution(both, batch, sample.log_prob),
            lambda: [each(both, learns=True, columns=slice(size)) for each in self._critics],
        )

        def backward(critic_pass: Pass) -> np.ndarray:
            (logits, step_back), shares = critic_pass, empty(1, size)
            p, log_totals = _softmax(logits)
            categorical.cross_entropy(shares, p, log_totals, logits, targets, 1 / size)
            step_back(p)
            return shares

        return functools.reduce(add, in_parallel(backward, passes))

    def _target_distribution(
        self, both: np.ndarray, batch: Shard, log_prob: np.ndarray
    ) -> np.ndarray:
        later = slice(self._size, None)
        each = [_softmax(net(both, learns=True, columns=later)[0])[0] for net in self._targets]
        chosen = each[0]
        if len(each) > 1:
            _, picks = lowest(stack(*(product(self._atoms.T, p) for p in each)), 1)
            chosen = functools.reduce(add, map(multiply, each, picks[:, None]))
        per_return = (len(self._atoms) - 1) / (2 * VALUE_LIMIT)
        starts = _first_place(batch.rewards, batch.bootstrap, self._alpha, log_prob, per_return)
        return categorical.onto_atoms(chosen, starts, batch.bootstrap)

    def _actor_backward(self, batch: Shard) -> tuple[np.ndarray, np.ndarray]:
        """For L = mean(alpha * log_prob - Q(s, a)). Returns log_prob and Q."""
        observations = contiguous(batch.observations)
        head, step_back = self._actor(observations, learns=True)
        sample = self._sample(head, batch.noise)
        x = stack(observations, sample.actions)
        passes = in_parallel(lambda critic: critic(x, learns=False), self._critics)
        each = in_parallel(lambda critic_pass: _softmax(critic_pass[0])[0], passes)
        values = stack(*(product(self._atoms.T, p) for p in each))
        least, d_values = lowest(values, -1 / self._size)

        def pull(k: int) -> np.ndarray:
            d_logits = _mean_backward(each[k], self._atoms, values[k, None], d_values[k, None])
            return passes[k][1](d_logits)[len(observations) :]

        d_actions = functools.reduce(add, in_parallel(pull, range(len(passes))))
        d_log_prob = multiply(self._alpha, 1 / self._size)
        pulls = _draw_backward(sample.actions, *sample[2:], d_actions, d_log_prob)
        step_back(stack(*pulls))
        return sample.log_prob, least


def _descend(adam: Adam, network: nn.Module) -> None:
    adam.step()
    for rows, length in constrained_rows(network):
        scale_rows(rows.numpy(), length)


def _softmax(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    log_totals = empty(1, logits.shape[1])
    return categorical.softmax(empty_like(logits), log_totals, logits), log_totals


@elementwise
def _clipped(raw: Vector) -> tuple[Vector, Vector]:
    """The log-std, and its derivative."""
    is_free = (raw >= LOG_STD_MIN) & (raw <= LOG_STD_MAX)
    return functions.clamp(raw, LOG_STD_MIN, LOG_STD_MAX), where(is_free, 1, 0)


@elementwise
def _squashed(raw: Vector) -> tuple[Vector, Vector]:
    share = functions.tanh(raw)
    return LOG_STD_MIN + _LOG_STD_RADIUS * (1 + share), _LOG_STD_RADIUS * (1 - share * share)


@elementwise
def _draw(mean: Vector, log_std: Vector, noise: Vector) -> tuple[Vector, Vector, Vector]:
    spread = functions.exp(log_std) * noise
    size = abs(mean + spread)
    log_slope = 2 * (_LOG_2 - size - functions.log(1 + functions.exp(-2 * size)))
    log_density = -(0.5 * noise * noise + log_std + _HALF_LOG_2PI + log_slope)
    return functions.tanh(mean + spread), log_density, spread


@elementwise
def _draw_backward(
    action: Vector, spread: Vector, log_std_slope: Vector, d_action: Vector, d_log_prob: Vector
) -> tuple[Vector, Vector]:
    d_mean = d_action * (1 - action * action) + d_log_prob * 2 * action
    return d_mean, (d_mean * spread - d_log_prob) * log_std_slope


@elementwise
def _first_place(
    reward: Vector, bootstrap: Vector, alpha: Vector, log_prob: Vector, atoms_per_return: Vector
) -> Vector:
    """Where the lowest atom moves to, counted in atoms."""
    moved = reward + bootstrap * (-VALUE_LIMIT - alpha * log_prob)
    return (moved + VALUE_LIMIT) * atoms_per_return


@elementwise
def _mean_backward(p: Vector, atom: Vector, mean: Vector, d_mean: Vector) -> Vector:
    return d_mean * p * (atom - mean)


@elementwise
def _actor_loss(alpha: Vector, log_prob: Vector, value: Vector) -> Vector:
    return alpha * log_prob - value


@elementwise
def _surplus_loss(alpha: Vector, mean_log_prob: Vector, target_entropy: Vector) -> Vector:
    return alpha * (-mean_log_prob - target_entropy)
