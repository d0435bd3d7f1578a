"""The parameters of a model as kernels see them, and the two ways in which they move."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from sb3_mujoco.algorithms.nn.flat_parameters import FlatParameters
from sb3_mujoco.algorithms.nn.training import FADED
from sb3_mujoco.algorithms.updates.adam_state import AdamState
from sb3_mujoco.algorithms.updates.compiled.engine.elementwise import elementwise
from sb3_mujoco.algorithms.updates.compiled.engine.kernel import kernel, vectors
from sb3_mujoco.algorithms.updates.compiled.engine.matrices import Matrix
from sb3_mujoco.algorithms.updates.compiled.engine.program import empty, halves, in_parallel
from sb3_mujoco.algorithms.updates.compiled.engine.vectors import Vector, sqrt, where

_ONE = np.ones((1, 1), np.float32)


class Parameters:
    """One row of `values`, of which the tensors become views.

    Each shard of a batch writes a row of `gradients`, and their sum is the gradient.
    """

    def __init__(self, tensors: Sequence[Tensor], n_shards: int = 1) -> None:
        self.flat = FlatParameters(tensors)
        self.values = self.flat.values.numpy()[None]
        self.gradients = empty(n_shards, self.values.size)
        #: What each thread updates.
        self.parts = halves(self.values.size, if_worth=n_shards > 1)

    def views(self, tensors: Sequence[Tensor], columns: int) -> tuple[np.ndarray, np.ndarray]:
        """Neighbouring `tensors` as one matrix, and its gradient for each shard."""
        span = self.flat.span(tensors)
        gradients = self.gradients[:, span].reshape(len(self.gradients), -1, columns, copy=False)
        return self.values[0, span].reshape(-1, columns), gradients

    def follow(self, source: "Parameters", tau: float) -> None:
        """The Polyak update of a target network."""

        def move(part: slice) -> None:
            _lerp(self.values[:, part], source.values[:, part], tau, out=self.values[:, part])

        in_parallel(move, source.parts)


class Adam:
    """Takes the steps of a torch Adam or AdamW `optimizer`."""

    def __init__(
        self, optimizer: torch.optim.Optimizer, parameters: Parameters, learning_rate: Tensor
    ) -> None:
        self._parameters, self._learning_rate = parameters, learning_rate.numpy().reshape(1, 1)
        self._state = AdamState(optimizer, parameters.flat)

    def step(self, scale: np.ndarray = _ONE) -> None:
        """With the gradient times the one number in `scale`."""
        state, settings = self._state, self._state.settings
        steps, *moments = (x.numpy()[None] for x in (state.steps, state.exp_avg, state.exp_avg_sq))
        decay = settings.weight_decay
        decays = (0, decay) if settings.decouples_weight_decay else (decay, 0)
        sign = -1 if settings.maximize else 1
        numbers = list(map(float, (settings.beta1, settings.beta2, settings.eps, *decays, sign)))

        def move(part: slice) -> None:
            rows = (self._parameters.values, *moments, self._parameters.gradients)
            _adam(*(x[:, part] for x in rows), scale, steps, self._learning_rate, *numbers)

        _count(steps, out=steps)
        in_parallel(move, self._parameters.parts)


@elementwise
def _lerp(start: Vector, end: Vector, share: Vector) -> Vector:
    return start + share * (end - start)


@elementwise
def _count(steps: Vector) -> Vector:
    return steps + 1


@kernel
def _adam(
    values: Matrix,
    means: Matrix,
    squares: Matrix,
    gradients: Matrix,
    scale: Matrix,
    steps: Matrix,
    learning_rate: Matrix,
    beta1: float,
    beta2: float,
    eps: float,
    coupled_decay: float,
    decoupled_decay: float,
    sign: float,
) -> None:
    step_size = learning_rate[0, 0] / (1 - beta1 ** steps[0, 0])
    correction = (1 - beta2 ** steps[0, 0]) ** -0.5
    kept, factor = 1 - learning_rate[0, 0] * decoupled_decay, sign * scale[0, 0]
    for j in vectors(values):
        value, gradient = values[0, j:], gradients[0, j:]
        for shard in range(1, gradients.rows):
            gradient += gradients[shard, j:]
        gradient = factor * gradient + coupled_decay * value
        mean = means[0, j:] + (1 - beta1) * (gradient - means[0, j:])
        square = beta2 * squares[0, j:] + (1 - beta2) * gradient * gradient
        values[0, j:] = kept * value - step_size * mean / (sqrt(square) * correction + eps)
        means[0, j:] = where(abs(mean) < FADED, 0, mean)
        squares[0, j:] = where(square < FADED, 0, square)
