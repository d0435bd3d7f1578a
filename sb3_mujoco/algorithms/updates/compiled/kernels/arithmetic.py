"""Single operations on whole matrices. A longer formula is an `elementwise` kernel of its own."""

from sb3_mujoco.algorithms.updates.compiled.engine.elementwise import elementwise
from sb3_mujoco.algorithms.updates.compiled.engine.vectors import Vector
from sb3_mujoco.algorithms.updates.compiled.kernels import functions


@elementwise
def add(a: Vector, b: Vector) -> Vector:
    return a + b


@elementwise
def multiply(a: Vector, b: Vector) -> Vector:
    return a * b


@elementwise
def exp(x: Vector) -> Vector:
    return functions.exp(x)
