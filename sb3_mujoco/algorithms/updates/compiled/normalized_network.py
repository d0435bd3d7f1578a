"""Networks with BatchNorm, layer by layer. Each layer gives its output and its own backward pass.

A pass that `learns` uses the batch's statistics, and its backward pass writes the gradients of the
parameters. Any other uses the running statistics, and its backward pass gives only dL/dx.
"""

import functools
import itertools
from collections.abc import Callable, Iterable

import numpy as np
from torch import Tensor, nn

from sb3_mujoco.algorithms.nn.normalized_layers import BatchNorm, Residual
from sb3_mujoco.algorithms.nn.privileged_policies import ActorFeatures
from sb3_mujoco.algorithms.updates.compiled.engine.elementwise import elementwise
from sb3_mujoco.algorithms.updates.compiled.engine.program import empty, empty_like
from sb3_mujoco.algorithms.updates.compiled.engine.vectors import Vector, sqrt
from sb3_mujoco.algorithms.updates.compiled.kernels import normalization
from sb3_mujoco.algorithms.updates.compiled.kernels.arithmetic import add, multiply
from sb3_mujoco.algorithms.updates.compiled.kernels.copies import copy
from sb3_mujoco.algorithms.updates.compiled.kernels.product import NOTHING, product
from sb3_mujoco.algorithms.updates.compiled.kernels.reductions import column_means, row_sums
from sb3_mujoco.algorithms.updates.compiled.network import BF16_WIDTH
from sb3_mujoco.algorithms.updates.compiled.parameters import Parameters

#: dL/dy -> dL/dx. It may overwrite dL/dy.
Backward = Callable[[np.ndarray], np.ndarray]
Pass = tuple[np.ndarray, Backward]
_ALL, _ZERO = slice(None), np.zeros((1, 1))


class NormalizedNetwork:
    """Works on the memory of `layers`, which `parameters` holds. The last one is the head."""

    def __init__(
        self, layers: nn.Module, parameters: Parameters, *, bf16: bool, bf16_head: bool = False
    ) -> None:
        *self._trunk, head = layers.children()
        assert isinstance(head, nn.Linear)
        self._head = head
        self._parameters, self._bf16, self._bf16_head = parameters, bf16, bf16_head

    def __call__(self, x: np.ndarray, *, learns: bool, columns: slice = _ALL) -> Pass:
        """All of x counts for the statistics, and only its `columns` get an output."""
        features, trunk_backward = self._chain(self._trunk, x, learns)
        output, head_backward = self._linear(self._head, features[:, columns], learns)

        def backward(d_output: np.ndarray) -> np.ndarray:
            d_features = head_backward(d_output)
            if d_features.shape != features.shape:
                d_some, d_features = d_features, multiply(_ZERO, 0, out=empty_like(features))
                copy(d_features[:, columns], d_some)
            return trunk_backward(d_features)

        return output, backward

    def _chain(self, layers: Iterable[nn.Module], x: np.ndarray, learns: bool) -> Pass:
        backwards = []
        for layer, following in itertools.pairwise([*layers, None]):
            match layer:
                case nn.Linear():
                    x, backward = self._linear(layer, x, learns)
                case BatchNorm():
                    floor = 0.0 if isinstance(following, nn.ReLU) else -np.inf
                    x, backward = self._batch_norm(layer, x, learns, floor)
                case Residual():
                    x, backward = self._residual(layer, x, learns)
                case nn.RMSNorm():
                    x, backward = self._rms_norm(layer, x, learns)
                case ActorFeatures():  # the first layer, so nothing needs its backward pass
                    x = x[: layer.features_dim]
                    continue
                case _:  # a ReLU, which its BatchNorm has applied
                    continue
            backwards.append(backward)
        return x, lambda d: functools.reduce(lambda d, step: step(d), reversed(backwards), d)

    def _views(self, tensor: Tensor, columns: int) -> tuple[np.ndarray, np.ndarray]:
        values, gradients = self._parameters.views([tensor], columns)
        return values, gradients[0]

    def _linear(self, layer: nn.Linear, x: np.ndarray, learns: bool) -> Pass:
        weight, d_weight = self._views(layer.weight, layer.in_features)
        bias, d_bias = (NOTHING, NOTHING) if layer.bias is None else self._views(layer.bias, 1)
        may_round = self._bf16 and (self._bf16_head or layer is not self._head)
        bf16 = may_round and min(weight.shape) >= BF16_WIDTH

        def backward(d_y: np.ndarray) -> np.ndarray:
            if learns:
                product(d_y, x.T, out=d_weight, bf16=bf16)
                if bias.size:
                    row_sums(d_y, out=d_bias)
            return product(weight.T, d_y, bf16=bf16)

        return product(weight, x, bias=bias, bf16=bf16), backward

    def _batch_norm(self, layer: BatchNorm, x: np.ndarray, learns: bool, floor: float) -> Pass:
        affine, d_affine = self._views(layer.affine, len(x))
        moments, running = (
            empty(2, len(x)),
            (layer.mean.numpy()[None], layer.variance.numpy()[None]),
        )
        if learns:
            normalization.batch_moments(moments, *running, x, layer.eps, float(layer.momentum))
        else:
            normalization.running_moments(moments, *running, layer.eps)

        def backward(d_y: np.ndarray) -> np.ndarray:
            wanted = d_affine if learns else NOTHING
            return normalization.normalize_backward(d_y, wanted, x, moments, affine, floor)

        return normalization.normalize(empty_like(x), x, moments, affine, floor), backward

    def _residual(self, block: Residual, x: np.ndarray, learns: bool) -> Pass:
        y, backward = self._chain(block, x, learns)
        return add(x, y), lambda d_y: add(d_y, backward(copy(empty_like(d_y), d_y)), out=d_y)

    def _rms_norm(self, layer: nn.RMSNorm, x: np.ndarray, learns: bool) -> Pass:
        gain, d_gain = self._views(layer.weight, 1)
        scale = _inverse_root(column_means(multiply(x, x)), layer.eps or 0)
        unit = multiply(x, scale)

        def backward(d_y: np.ndarray) -> np.ndarray:
            if learns:
                row_sums(multiply(d_y, unit), out=d_gain)
            d_unit = multiply(d_y, gain)
            return _across(d_unit, unit, column_means(multiply(d_unit, unit)), scale)

        return multiply(unit, gain), backward


@elementwise
def _inverse_root(square: Vector, eps: Vector) -> Vector:
    return 1 / sqrt(square + eps)


@elementwise
def _across(d_unit: Vector, unit: Vector, along: Vector, scale: Vector) -> Vector:
    """A pull along `unit` changes only the length, which is divided out."""
    return scale * (d_unit - along * unit)
