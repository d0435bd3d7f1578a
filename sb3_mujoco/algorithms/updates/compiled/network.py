"""A multilayer perceptron with its backward pass. For a layer y = f(W x + b), z = dL/dy * f':

dL/dW = z x^T        dL/db = the sums of z's rows        dL/dx = W^T z
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from torch import nn

from sb3_mujoco.algorithms.updates.compiled.kernels.activations import ACTIVATIONS
from sb3_mujoco.algorithms.updates.compiled.kernels.product import product
from sb3_mujoco.algorithms.updates.compiled.kernels.reductions import row_sums
from sb3_mujoco.algorithms.updates.compiled.parameters import Parameters
from sb3_mujoco.algorithms.updates.problems import Layers

#: In a narrower layer, rounding the factors takes longer than bf16 saves.
BF16_WIDTH = 64
#: What a forward pass leaves: the input of each layer, and then the output.
Trace = list[np.ndarray]


class _Layer(NamedTuple):
    weight: np.ndarray
    d_weight: np.ndarray  # for each shard, like d_bias
    bias: np.ndarray
    d_bias: np.ndarray
    bf16: bool


class Network:
    """Works on the memory of `layers`, which `parameters` holds. The head is always fp32."""

    def __init__(
        self, layers: Layers, parameters: Parameters, activation: type[nn.Module], *, bf16: bool
    ) -> None:
        def as_layer(modules: Sequence[nn.Linear], *, is_hidden: bool) -> _Layer:
            weights = parameters.views([m.weight for m in modules], modules[0].in_features)
            biases = parameters.views([m.bias for m in modules], 1)
            is_wide = min(weights[0].shape) >= BF16_WIDTH
            return _Layer(*weights, *biases, bf16 and is_hidden and is_wide)

        self._hidden = [as_layer(modules, is_hidden=True) for modules in layers[:-1]]
        self._layers = [*self._hidden, as_layer(layers[-1], is_hidden=False)]
        self._activation = None if activation is nn.ReLU else ACTIVATIONS[activation]

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self.forward(x)[-1]

    def forward(self, x: np.ndarray) -> Trace:
        """An actor has no weights for the privileged rows at the end of x, and skips them."""
        trace = [x[: self._layers[0].weight.shape[1]]]
        for layer in self._hidden:
            is_relu = self._activation is None
            y = product(layer.weight, trace[-1], bias=layer.bias, relu=is_relu, bf16=layer.bf16)
            trace.append(self._activation.apply(y, out=y) if self._activation else y)
        head = self._layers[-1]
        return [*trace, product(head.weight, trace[-1], bias=head.bias)]

    def backward(self, trace: Trace, z: np.ndarray, shard: int = 0) -> None:
        """Write the parameters' gradients, given z = dL/d(output)."""
        for depth, layer in reversed(list(enumerate(self._layers))):
            product(z, trace[depth].T, out=layer.d_weight[shard], bf16=layer.bf16)
            row_sums(z, out=layer.d_bias[shard])
            if depth:
                z = self._step_back(layer, trace[depth], z)

    def input_gradient(self, trace: Trace, z: np.ndarray, first_row: int) -> np.ndarray:
        """dL/d(x[first_row:]), given z = dL/d(output)."""
        for depth in reversed(range(1, len(self._layers))):
            z = self._step_back(self._layers[depth], trace[depth], z)
        return product(self._layers[0].weight[:, first_row:].T, z)

    def _step_back(self, layer: _Layer, x: np.ndarray, z: np.ndarray) -> np.ndarray:
        """From z of `layer`, whose input was x, to z of the layer before it."""
        if self._activation is None:
            return product(layer.weight.T, z, gate=x, bf16=layer.bf16)
        d_x = product(layer.weight.T, z, bf16=layer.bf16)
        return self._activation.backward(d_x, x, out=d_x)
