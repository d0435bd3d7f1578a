"""The table from torch's operators to the core. `tracing/decompositions.py` covers many more.

A rule gets the `View` of its result, and torch's arguments with a node for each tensor. It returns
None for a case that is left to torch. Its result is cast and reshaped for it.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

from sb3_mujoco.compiler.lowering import graph
from sb3_mujoco.compiler.lowering.graph import Node, apply, cast, constant
from sb3_mujoco.compiler.tape import View

Rule = Callable[..., Node | None]
RULES: dict[str, Rule] = {}
Operand = Any  # a node or a number
_COMPUTED_WITH = (torch.float32, torch.float64, torch.bfloat16, torch.int64, torch.int32)


def rule(names: str) -> Callable[[Rule], Rule]:
    def add(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(names.split(), function))
        return function

    return add


def _as(dtype: torch.dtype, x: Operand) -> Node:
    """bf16 is stored, but computed with in float32."""
    dtype = torch.float32 if dtype == torch.bfloat16 else dtype
    return cast(x, dtype) if isinstance(x, Node) else constant(x, dtype)


def _elementwise(names: str, formula: Callable[..., Node | None]) -> None:
    """`formula` gets its operands in the type of the result."""

    @rule(names)
    def lower(out: View, *args: Operand, **kwargs: Operand) -> Node | None:
        if out.dtype not in _COMPUTED_WITH and formula not in _LOGICAL:
            return None
        return formula(*(x if x is None else _as(out.dtype, x) for x in args), **kwargs)


def _division(a: Node, b: Node, rounding_mode: str | None = None) -> Node | None:
    if rounding_mode is None:
        return a / b
    if a.dtype.is_floating_point:
        return None
    quotient = a / apply("checked_divisor", b)
    is_above = apply("ne", quotient * b, a) & apply("ne", a < 0, b < 0)
    return quotient - cast(is_above, a.dtype) if rounding_mode == "floor" else quotient


def _remainder(a: Node, b: Node) -> Node | None:
    quotient = _division(a, b, "floor")
    return quotient and a - quotient * b


def _power(x: Node, exponent: Node) -> Node | None:
    known = graph.value_of(exponent)
    if known in (0, 1, 2, 3, 4):
        return math.prod([x] * int(known), start=constant(1, x.dtype, x.shape))
    if not x.dtype.is_floating_point:
        return None
    if known is not None and known < 0:
        return apply("div", 1, _power(x, constant(-known, x.dtype)) or x)
    return apply("sqrt", x) if known == 0.5 else apply("pow", x, exponent)


def _clamp(x: Node, low: Node | None = None, high: Node | None = None) -> Node:
    x = x if low is None else apply("max", x, low)
    return x if high is None else apply("min", x, high)


def _lerp(start: Node, end: Node, share: Node) -> Node:
    """From the nearer end, as in torch, so that both ends are exact."""
    is_near = apply("abs", share) < 0.5
    return apply("where", is_near, start, end) + apply("where", is_near, share, share - 1) * (
        end - start
    )


def _rounding(op: str) -> Callable[..., Node | None]:
    return lambda x, decimals=0: (
        None if decimals else apply(op, x) if x.dtype.is_floating_point else x
    )


def _primitive(op: str) -> Callable[..., Node]:
    return functools.partial(apply, op)


_AND, _OR, _XOR = map(_primitive, ("and", "or", "xor"))
_LOGICAL = (_AND, _OR, _XOR, lambda x: apply("xor", x, -1))
for _name in "neg abs sqrt exp log tanh sin cos".split():
    _elementwise(_name, _primitive(_name))
for _name in ("expm1", "log1p", "erf"):
    _elementwise(_name, lambda x, op=_name: apply(op, x) if x.dtype == torch.float32 else None)
for _name in "floor ceil trunc round".split():
    _elementwise(_name, _rounding(_name))
_FORMULAS: dict[str, Callable[..., Node | None]] = {
    "bitwise_and logical_and": _AND,
    "bitwise_or logical_or": _OR,
    "bitwise_xor logical_xor": _XOR,
    "bitwise_not": _LOGICAL[3],
    "add": lambda a, b, alpha=1: a + b * alpha,
    "sub": lambda a, b, alpha=1: a - b * alpha,
    "rsub": lambda a, b, alpha=1: b - a * alpha,
    "mul": lambda a, b: a * b,
    "div": _division,
    "floor_divide": lambda a, b: _division(a, b, "floor"),
    "remainder": _remainder,
    "addcmul": lambda x, a, b, value=1: x + value * a * b,
    "addcdiv": lambda x, a, b, value=1: x + value * a / b,
    "pow": _power,
    "reciprocal": lambda x: 1 / x,
    "rsqrt": lambda x: 1 / apply("sqrt", x),
    "maximum clamp_min": _primitive("max"),
    "minimum clamp_max": _primitive("min"),
    "clamp": _clamp,
    "hardtanh": lambda x, low=-1, high=1: _clamp(x, low, high),
    "lerp": _lerp,
    "sign sgn": lambda x: cast(x > 0, x.dtype) - cast(x < 0, x.dtype),
    "relu": lambda x: apply("max", x, 0),
    "sigmoid": lambda x: 1 / (1 + apply("exp", apply("neg", x))),
    "threshold_backward": lambda d, x, threshold: apply("where", x <= threshold, 0, d),
    "tanh_backward": lambda d, y: d * (1 - y * y),
}
for _names, _formula in _FORMULAS.items():
    _elementwise(_names, _formula)


def _comparison(name: str, op: str, *, swaps: bool = False) -> None:
    @rule(name)
    def lower(out: View, *pair: Operand) -> Node:
        like = (
            torch.empty([0] * len(x.shape), dtype=x.dtype) if isinstance(x, Node) else x
            for x in pair
        )
        dtype = torch.result_type(*like)
        wide = dtype if dtype in _COMPUTED_WITH else torch.int64  # Some have no sign.
        return apply(op, *(_as(wide, _as_stored(dtype, x)) for x in pair[:: -1 if swaps else 1]))


def _as_stored(dtype: torch.dtype, x: Operand) -> Node:
    return cast(x, dtype) if isinstance(x, Node) else constant(x, dtype)


for _name in ("lt", "le", "eq", "ne"):
    _comparison(_name, _name)
_comparison("gt", "lt", swaps=True)
_comparison("ge", "le", swaps=True)
rule("isnan")(lambda out, x: RULES["ne"](out, x, x))
rule("logical_not")(lambda out, x: RULES["eq"](out, x, 0))
rule("where")(lambda out, c, *pair: apply("where", c, *(_as(out.dtype, x) for x in pair)))
rule("masked_fill")(lambda out, x, mask, value: RULES["where"](out, mask, value, x))
rule("clone _to_copy")(lambda out, x, **_: x)
rule("copy")(lambda out, _, x, *__: graph.broadcast(x, out.shape))
rule("zeros zeros_like new_zeros zero")(lambda out, *_, **__: _full(out, 0))
rule("empty empty_like new_empty empty_strided new_empty_strided")(RULES["zeros"])
rule("ones ones_like new_ones")(lambda out, *_, **__: _full(out, 1))
rule("full full_like new_full fill scalar_tensor")(lambda out, *args, **_: _full(out, args[-1]))
rule("cat")(
    lambda out, xs, dim=0: graph.cat([cast(x, out.dtype) for x in xs], dim % len(out.shape))
)


def _full(out: View, value: Operand) -> Node:
    return graph.broadcast(_as_stored(out.dtype, value), out.shape)


@rule("arange")
def _arange(out: View, *limits: float, **_: Any) -> Node:
    start, _stop, step = (0, *limits, 1) if len(limits) == 1 else (*limits, 1)[:3]
    exact = torch.float64 if out.dtype.is_floating_point else torch.int64
    return cast(graph.iota(out.shape, 0), exact) * step + start


def _axes(x: Node, dims: int | Sequence[int] | None) -> list[int]:
    dims = [dims] if isinstance(dims, int) else dims or range(len(x.shape))
    return [dim % len(x.shape) for dim in dims if x.shape]


def _reduction(names: str, op: str) -> None:
    @rule(names)
    def lower(out: View, x: Node, dims: Any = None, *_: bool, **__: Any) -> Node:
        dtype = out.dtype if out.dtype in _COMPUTED_WITH else torch.int64
        dtype = torch.bool if op in ("or", "and") else dtype
        return graph.reduce(op, _as(dtype, x), _axes(x, dims))


for _names, _op in {"sum": "add", "prod": "mul", "amax": "max", "amin": "min"}.items():
    _reduction(_names, _op)
_reduction("any", "or")
_reduction("all", "and")


@rule("mean")
def _mean(out: View, x: Node, dims: Any = None, *_: bool, **__: Any) -> Node:
    total = graph.reduce("add", _as(out.dtype, x), _axes(x, dims))
    return total / (x.size // total.size)


@rule("mm")
def _product(out: View, a: Node, b: Node, *, is_rounded: bool = False) -> Node | None:
    if out.dtype not in (torch.float32, torch.bfloat16):
        return None
    a, b = _as(out.dtype, a), _as(out.dtype, b)
    if 1 in (*a.shape, *b.shape):  # As plain loops, which can be fused with their neighbours.
        terms = graph.arranged(a, [0, 1, None]) * graph.arranged(b, [None, 0, 1])
        return graph.reduce("add", terms, [1])
    is_rounded |= out.dtype == torch.bfloat16
    return graph.node("product", [a, b], out.shape, torch.float32, graph.Product(is_rounded))


rule("rounded_product")(functools.partial(_product, is_rounded=True))


def _checked(index: Node, size: int) -> Node:
    return apply("checked_index", cast(index, torch.int64), size)


def _along(shape: Sequence[int], axis: int, index: Node) -> list[Node]:
    return [index if i == axis else graph.iota(tuple(shape), i) for i in range(len(shape))]


@rule("gather")
def _gather(out: View, x: Node, dim: int, index: Node, **_: bool) -> Node | None:
    if not (x.shape and index.shape):
        return None
    (axis,) = _axes(x, dim)
    return graph.gather(x, out.shape, _along(out.shape, axis, _checked(index, x.shape[axis])))


@rule("index")
def _index(out: View, x: Node, indices: Sequence[Node | None]) -> Node | None:
    """For indices on neighbouring axes."""
    given = {axis: index for axis, index in enumerate(indices) if index is not None}
    first, last, extra = min(given), max(given), len(out.shape) - len(x.shape)
    if len(given) <= last - first:
        return None
    places = [graph.iota(out.shape, axis) for axis in range(first)]
    for axis, index in given.items():
        size, later = x.shape[axis], [None] * (len(x.shape) - last - 1)
        placed = graph.arranged(cast(index, torch.int64), [*range(len(index.shape)), *later])
        places.append(_checked(apply("where", placed < 0, placed + size, placed), size))
    places += [graph.iota(out.shape, axis + extra) for axis in range(last + 1, len(x.shape))]
    return graph.gather(x, out.shape, places)


@rule("index_select")
def _index_select(out: View, x: Node, dim: int, index: Node) -> Node | None:
    if not (x.shape and index.shape):
        return None
    (axis,) = _axes(x, dim)
    placed = graph.arranged(index, [0 if i == axis else None for i in range(len(x.shape))])
    return _gather(out, x, axis, placed)


@rule("scatter_add")
def _scatter(
    out: View, x: Node, dim: int, index: Node, values: Operand, *, adds: bool = True, **others: str
) -> Node | None:
    if others or not x.shape or out.dtype != torch.float32:
        return None
    (axis,) = _axes(x, dim)
    index = _checked(index, x.shape[axis])
    if isinstance(values, Node):
        values = graph.sliced(values, graph.whole(index.shape))
    if index.shape == graph.replaced(x.shape, axis, 1):
        is_hit = apply("eq", graph.iota(x.shape, axis), index)
        return apply("where", is_hit, x + values if adds else values, x)
    if adds and x.shape[axis] > 1 and graph.replaced(index.shape, axis, x.shape[axis]) == x.shape:
        return graph.node("scatter", [x, index, values], x.shape, x.dtype, axis)
    return None


rule("scatter")(functools.partial(_scatter, adds=False))
