"""PPO's epochs, as kernel calls. The actor and the critic each have a thread."""

import math
from collections.abc import Callable

import numpy as np
from torch import Tensor

from sb3_mujoco.algorithms.updates.compiled.action_heads import CategoricalHead, GaussianHead
from sb3_mujoco.algorithms.updates.compiled.engine.elementwise import elementwise
from sb3_mujoco.algorithms.updates.compiled.engine.kernel import kernel
from sb3_mujoco.algorithms.updates.compiled.engine.matrices import Integers, Matrix
from sb3_mujoco.algorithms.updates.compiled.engine.program import (
    Program,
    Workspace,
    empty,
    in_parallel,
)
from sb3_mujoco.algorithms.updates.compiled.engine.row_function import RowFunction
from sb3_mujoco.algorithms.updates.compiled.engine.vectors import Vector, sqrt, where
from sb3_mujoco.algorithms.updates.compiled.kernels.arithmetic import multiply
from sb3_mujoco.algorithms.updates.compiled.kernels.copies import take_columns
from sb3_mujoco.algorithms.updates.compiled.kernels.functions import clamp, exp, expm1
from sb3_mujoco.algorithms.updates.compiled.kernels.product import product
from sb3_mujoco.algorithms.updates.compiled.kernels.reductions import row_means, standardize
from sb3_mujoco.algorithms.updates.compiled.network import Network
from sb3_mujoco.algorithms.updates.compiled.parameters import Adam, Parameters
from sb3_mujoco.algorithms.updates.interface import KL_MARGIN, ROLLOUT_LOSSES, RolloutUpdate
from sb3_mujoco.algorithms.updates.problems import PPOProblem, ensemble_parameters


