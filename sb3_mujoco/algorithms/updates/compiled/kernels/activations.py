"""The activations that a product cannot apply on its way, as it does ReLU."""

from typing import NamedTuple

import numpy as np
from torch import nn

from sb3_mujoco.algorithms.updates.compiled.engine.elementwise import Elementwise, elementwise
from sb3_mujoco.algorithms.updates.compiled.engine.vectors import Vector, where
from sb3_mujoco.algorithms.updates.compiled.kernels import functions

_LEAK = 0.01


class Activation(NamedTuple):
    apply: Elementwise[np.ndarray]
    #: (dL/dy, y) -> dL/dx
    backward: Elementwise[np.ndarray]


@elementwise
def tanh(x: Vector) -> Vector:
    return functions.tanh(x)


@elementwise
def tanh_backward(d_y: Vector, y: Vector) -> Vector:
    return d_y * (1 - y * y)


@elementwise
def _elu(x: Vector) -> Vector:
    return where(x > 0, x, functions.expm1(x))


@elementwise
def _elu_backward(d_y: Vector, y: Vector) -> Vector:
    return where(y > 0, d_y, d_y * (y + 1))


@elementwise
def _leaky(x: Vector) -> Vector:
    return where(x > 0, x, _LEAK * x)


@elementwise
def _leaky_backward(d_y: Vector, y: Vector) -> Vector:
    return where(y > 0, d_y, _LEAK * d_y)


ACTIVATIONS: dict[type[nn.Module], Activation] = {
    nn.Tanh: Activation(tanh, tanh_backward),
    nn.ELU: Activation(_elu, _elu_backward),
    nn.LeakyReLU: Activation(_leaky, _leaky_backward),
}
