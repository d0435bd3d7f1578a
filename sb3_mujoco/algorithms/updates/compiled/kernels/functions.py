"""exp, log and tanh of vectors, to within a few units of float32's last place."""

import math

from sb3_mujoco.algorithms.updates.compiled.engine.kernel import inlined
from sb3_mujoco.algorithms.updates.compiled.engine.vectors import (
    Operand,
    Vector,
    copysign,
    exponent,
    two_to_the,
    where,
)

_LOG_2, _ROOT_2 = math.log(2), math.sqrt(2)
_LOG_2_COARSE = round(_LOG_2 * 512) / 512  # so few bits that its multiples are exact
_ROUNDER = 1.5 * 2**23  # A float32 of this size has no bits left for a fraction.
_LARGEST_POWER = 87.0


@inlined
def clamp(x: Vector, low: Operand, high: Operand) -> Vector:
    """NaN stays NaN, here and in all that follows."""
    raised = where(x < low, low, x)
    return where(raised > high, high, raised)


@inlined
def nearest(x: Vector) -> Vector:
    """The nearest whole number, or of two the even one."""
    return x + _ROUNDER - _ROUNDER


@inlined
def _exp_parts(x: Vector) -> tuple[Vector, Vector]:
    """(2^n, exp(r) - 1) with x = n log 2 + r. The second is its Taylor series."""
    x = clamp(x, -_LARGEST_POWER, _LARGEST_POWER)
    n = nearest(x * (1 / _LOG_2))
    r = x - n * _LOG_2_COARSE - n * (_LOG_2 - _LOG_2_COARSE)
    series = 1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720 + r * (1 / 5040)))))
    return two_to_the(n), r + r * r * series


@inlined
def exp(x: Vector) -> Vector:
    scale, rest = _exp_parts(x)
    return scale * rest + scale


@inlined
def expm1(x: Vector) -> Vector:
    scale, rest = _exp_parts(x)
    return scale * rest + (scale - 1)


@inlined
def log(x: Vector) -> Vector:
    """For x > 0. With x = 2^n m and m near 1, log m = 2 artanh((m - 1) / (m + 1))."""
    n = exponent(x * _ROOT_2)
    m = x * two_to_the(-n)
    s = (m - 1) / (m + 1)
    t = s * s
    return n * _LOG_2 + s * (2 + t * (2 / 3 + t * (2 / 5 + t * (2 / 7 + t * (2 / 9)))))


@inlined
def tanh(x: Vector) -> Vector:
    """With e = exp(2x) - 1, it is e / (e + 2) = 1 - 2 / (e + 2). Each is exact at one end."""
    e = expm1(2 * clamp(abs(x), 0, 10))
    is_small = e < 2
    share = where(is_small, e, 2) / (e + 2)
    return copysign(where(is_small, share, 1 - share), x)