class PPOUpdate(RolloutUpdate):
    def __init__(self, problem: PPOProblem, *, bf16: bool) -> None:
        super().__init__(problem)
        self._settings = problem.settings
        own = [] if problem.log_std is None else [problem.log_std]
        tensors = [*ensemble_parameters(problem.actor), *own], ensemble_parameters(problem.critics)
        self._weights = weights = Parameters([*tensors[0], *tensors[1]])
        weights.parts = [weights.flat.span(each) for each in tensors]
        self._actor = Network(problem.actor, weights, problem.activation, bf16=bf16)
        self._critic = Network(problem.critics, weights, problem.activation, bf16=bf16)
        self._adam = Adam(problem.optimizers[0], weights, self.learning_rates[0])
        self._head: GaussianHead | CategoricalHead = CategoricalHead(problem.choices)
        if own:
            log_std, d_log_std = weights.views(own, 1)
            self._head = GaussianHead(log_std, d_log_std[0])

        self._limits = self.inputs.limits.numpy()[:, None, None]
        self._cursor = np.zeros((1, 1), np.int64)  # where the minibatch starts in the order
        self._measured = empty(len(ROLLOUT_LOSSES), 1)
        self._loss = dict(zip(ROLLOUT_LOSSES, self._measured[:, None], strict=True))
        self._squared_norms = empty(2, 1)[:, None]
        self._workspace = Workspace()
        self._programs: dict[object, Program] = {}

        actor = Network(problem.actor, weights, problem.activation, bf16=False)
        self._likeliest = RowFunction(actor)
        self._drawn = RowFunction(lambda x, noise: self._head.scores(actor(x), noise))
        self._values = RowFunction(self._critic)
        self._log_probs = RowFunction(lambda x, a: self._head.evaluate(self._actor(x), a).log_prob)

    def act(self, observations: np.ndarray, noise: Tensor | None) -> np.ndarray:
        if noise is None:
            return self._head.actions(self._likeliest(observations))
        return self._head.actions(self._drawn(observations, noise.numpy()))

    def values(self, observations: np.ndarray) -> np.ndarray:
        return self._values(observations).ravel()

    def log_probs(self, observations: np.ndarray, actions: np.ndarray) -> np.ndarray:
        return self._log_probs(observations, actions).ravel()

    def _run(self) -> int:
        size, target_kl = self._settings.batch_size, self._settings.target_kl
        n_whole, rest = divmod(self._settings.rollout_size, size)
        self._cursor[:] = 0
        if target_kl is None:
            for count, times in ((size, n_whole), (rest, 1)):
                if count:
                    self._do(self._measure_and_step, count, times=times)
            return len(self.losses)
        for n_taken in range(len(self.losses)):
            self._do(self._measure, size if n_taken < n_whole else rest)
            if self._loss["approx_kl"].item() > KL_MARGIN * target_kl:
                return n_taken
            self._do(self._step)
        return len(self.losses)

    def _do(self, method: Callable[..., None], *arguments: int, times: int = 1) -> None:
        if (key := (method.__name__, *arguments)) not in self._programs:
            self._programs[key] = self._workspace.record(lambda: method(*arguments), times)
        self._programs[key].run()

    def _measure_and_step(self, size: int) -> None:
        self._measure(size)
        self._step()

    def _measure(self, size: int) -> None:
        """The losses and gradients of the next `size` transitions."""

        def backward(index: int) -> None:
            (self._actor_backward, self._critic_backward)[index](size)
            gradient = self._weights.gradients[:, self._weights.parts[index]]
            product(gradient, gradient.T, out=self._squared_norms[index])

        in_parallel(backward, (0, 1))
        _log_and_advance(
            self.losses.numpy(), self._cursor, self._measured, self._settings.batch_size
        )

    def _step(self) -> None:
        self._adam.step(_clip_factor(*self._squared_norms, self._settings.max_grad_norm))

    def _take(self, size: int, *fields: Tensor) -> list[np.ndarray]:
        order = self.inputs.order.numpy()[None]
        return [
            take_columns(empty(x.shape[1], size), x.numpy(), order, self._cursor) for x in fields
        ]

    def _actor_backward(self, size: int) -> None:
        rollout = self.inputs.rollout
        observations, actions, old_log_prob, advantages = self._take(
            size, rollout.observations, rollout.actions, rollout.log_probs, rollout.advantages
        )
        if self._settings.normalize_advantage and size > 1:
            standardize(advantages, 1e-8)
        trace = self._actor.forward(observations)
        policy = self._head.evaluate(trace[-1], actions)
        d_log_prob, *terms = _clipped_surrogate(
            policy.log_prob, old_log_prob, advantages, *self._limits[:2], 1 / size
        )
        self._actor.backward(trace, policy.backward(d_log_prob, -self._settings.ent_coef))
        names = "policy_gradient_loss", "approx_kl", "clip_fraction"
        for name, each in zip(names, terms, strict=True):
            row_means(each, out=self._loss[name])
        multiply(policy.entropy, -1, out=self._loss["entropy_loss"])

    def _critic_backward(self, size: int) -> None:
        rollout, settings = self.inputs.rollout, self._settings
        observations, *others = self._take(
            size, rollout.observations, rollout.values, rollout.returns
        )
        trace = self._critic.forward(observations)
        limit = self._limits[2] if settings.clips_values else math.inf
        d_values, squares = _value_loss(trace[-1], *others, limit, settings.vf_coef / size)
        self._critic.backward(trace, d_values)
        row_means(squares, out=self._loss["value_loss"])


@elementwise
def _clipped_surrogate(
    log_prob: Vector, old: Vector, advantage: Vector, low: Vector, high: Vector, weight: Vector
) -> tuple[Vector, Vector, Vector, Vector]:
    """L = -min(r A, clamp(r) A). Returns dL/d(log_prob), L, the KL, and whether r is clipped."""
    log_ratio = log_prob - old
    ratio, change = exp(log_ratio), expm1(log_ratio)
    gain, clipped_gain = ratio * advantage, clamp(ratio, low, high) * advantage
    is_held = gain > clipped_gain
    d_log_prob, loss = where(is_held, 0, -weight * gain), -where(is_held, clipped_gain, gain)
    return d_log_prob, loss, change - log_ratio, where(abs(change) > high - 1, 1, 0)


@elementwise
def _value_loss(
    value: Vector, old: Vector, target: Vector, limit: Vector, weight: Vector
) -> tuple[Vector, Vector]:
    """L = (V - R)^2, with V within `limit` of the rollout's value. Returns dL/dV and L."""
    error = clamp(value, old - limit, old + limit) - target
    return where(abs(value - old) > limit, 0, 2 * weight * error), error * error


@elementwise
def _clip_factor(actor_squares: Vector, critic_squares: Vector, max_norm: Vector) -> Vector:
    return clamp(max_norm / (sqrt(actor_squares + critic_squares) + 1e-6), 0, 1)


@kernel
def _log_and_advance(losses: Matrix, cursor: Integers, measured: Matrix, batch_size: int) -> None:
    for i in range(measured.rows):
        losses[cursor[0, 0] // batch_size, i] = measured[i, 0]
    cursor[0, 0] += batch_size
