"""Choosing for each value the axis that runs along the lanes of a vector, and is contiguous.

For all that flows through a network, that is the batch. Vectors are then full however narrow a
layer is, and a sum over features adds whole vectors. Weights and their gradients keep torch's
order. Where two values meet that differ in this, one is transposed.
"""

from collections.abc import Sequence

import torch

from sb3_mujoco.compiler.llvm.cpu import CPU
from sb3_mujoco.compiler.llvm.tiles import AMX_TILE
from sb3_mujoco.compiler.lowering import graph
from sb3_mujoco.compiler.lowering.blocks import dense_strides
from sb3_mujoco.compiler.lowering.graph import Node

#: With a longer sum, a first factor whose rows are not contiguous would fall out of the cache.
_DEPTH_FOR_ROWS = 512
#: From this size on, a sum over the batch is taken in two halves, which two threads can work on.
_SMALLEST_HALVED = 128
#: So is a sum of so many numbers, as over a convolution's maps, also for a smaller batch.
_SMALLEST_HALVED_MAP = 2**15
#: A weight's gradient from a map with more words in a channel is summed row by row, in the cache.
_LARGEST_PLANE = 25_000
#: A half ends at a multiple of this, which suits every kind of vector and tile.
_GRAIN = 32


class Layout:
    def __init__(self) -> None:
        self._lanes: dict[Node, int | None] = {}
        #: The values that come from a product with the batch in its lanes. Others give way to them.
        self._of_batch: set[Node] = set()

    def arrange(self, old: graph.Graph) -> graph.Graph:
        return old.rebuilt(self._arranged)

    def lane_of(self, x: Node) -> int | None:
        """None if no axis is contiguous, or if it does not matter."""
        if x.op != "view":
            return self._lanes.get(x)
        if (inner := self.lane_of(x.viewed)) is None or 1 not in x.arg[inner][1:]:
            return None
        return x.arg[inner].index(1, 1) - 1

    def dense(self, x: Node) -> Node:
        """`x` in memory of its own, in the order of its axes and without gaps."""
        if x.op in ("source", "result"):
            return x
        return self._copy(x, _last_axis(x), dense_strides(x.shape))

    def committed(self, x: Node, block: int) -> Node:
        """A copy of `x` that can be written to a block from outside."""
        x = self.along(x, _last_axis(x))
        return self._note(graph.node("commit", [x], x.shape, x.dtype, block), _last_axis(x))

    def can_lie_outside(self, x: Node) -> bool:
        is_computed = x.is_elementwise or x.op in ("reduce", "product", "cat", "transpose")
        return is_computed and self.lane_of(x) == _last_axis(x)

    def along(self, x: Node, lane: int | None) -> Node:
        """`x`, such that reading it along `lane` is cheap."""
        if lane is None or x.shape[lane] == 1 or self.lane_of(x) in (None, lane):
            return x
        if x.op == "view" and 2 * x.size > x.viewed.size:  # Other views of it may share this.
            axes = [axis for axis, form in enumerate(x.arg) if form[lane + 1]]
            if len(axes) < 2:
                return graph.with_inputs(x, [self.along(x.viewed, axes[0] if axes else None)])
        return self._note(graph.node("transpose", [x], x.shape, x.dtype, lane), lane, [x])

    def _arranged(self, old: Node, inputs: list[Node]) -> Node:
        if old.op in ("view", "constant", "iota"):
            return graph.with_inputs(old, inputs)
        if old.op in ("source", "result"):
            return self._note(graph.with_inputs(old, inputs), _last_axis(old))
        if old.op == "call":
            return graph.with_inputs(old, list(map(self.dense, inputs)))
        if old.op == "product":
            return self._product(old, *inputs)
        if old.op == "convolution":
            return self._convolution(old, *inputs)
        if old.op == "correlation":
            return self._correlation(old, *inputs)
        if old.op == "merge":
            return self._merge(old, *inputs)
        if old.op == "gather":
            return self._gather(old, *inputs)
        if old.op == "reduce":
            return self._reduce(old, *inputs)
        return self._joined(old, inputs)

    def loop_lane(self, x: Node) -> int | None:
        """The axis along which the loop that computes `x` runs in vectors."""
        if x.op == "reduce":
            return self._common_lane(x.inputs[0], x.inputs)
        return self.lane_of(x)

    def _joined(self, old: Node, inputs: Sequence[Node]) -> Node:
        lane = self._common_lane(old, inputs)
        return self._note(
            graph.with_inputs(old, [self.along(x, lane) for x in inputs]), lane, inputs
        )

    def _common_lane(self, x: Node, inputs: Sequence[Node]) -> int | None:
        voters = [each for each in inputs if self.lane_of(each) is not None]
        if not voters:
            return _last_axis(x)
        return self.lane_of(max(voters, key=lambda v: (self.is_of_batch(v), v.viewed.size)))

    def _gather(self, old: Node, table: Node, *indices: Node) -> Node:
        """Rows of a table are read along the table's lanes."""
        if table.viewed.op in ("constant", "iota"):
            table = self._copy(table, self._common_lane(table, [table]))
        lane, inner = self._common_lane(old, indices), self.lane_of(table.viewed)
        rows = []
        if inner is not None:
            steps = (table.arg if table.op == "view" else graph.identity(table.shape))[inner]
            rows = [
                x
                for x, step in zip(indices, steps[1:], strict=True)
                if step == 1 and x.viewed.op == "iota"
            ]
        is_by_rows = bool(rows)
        if rows and rows[-1].size > 1:
            lane = _last_axis(rows[-1])
        new = graph.with_inputs(old, [table, *(self.along(x, lane) for x in indices)])
        return self._note(new, lane, [table] if is_by_rows else indices)

    def _merge(self, old: Node, x: Node) -> Node:
        """It is a second name for a copy, in which the two axes follow each other."""
        lane = self._common_lane(x, [x])
        lane = old.arg + 1 if lane in (None, old.arg) else lane
        last = [old.arg, lane] if lane == old.arg + 1 else [lane]
        order = [*(axis for axis in range(len(x.shape)) if axis not in last), *last]
        strides = dense_strides(tuple(x.shape[axis] for axis in order))
        x = self._copy(x, lane, tuple(strides[order.index(i)] for i in sorted(order)))
        return self._note(graph.with_inputs(old, [x]), lane - (lane > old.arg), [x])

    def _reduce(self, old: Node, x: Node) -> Node:
        lane = self._common_lane(x, [x])
        if lane is None or lane not in old.arg[1]:
            return self._note(graph.with_inputs(old, [x]), lane, [x])
        is_long = x.shape[lane] >= _SMALLEST_HALVED < x.size // 8
        is_large = x.shape[lane] > _GRAIN and x.size >= _SMALLEST_HALVED_MAP
        if not (self.is_of_batch(x) and (is_long or is_large)):
            return self._note(graph.with_inputs(old, [x]), _last_axis(old))
        both = graph.node("reduce", [x], graph.replaced(old.shape, lane, 2), old.dtype, old.arg)
        self._note(both, _last_axis(old))
        return self._joined_by(old.arg[0], [graph.part(both, lane, i, i + 1) for i in (0, 1)])

    def _product(self, old: Node, a: Node, b: Node) -> Node:
        """The lanes run along the batch, unless the product sums over it, as for a gradient."""
        if self.is_of_batch(b) and self.lane_of(b) == 1:
            return self._multiplied(a, b, old.arg, is_of_batch=True)
        if not (self.is_of_batch(b) or (self.is_of_batch(a) and self.lane_of(a) == 1)):
            a, b = graph.arranged(b, [1, 0]), graph.arranged(a, [1, 0])
            return graph.arranged(self._multiplied(a, b, old.arg, is_of_batch=True), [1, 0])
        if (size := a.shape[1]) < _SMALLEST_HALVED:
            return self._multiplied(a, b, old.arg)
        if not old.arg.is_rounded:
            b = self._stored_along(b, 1)
        halves = [
            self._multiplied(
                graph.part(a, 1, *x), graph.part(b, 0, *x), old.arg._replace(is_half=True)
            )
            for x in ((0, middle_of(size)), (middle_of(size), size))
        ]
        return self._joined_by("add", halves)

    def _multiplied(
        self, a: Node, b: Node, how: graph.Product, *, is_of_batch: bool = False
    ) -> Node:
        shape, has_tiles = (a.shape[0], b.shape[1]), how.is_rounded and CPU.has_amx
        if has_tiles:
            a, b = self._padded(a, 0, 2 * AMX_TILE), self._padded(b, 1, 2 * AMX_TILE)
        if how.is_rounded:
            a, b = self._paired(a, 1), self._paired(b, 0)
        if has_tiles or a.shape[1] >= _DEPTH_FOR_ROWS or self.lane_of(a) is None:
            a = self._stored_along(a, 1)
        padded = a.shape[0], b.shape[1]
        new = graph.node("product", [a, self._stored_along(b, 1)], padded, torch.float32, how)
        if is_of_batch:
            self._of_batch.add(new)
        return graph.sliced(self._note(new, 1), graph.whole(shape))

    def _convolution(self, old: Node, x: Node, weights: Node) -> Node:
        if old.arg.is_rounded:  # With an odd count, the middle channel is in both halves.
            count, half = x.shape[1], -(-x.shape[1] // 2)
            zeros = graph.constant(0, weights.dtype, graph.replaced(weights.shape, 3, count % 2))
            pieces = [graph.part(weights, 3, 0, half), zeros, graph.part(weights, 3, half, count)]
            padded = graph.cat(pieces, 3)
            weights = self._pair(
                self._joined(padded, padded.inputs) if padded.op == "cat" else padded, 3, half
            )
            x = self._pair(x, 1, half)
        # The axes are B, O, H, P, W and Q, and those of the sum h, w and C.
        own, (strides, dilations, is_rounded) = graph.identity((2,) * 9), old.arg
        places = map(_moved, own[2:5:2], strides, own[6:8], dilations)
        forms = tuple(own[i] for i in (3, 5, 1, 8, 6, 7)), (own[0], own[8], *places)
        factors = self._stored(weights), self._stored_along(x, 0)
        how = graph.Sum(forms, (*weights.shape[4:], x.shape[1]), is_rounded)
        self._of_batch.add(new := graph.node("windows", factors, old.shape, torch.float32, how))
        return self._note(new, 0)

    def _correlation(self, old: Node, *factors: Node) -> Node:
        size, sums = factors[0].shape[0], []
        is_rounded, middle = old.arg.is_rounded and size % 2 == 0, min(middle_of(size), size)
        for start, stop in [(0, middle), (middle, size)][: 1 + (middle < size)]:
            if is_rounded:
                parts = [
                    self._pair(graph.part(x, 0, start, stop), 0, (stop - start) // 2)
                    for x in factors
                ]
                a, b = (self._stored_along(x, 0) for x in parts)
            else:
                a, b = (graph.part(self._stored_along(x, 0), 0, start, stop) for x in factors)
            sums.append(self._dots(old, a, b, is_rounded=is_rounded))
        return self._joined_by("add", sums) if sums[1:] else sums[0]

    def _dots(self, old: Node, a: Node, b: Node, *, is_rounded: bool) -> Node:
        """The axes are O, C, h and w, and those of the sum H, W and B. H may be summed last."""
        own, (strides, dilations, _) = graph.identity((2,) * 7), old.arg
        places = map(_moved, own[4:6], strides, own[2:4], dilations)
        forms = (own[6], own[0], own[4], own[5]), (own[6], own[1], *places)
        size, _, height, width = a.shape
        is_by_rows = height > 1 and b.size // b.shape[1] > _LARGEST_PLANE
        how = graph.Sum(forms, (height, width, size)[is_by_rows:], is_rounded, is_by_rows)
        new = graph.node("dots", (a, b), old.shape + (height,) * is_by_rows, torch.float32, how)
        self._note(new, _last_axis(new))
        if not is_by_rows:
            return new
        return graph.arranged(self._reduce(graph.reduce("add", new, [4]), new), range(4))

    def _stored(self, x: Node) -> Node:
        return self._copy(x, _last_axis(x)) if x.viewed.op in ("constant", "iota") else x

    def _joined_by(self, op: str, halves: Sequence[Node]) -> Node:
        return self._joined(graph.node(op, halves, halves[0].shape, halves[0].dtype), halves)

    def _paired(self, x: Node, axis: int) -> Node:
        """Two bf16 numbers in each word: one from either half of the axis that is summed over."""
        x = self._padded(x, axis, 2 * AMX_TILE if CPU.has_amx else 2)
        return self._pair(x, axis, x.shape[axis] // 2)

    def _pair(self, x: Node, axis: int, half: int) -> Node:
        halves = [graph.part(x, axis, start, start + half) for start in (0, x.shape[axis] - half)]
        return self._joined(graph.node("pair", halves, halves[0].shape, torch.int32), halves)

    def _padded(self, x: Node, axis: int, multiple: int) -> Node:
        missing = graph.replaced(x.shape, axis, -x.shape[axis] % multiple)
        if 0 in missing:
            return x
        padded = graph.cat([x, graph.constant(0, x.dtype, missing)], axis)
        return self._joined(padded, padded.inputs)

    def _stored_along(self, x: Node, lane: int) -> Node:
        x = self.along(x, lane)
        return x if self.lane_of(x) == lane else self._copy(x, lane)

    def _copy(self, x: Node, lane: int | None, strides: tuple[int, ...] | None = None) -> Node:
        x = self.along(x, lane)
        return self._note(graph.node("copy", [x], x.shape, x.dtype, (lane, strides)), lane, [x])

    def is_of_batch(self, x: Node) -> bool:
        return x.viewed in self._of_batch and self.lane_of(x) is not None

    def _note(self, x: Node, lane: int | None, inputs: Sequence[Node] = ()) -> Node:
        self._lanes[x] = None if lane is None or x.shape[lane] == 1 else lane
        if any(map(self.is_of_batch, inputs)):
            self._of_batch.add(x)
        return x


def middle_of(size: int) -> int:
    return -(-size // (2 * _GRAIN)) * _GRAIN


def _moved(place: graph.Form, stride: int, offset: graph.Form, dilation: int) -> graph.Form:
    return tuple(stride * a + dilation * b for a, b in zip(place, offset, strict=True))


def _last_axis(x: Node) -> int | None:
    return max((axis for axis, size in enumerate(x.shape) if size > 1), default=None)
