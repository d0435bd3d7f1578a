"""The elementwise operations of the core. All keep NaN and infinities as torch does.

No product is fused with a sum unless it is written so. A value that two loops compute then has the
same bits in both, on which `x == x.max()` depends.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch

from sb3_mujoco.compiler.llvm.code import BYTES, Value
from sb3_mujoco.compiler.llvm.cpu import CPU

#: How each type lies in memory. In registers, a truth value is one bit.
STORED = {
    torch.float32: "float",
    torch.float64: "double",
    torch.int64: "i64",
    torch.int32: "i32",
    **dict.fromkeys((torch.int16, torch.bfloat16, torch.float16), "i16"),
    **dict.fromkeys((torch.int8, torch.uint8, torch.bool), "i8"),
}
COMPUTED = STORED | {torch.bool: "i1"}

_LOG_2 = math.log(2)
_LOG_2_COARSE = round(_LOG_2 * 512) / 512  # so few bits that its multiples are exact
_FRACTION_BITS, _EXPONENT_BIAS = 23, 127
_ROUNDER = 1.5 * 2**_FRACTION_BITS  # A float32 of this size has no bits left for a fraction.


def larger(a: Value, b: Any) -> Value:
    if isinstance(b, Value) and b.is_real and b.name.startswith("%"):
        return ((a < b) | b.differs(b)).choose(b, a)
    return (a < b).choose(b, a)


def smaller(a: Value, b: Any) -> Value:
    if isinstance(b, Value) and b.is_real and b.name.startswith("%"):
        return ((a > b) | b.differs(b)).choose(b, a)
    return (a > b).choose(b, a)


def _polynomial(x: Value, factors: Sequence[float]) -> Value:
    """From the constant one up."""
    total = x.code.number(factors[-1], x.kind)
    for factor in reversed(factors[:-1]):
        total = total.apply("fmuladd", x, factor)
    return total


def _exp_parts(x: Value, shift: int) -> tuple[Value, Value]:
    """(2^(n + shift), exp(r) - 1) with x = n log 2 + r. The second is its Taylor series."""
    shifted = x.apply("fmuladd", 1 / _LOG_2, _ROUNDER + _EXPONENT_BIAS + shift)
    n = shifted - (_ROUNDER + _EXPONENT_BIAS + shift)
    r = n.apply("fmuladd", _LOG_2_COARSE - _LOG_2, n.apply("fmuladd", -_LOG_2_COARSE, x))
    series = _polynomial(r, [1 / math.factorial(k) for k in range(1, 8)])
    scale = (shifted.convert("bitcast", "i32") << _FRACTION_BITS).convert("bitcast", "float")
    return scale, r * series


def exp(x: Value) -> Value:
    half, rest = _exp_parts(smaller(larger(x, -87.4), 89), -1)  # Half of 2^128 still fits.
    return half * rest.apply("fmuladd", 2, 2)


def expm1(x: Value) -> Value:
    half, rest = _exp_parts(smaller(larger(x, -87.4), 89), -1)
    return 2 * half.apply("fmuladd", rest, half - 0.5)


def log(x: Value) -> Value:
    """With x = 2^n m and m near 1, log m = 2 artanh((m - 1) / (m + 1))."""
    lowest = x.code.number(math.sqrt(0.5), "float").convert("bitcast", "i32")
    bits = x.convert("bitcast", "i32")
    exponent = (bits - lowest) & -(1 << _FRACTION_BITS)
    m = (bits - exponent).convert("bitcast", "float")
    s = (m - 1) / (m + 1)
    series = s * _polynomial(s * s, [2 / k for k in (1, 3, 5, 7, 9)])
    usual = exponent.convert("sitofp", "float").apply("fmuladd", _LOG_2 / 2**_FRACTION_BITS, series)
    return (x > 0).choose((x < math.inf).choose(usual, x), x.equals(0).choose(-math.inf, math.nan))


def log1p(x: Value) -> Value:
    """The second term gives back what rounding took from 1 + x."""
    rounded = 1 + x
    lost = (abs(x) < 1).choose((x - (rounded - 1)) / rounded, 0)
    return log(rounded) + lost


def tanh(x: Value) -> Value:
    """With e = exp(2x) - 1, it is e / (e + 2) = 1 - 2 / (e + 2). Each is exact at one end."""
    scale, rest = _exp_parts(2 * smaller(abs(x), 10), 0)
    e = scale.apply("fmuladd", rest, scale - 1)
    is_small = e < 2
    share = is_small.choose(e, 2) / (e + 2)
    return is_small.choose(share, 1 - share).apply("copysign", x)


def erf(x: Value) -> Value:
    """Its Taylor series near 0, and elsewhere Abramowitz and Stegun's formula 7.1.26."""
    terms = [(-1) ** k / (math.factorial(k) * (2 * k + 1)) for k in range(6)]
    near = x * _polynomial(x * x, [2 / math.sqrt(math.pi) * term for term in terms])
    t = 1 / abs(x).apply("fmuladd", 0.3275911, 1)
    tail = _polynomial(t, [0, 0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429])
    return (abs(x) < 0.5).choose(near, (1 - tail * exp(-(x * x))).apply("copysign", x))


