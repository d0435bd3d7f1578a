"""The rules for convolutions. With the batch in the lanes, one is a product for each place.

Both gradients and the transposed kind come down to two nodes, which have no padding:

    convolution  x [B, C, H, W], weights [P, Q, O, C, h, w]  ->  [B, O, H', P, W', Q]
    correlation  d [B, O, H', W'], x [B, C, H, W]            ->  [O, C, h, w]

P and Q are 1, except in the gradient of a strided one. There each remainder of a place by the
stride has weights of its own.
"""

import functools
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from sb3_mujoco.compiler.llvm.cpu import CPU
from sb3_mujoco.compiler.lowering import graph
from sb3_mujoco.compiler.lowering.graph import Node, apply
from sb3_mujoco.compiler.lowering.operators import rule
from sb3_mujoco.compiler.tape import Shape, View

#: With more numbers in its two maps, they fall out of the cache, and oneDNN is faster.
_LARGEST_MAPS = 12_000_000


class Window(NamedTuple):
    strides: Shape
    dilations: Shape
    is_rounded: bool


@rule("convolution")
def _convolution(
    out: View,
    x: Node,
    weights: Node,
    bias: Node | None,
    strides: Shape,
    padding: Shape,
    dilations: Shape,
    is_transposed: bool,
    _: Shape,
    groups: int,
) -> Node | None:
    if not (window := _window(x, out.shape, strides, dilations, groups)):
        return None
    x, weights, shape, padding = (
        _planar(x),
        _planar(weights),
        _sides(out.shape, 1),
        _two(padding, 0),
    )
    y = (
        _spread(x, weights, shape, padding, window)
        if is_transposed
        else _slid(x, weights, padding, window)
    )
    return y if y is None or bias is None else y + graph.arranged(_real(bias), [0, None, None])


@rule("convolution_backward")
def _gradient(
    out: View,
    d: Node,
    x: Node,
    weights: Node,
    _: Any,
    strides: Shape,
    padding: Shape,
    dilations: Shape,
    is_transposed: bool,
    __: Shape,
    groups: int,
    wanted: Sequence[bool],
) -> Node | None:
    """The tracer asks for one of them at a time."""
    if not (window := _window(x, d.shape, strides, dilations, groups)):
        return None
    d, x, weights, padding = _planar(d), _planar(x), _planar(weights), _two(padding, 0)
    if wanted[0] and is_transposed:
        return graph.sliced(_slid(d, weights, padding, window), graph.whole(x.shape))
    if wanted[0]:
        return _spread(d, weights, x.shape, padding, window)
    small, large = (x, d) if is_transposed else (d, x)
    inputs = (
        small,
        _padded(large, padding, [n + 2 * p for n, p in zip(large.shape[2:], padding, strict=True)]),
    )
    return graph.node("correlation", inputs, weights.shape, torch.float32, window)


def _window(x: Node, other: Shape, strides: Shape, dilations: Shape, groups: int) -> Window | None:
    """None for one that is left to torch. Each of its three passes gets the same answer."""
    is_plain = groups == 1 and len(x.shape) <= 4 and x.dtype in (torch.float32, torch.bfloat16)
    if (
        not is_plain
        or 2 * x.shape[0] < CPU.lanes
        or x.size + torch.Size(other).numel() > _LARGEST_MAPS
    ):
        return None
    return Window(_two(strides, 1), _two(dilations, 1), x.dtype == torch.bfloat16)


def _slid(x: Node, weights: Node, padding: Shape, window: Window) -> Node:
    x = _padded(x, padding, [n + 2 * p for n, p in zip(x.shape[2:], padding, strict=True)])
    y = _valid(x, graph.arranged(weights, [None, None, 0, 1, 2, 3]), window)
    return graph.arranged(y, [0, 1, 2, 4])


def _spread(d: Node, weights: Node, shape: Shape, padding: Shape, window: Window) -> Node:
    """Each number of `d` adds its weights to a result of this shape."""
    (n_in, n_out, *sizes), strides = weights.shape, window.strides
    spans = [(size - 1) * step + 1 for size, step in zip(sizes, window.dilations, strict=True)]
    taps = [-(-span // stride) for span, stride in zip(spans, strides, strict=True)]
    turned = (*strides, n_out, n_in, *taps)
    places, checks = [graph.iota(turned, 3), graph.iota(turned, 2)], []
    for axis, (stride, dilation, size) in enumerate(
        zip(strides, window.dilations, sizes, strict=True)
    ):
        at = (taps[axis] - 1 - graph.iota(turned, 4 + axis)) * stride + graph.iota(turned, axis)
        places.append(apply("min", at / dilation, size - 1))
        checks.append(apply("eq", places[-1] * dilation, at))
    weights = apply("where", checks[0] & checks[1], graph.gather(weights, turned, places), 0)
    counts = [
        -(-(n + p) // s) + t - 1
        for n, p, s, t in zip(shape[2:], padding, strides, taps, strict=True)
    ]
    d = _padded(d, [each - 1 for each in taps], counts)
    y = _valid(d, weights, Window((1, 1), (1, 1), window.is_rounded))
    if strides == (1, 1):
        box = ((p, p + n) for p, n in zip((0, 0, *padding), shape, strict=True))
        return graph.sliced(graph.arranged(y, [0, 1, 2, 4]), tuple(box))
    places = [graph.iota(shape, 0), graph.iota(shape, 1)]
    for axis, stride in enumerate(strides):
        at = graph.iota(shape, 2 + axis) + padding[axis]
        places += [at / stride, at - at / stride * stride]
    return graph.gather(y, shape, places)


def _valid(x: Node, weights: Node, window: Window) -> Node:
    (p, q, n_out, _, *sizes), sides = weights.shape, x.shape[2:]
    height, width = (
        (side - (size - 1) * dilation - 1) // stride + 1
        for side, size, stride, dilation in zip(sides, sizes, *window[:2], strict=True)
    )
    shape = (x.shape[0], n_out, height, p, width, q)
    return graph.node("convolution", [x, weights], shape, torch.float32, window)


def _padded(x: Node, before: Sequence[int], sides: Sequence[int]) -> Node:
    """With so many zeros before its rows and its columns, and as many after as these sides need."""
    if (shape := (*x.shape[:2], *sides)) == x.shape and not any(before):
        return x
    places, checks = [graph.iota(shape, 0), graph.iota(shape, 1)], []
    for axis in (2, 3):
        at = graph.iota(shape, axis) - before[axis - 2]
        places.append(apply("min", apply("max", at, 0), x.shape[axis] - 1))
        checks.append(apply("eq", places[-1], at))
    return apply(
        "where", functools.reduce(operator.and_, checks), graph.gather(x, shape, places), 0
    )


def _real(x: Node) -> Node:
    return graph.cast(x, torch.float32)


def _planar(x: Node) -> Node:
    """That of a 1-D convolution gets a height of 1."""
    return graph.arranged(_real(x), [0, 1, *([None, 2] if len(x.shape) == 3 else [2, 3])])


def _sides(shape: Shape, filler: int) -> Shape:
    return (*shape[:2], *_two(shape[2:], filler))


def _two(values: Shape, filler: int) -> Shape:
    return (filler, *values)[-2:]
