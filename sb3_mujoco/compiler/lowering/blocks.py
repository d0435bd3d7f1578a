"""Reading and writing torch's strided views, in a graph whose values never change.

A block's value is one node, whose axes lie in the order of the block's memory. So the strides of a
view say which of them it runs along, whichever of torch's operators made it.
"""

import math

import torch

from sb3_mujoco.compiler.lowering import graph
from sb3_mujoco.compiler.lowering.graph import Index, Node
from sb3_mujoco.compiler.tape import Shape, View


def in_memory_order(view: View) -> list[int]:
    """Its axes of a size above 1, from the longest stride to the shortest."""
    axes = (axis for axis, size in enumerate(view.shape) if size > 1)
    return sorted(axes, key=lambda axis: -view.strides[axis])


def dense_strides(shape: Shape) -> Shape:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def as_block(x: Node, view: View) -> Node:
    """The value of a block of which `view` is all, and holds `x`."""
    return graph.arranged(graph.broadcast(x, view.shape), in_memory_order(view))


def read(block: Node, view: View) -> Node:
    block, forms = _fitted(block, view)
    return graph.view(block, view.shape, forms)


def written(block: Node, view: View, x: Node) -> Node:
    """`block` after `x` is written to `view`. Its axes may then be others."""
    x = graph.broadcast(x, view.shape)
    if x.size == block.size:
        return as_block(x, view)
    block, forms = _fitted(block, view)
    if any(sum(form[1:]) > 1 for form in forms):
        return _written_anywhere(block, view, x)
    x = graph.arranged(x, [form.index(1, 1) - 1 if any(form[1:]) else None for form in forms])
    box = graph.reach(forms, graph.whole(view.shape))
    for axis, (low, high) in enumerate(box):
        slab = graph.sliced(block, graph.whole(block.shape[: axis + 1]) + box[axis + 1 :])
        before = graph.part(slab, axis, 0, low)
        x = graph.cat([before, x, graph.part(slab, axis, high, slab.shape[axis])], axis)
    return x


def _written_anywhere(block: Node, view: View, x: Node) -> Node:
    """For a view that is no box, as one with a step. Each place works out whether it is in it."""
    strides = dense_strides(block.shape)
    terms = (graph.iota(block.shape, axis) * stride for axis, stride in enumerate(strides))
    rest = sum(terms, graph.constant(-view.offset, torch.int64))
    is_inside, order, index = rest >= 0, in_memory_order(view), []
    for axis in order:
        place = graph.apply("min", rest / view.strides[axis], view.shape[axis] - 1)
        index.append(graph.apply("max", place, 0))
        rest = rest - place * view.strides[axis]
    taken = graph.gather(graph.arranged(x, order), block.shape, index)
    return graph.apply("where", is_inside & graph.apply("eq", rest, 0), taken, block)


def with_shape(block: Node, whole: View) -> Node:
    """The value of a block, in the shape that it has in memory."""
    return as_block(read(block, whole), whole)


def _fitted(block: Node, view: View) -> tuple[Node, Index]:
    """Axes of the block are merged until the view runs along each without leaving it."""
    while True:
        offset, steps, forms = view.offset, list(view.strides), []
        for stride in dense_strides(block.shape):
            factors = [step // stride * (n > 1) for step, n in zip(steps, view.shape, strict=True)]
            forms.append((offset // stride, *factors))
            offset, steps = offset % stride, [step % stride for step in steps]
        box = graph.reach(tuple(forms), graph.whole(view.shape))
        too_long = [axis for axis, (_, high) in enumerate(box) if high > block.shape[axis]]
        if not too_long:
            return block, tuple(forms)
        block = _merged(block, too_long[-1] - 1)


def _merged(x: Node, axis: int) -> Node:
    shape = (*x.shape[:axis], x.shape[axis] * x.shape[axis + 1], *x.shape[axis + 2 :])
    if (value := graph.value_of(x)) is not None:
        return graph.constant(value, x.dtype, shape)
    return graph.node("merge", [x], shape, x.dtype, axis)
