"""Multilayer perceptrons with a hand-derived backward pass, several side by side.

Shapes: E networks, B rows, I inputs, O outputs. For a layer y = f(x W^T + b) and z = dL/dy * f':

    dL/dW = z^T x        dL/db = z summed over rows        dL/dx = z W
"""

import copy
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from sb3_mujoco.algorithms.nn.flat_parameters import FlatParameters
from sb3_mujoco.algorithms.updates.eager.matmul import Matmul
from sb3_mujoco.algorithms.updates.problems import Layers, ensemble_parameters

_aten = torch.ops.aten


class Activation(NamedTuple):
    """An in-place function f, and (gradient, f(x)) -> gradient * f'(x), also in place."""

    apply: Callable[[Tensor], Tensor]
    backward: Callable[[Tensor, Tensor], Tensor]


def _tanh_(x: Tensor) -> Tensor:
    """On a CPU, NumPy's is the faster for the few thousand numbers of a PPO layer."""
    if not (x.is_cpu and x.dtype == torch.float32):
        return x.tanh_()
    array = x.numpy()
    np.tanh(array, out=array)
    return x


_ACTIVATIONS: dict[type[nn.Module], Activation] = {
    nn.ReLU: Activation(
        torch.relu_, lambda g, y: _aten.threshold_backward.grad_input(g, y, 0, grad_input=g)
    ),
    nn.Tanh: Activation(_tanh_, lambda g, y: _aten.tanh_backward.grad_input(g, y, grad_input=g)),
    nn.ELU: Activation(
        nn.functional.elu_,
        lambda g, y: _aten.elu_backward.grad_input(g, 1, 1, 1, True, y, grad_input=g),
    ),
    nn.LeakyReLU: Activation(
        nn.functional.leaky_relu_,
        lambda g, y: _aten.leaky_relu_backward.grad_input(g, y, 0.01, True, grad_input=g),
    ),
}


class Layer(NamedTuple):
    weight: Tensor  # [E, O, I]
    bias: Tensor  # [E, 1, O]


class Trace(NamedTuple):
    """What a forward pass leaves for the backward pass: each layer's inputs and weight, as used."""

    inputs: list[Tensor]
    weights: list[Tensor]
    output: Tensor  # [E, B, O], fp32

    def first_rows(self, count: int) -> "Trace":
        """The trace of the first `count` rows alone."""
        return Trace([x[:, :count] for x in self.inputs], self.weights, self.output[:, :count])


class EnsembleMLP:
    """Runs `count` networks of one shape as one, on the parameters of their own `nn.Linear`s.

    Hidden layers use `matmul`; the head is always fp32.
    """

    def __init__(
        self,
        layers: Layers,
        count: int,
        activation: type[nn.Module],
        matmul: Matmul,
        flat: FlatParameters | None = None,
    ) -> None:
        """`flat` is for networks that share an optimizer. It holds their `ensemble_parameters`."""
        self.count, self._n_inputs = count, layers[0][0].in_features
        parameters = ensemble_parameters(layers)
        self.flat = flat or FlatParameters(parameters)
        span = self.flat.span(parameters)
        self._layers = self._as_layers(self.flat.values[span], layers)
        self._gradients = self._as_layers(self.flat.gradients[span], layers)
        self._activation = _ACTIVATIONS[activation]
        self._matmuls = [matmul] * (len(layers) - 1) + [Matmul()]
        self._first_network = [(weight[0].T, bias[0]) for weight, bias in self._layers]

    def _as_layers(self, vector: Tensor, layers: Layers) -> list[Layer]:
        views = []
        for modules in layers:
            n_inputs, n_outputs = modules[0].in_features, sum(m.out_features for m in modules)
            weight, bias, vector = vector.tensor_split(
                [n_outputs * n_inputs, n_outputs * (n_inputs + 1)]
            )
            views.append(Layer(weight.view(self.count, -1, n_inputs), bias.view(self.count, 1, -1)))
        return views

    def first_alone(self) -> "EnsembleMLP":
        """The first of the networks, on the same memory."""
        first = copy.copy(self)
        first.count = 1
        first._layers = [Layer(weight[:1], bias[:1]) for weight, bias in self._layers]
        first._gradients = [Layer(weight[:1], bias[:1]) for weight, bias in self._gradients]
        return first

    def _seen(self, rows: Tensor) -> Tensor:
        """An actor has no weights for the privileged columns at the end."""
        return rows if rows.shape[-1] == self._n_inputs else rows[..., : self._n_inputs]

    def act(self, rows: Tensor) -> Tensor:
        """The first network's output [B, O] for a few `rows` [B, I]. Always fp32, with no trace."""
        rows = self._seen(rows)
        for depth, (weight, bias) in enumerate(self._first_network):
            rows = torch.addmm(bias, self._activation.apply(rows) if depth else rows, weight)
        return rows

    def forward(self, rows: Tensor) -> Trace:
        """Pass `rows` [B, I] through every network."""
        inputs: list[Tensor] = []
        weights = []
        x = self._seen(rows).expand(self.count, -1, -1)
        for (weight, bias), matmul in zip(self._layers, self._matmuls, strict=True):
            inputs.append(_cast(self._activation.apply(x) if inputs else x, matmul.dtype))
            weights.append(_cast(weight, matmul.dtype))
            x = matmul.affine(inputs[-1], weights[-1], _cast(bias, matmul.dtype))
        return Trace(inputs, weights, x)

    def backward(self, trace: Trace, gradient: Tensor) -> None:
        """Write dL/d(parameters) to `flat.gradients`, given dL/d(output) [E, B, O]."""
        for depth in reversed(range(len(self._layers))):
            weight_gradient, bias_gradient = self._gradients[depth]
            self._matmuls[depth].weight_gradient(gradient, trace.inputs[depth], weight_gradient)
            if gradient.dtype == bias_gradient.dtype:
                torch.sum(gradient, 1, keepdim=True, out=bias_gradient)
            else:
                bias_gradient.copy_(gradient.sum(1, keepdim=True))
            if depth > 0:
                gradient = self._step_back(trace, depth, gradient)

    def input_gradient(self, trace: Trace, gradient: Tensor, first_column: int) -> Tensor:
        """dL/d(rows[:, first_column:]), summed over the networks, given dL/d(output) [E, B, O]."""
        for depth in reversed(range(1, len(self._layers))):
            gradient = self._step_back(trace, depth, gradient)
        weight = trace.weights[0][:, :, first_column:]
        return self._matmuls[0].input_gradient(gradient, weight).sum(0, dtype=torch.float32)

    def _step_back(self, trace: Trace, depth: int, gradient: Tensor) -> Tensor:
        """From z of the layer at `depth` to z of the layer before it."""
        gradient = self._matmuls[depth].input_gradient(gradient, trace.weights[depth])
        gradient = self._activation.backward(gradient, trace.inputs[depth])
        return _cast(gradient, self._matmuls[depth - 1].dtype)


def _cast(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    return tensor if tensor.dtype == dtype else tensor.to(dtype)