def as_bf16(x: Value) -> Value:
    """In the upper half of each word. Ties go to the even number."""
    bits = x.convert("bitcast", "i32")
    return x.equals(x).choose(bits + 0x7FFF + ((bits >> 16) & 1), -1 << 16) & (-1 << 16)


def pair(low: Value, high: Value) -> Value:
    """Both in bf16, in one word."""
    low, high = low.code.alike(low, high)
    if not CPU.has("avx512bf16") or low.width % CPU.lanes:
        return as_bf16(high) | (as_bf16(low) >> 16)
    lanes, words = CPU.lanes, []
    for start in range(0, low.width, lanes):
        both = (x.shuffle(x, range(start, start + lanes)) for x in (high, low))
        halves = low.code.call("llvm.x86.avx512bf16.cvtne2ps2bf16.512", "bfloat", 2 * lanes, *both)
        halves = halves.convert("bitcast", "i16")
        mixed = halves.shuffle(halves, [i // 2 + i % 2 * lanes for i in range(2 * lanes)])
        words.append(mixed.convert("bitcast", "i32", lanes))
    while len(words) > 1:
        words = [a.shuffle(b, range(2 * a.width)) for a, b in zip(*[iter(words)] * 2, strict=True)]
    return words[0]


def cast(x: Value, old: torch.dtype, new: torch.dtype) -> Value:
    kind = COMPUTED[new]
    if old == torch.bfloat16:
        return cast(
            (x.convert("zext", "i32") << 16).convert("bitcast", "float"), torch.float32, new
        )
    if new == torch.bfloat16:
        return (as_bf16(cast(x, old, torch.float32)) >> 16).convert("trunc", kind)
    if new == torch.bool:
        return x.differs(0)
    if x.kind == kind:
        return x
    is_wider, is_unsigned = BYTES[kind] > BYTES.get(x.kind, 0), old in (torch.bool, torch.uint8)
    if x.is_real and new.is_floating_point:
        return x.convert("fpext" if is_wider else "fptrunc", kind)
    if x.is_real:  # Beyond its range, LLVM's result would be undefined.
        whole = x.convert("fptosi", "i64")
        return cast(x.code.value(f"freeze {whole}", "i64", x.width, whole), torch.int64, new)
    if new.is_floating_point:
        return x.convert("uitofp" if is_unsigned else "sitofp", kind)
    return x.convert(("zext" if is_unsigned else "sext") if is_wider else "trunc", kind)


def across_lanes(op: str, x: Value) -> Value:
    while x.width > 2:
        half = x.width // 2
        x = OPERATIONS[op](x.shuffle(x, range(half)), x.shuffle(x, range(half, x.width)))
    if x.width == 1:
        return x
    return OPERATIONS[op](
        *(x.code.value(f"extractelement {x}, i32 {i}", x.kind, 1, x) for i in (0, 1))
    )


def _built_in(
    name: str, for_float32: Callable[[Value], Value] | None = None
) -> Callable[..., Value]:
    """LLVM calls the C library for each lane of one that the CPU does not have."""
    return lambda x, *others: (
        for_float32(x) if for_float32 and x.kind == "float" else x.apply(name, *others)
    )


OPERATIONS: dict[str, Callable[..., Value]] = {
    **{name: getattr(operator, name) for name in "add sub mul neg abs lt le xor".split()},
    **{name: _built_in(name) for name in "sqrt pow sin cos floor ceil trunc".split()},
    **{function.__name__: _built_in(function.__name__, function) for function in (exp, log, tanh)},
    **{function.__name__: function for function in (expm1, log1p, erf, pair)},
    **dict.fromkeys(("copy", "commit", "reduce"), lambda x: x),
    "div": operator.truediv,
    "and": operator.and_,
    "or": operator.or_,
    "eq": Value.equals,
    "ne": Value.differs,
    "where": Value.choose,
    "max": larger,
    "min": smaller,
    "round": _built_in("rint"),
}
