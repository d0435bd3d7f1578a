"""The loops of each kind of kernel."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

from sb3_mujoco.compiler.llvm import functions, tiles
from sb3_mujoco.compiler.llvm.code import Value, Variable
from sb3_mujoco.compiler.llvm.cpu import CPU
from sb3_mujoco.compiler.llvm.expressions import Function, Lanes, Point
from sb3_mujoco.compiler.llvm.functions import COMPUTED, OPERATIONS
from sb3_mujoco.compiler.lowering import graph
from sb3_mujoco.compiler.lowering.fusion import index_of_input
from sb3_mujoco.compiler.lowering.graph import Index, Node
from sb3_mujoco.compiler.lowering.plan import Plan
from sb3_mujoco.compiler.lowering.threads import Task

#: A loop that costs no more than this works on four registers at a time, and not on two.
_SHORT = 24
#: What follows a product is computed straight from its registers, if it costs no more than this.
_IN_REGISTERS = 8
#: A large first factor is taken in bands of about so many words, which stay in the cache.
_BAND = 80_000
Place = Value | int


def write_function(plan: Plan, task: Task) -> Function:
    loops = _Loops(plan, task)
    writers = {
        "product": loops.product,
        "windows": loops.windows,
        "dots": loops.dots,
        "transpose": loops.transpose,
        "cat": loops.cat,
        "scatter": loops.scatter,
    }
    writers.get(task.kernel.first.op, loops.plain)()
    return loops


class _Loops(Function):
    def __init__(self, plan: Plan, task: Task) -> None:
        super().__init__(plan, task.kernel)
        self._sizes = [high - low for low, high in task.box]
        #: Where each loop is. The halves of a kernel differ only in their words.
        self._at: list[Place] = [
            0 if size == whole else self.word(("start", loop), "i64")
            for loop, (size, whole) in enumerate(zip(self._sizes, self.kernel.sizes, strict=True))
        ]
        self._first, self._lane = self.kernel.first, self.kernel.lane
        self._index = self.kernel.members[self._first]
        self._others = [loop for loop in range(len(self._sizes)) if loop != self._lane]
        self._width = CPU.lanes * (4 if self.kernel.cost <= _SHORT else 2)

    def plain(self) -> None:
        reduced = self.kernel.reduced
        outer = [loop for loop in self._others if loop not in reduced]
        inner = [loop for loop in self._others if loop in reduced]
        with self._over(outer):
            if reduced and self._lane not in reduced:
                for lanes in self._vectors(self._width):
                    with self._reducing(lanes) as totals, self._over(inner):
                        self._members(self._point(lanes), totals)
                return
            width = (
                1
                if self._lane is None
                else min(self._width, self._rounded(self._sizes[self._lane]))
            )
            with self._reducing(Lanes(self._lane, width)) as totals, self._over(inner):
                for lanes in self._vectors(width, is_fixed=bool(reduced)):
                    self._members(self._point(lanes), totals)

    def product(self) -> None:
        (a, b), is_rounded = self._first.inputs, self._first.arg.is_rounded
        band = max(_BAND // a.shape[1] // 96, 1) * 96
        for n_rows in self._blocks(0, band):
            for width in self._blocks(1, tiles.widest_tile(is_rounded=is_rounded)):
                for height in self._runs(
                    0, tiles.tile_heights(n_rows, width, is_rounded=is_rounded)
                ):
                    self._tile(a, b, height, width)

    def windows(self) -> None:
        """The batch is the first loop, and the rows of a tile are the second."""
        how = self._first.arg
        for width in self._blocks(0, tiles.widest_tile(is_rounded=False)):
            with self._over(self._others[1:]):
                for height in self._runs(
                    1, tiles.tile_heights(self._sizes[1], width, is_rounded=False)
                ):
                    factors, shape = (
                        (self._term(0, 1), self._term(1, 0)),
                        (height, how.depths, width),
                    )
                    sums = tiles.multiply(
                        self.code, *factors, None, shape, is_rounded=how.is_rounded
                    )
                    self._finish_tile(sums, 1, width)

    def dots(self) -> None:
        loops, (n_rows, n_columns) = range(len(self._sizes)), tiles.dots_in_a_tile()
        end = len(loops) - self._first.arg.is_by_rows
        with self._over(loops[end:]):
            for width in self._runs(1, tiles.even_runs(self._sizes[1], n_columns)):
                for height in self._runs(0, tiles.even_runs(self._sizes[0], n_rows)):
                    with self._over(loops[2:end]):
                        self._tile_of_dots(height, width)

    def _tile_of_dots(self, height: int, width: int) -> None:
        how, factors = self._first.arg, (self._term(0, 0), self._term(1, 1))
        shape = height, how.depths, width
        for i, row in enumerate(tiles.dots(self.code, *factors, shape, is_rounded=how.is_rounded)):
            for j, total in enumerate(row):
                self._finish(functions.across_lanes("add", total), Lanes(), {0: i, 1: j})

    def _term(self, place: int, loop: int) -> tiles.Address:
        """Of a factor of a `Sum`, which moves with this loop within a tile."""
        x, how = self._first.inputs[place], self._first.arg
        count = len(self._sizes) + len(how.depths)
        own = tuple((*form, *[0] * len(how.depths)) for form in self._index)
        summed = graph.identity((2,) * count)[len(self._sizes) :]
        index = graph.substituted(how.forms[place], own + summed, count)

        def address(row: Any, column: Any) -> Value:
            step, places = (column, row) if place else (row, column)
            return Point(self, [*self._at, *places], Lanes(), {loop: step}).address(x, index)[0]

        return address

    def transpose(self) -> None:
        (x,), size = self._first.inputs, CPU.lanes
        assert self._lane is not None
        across = self._index[self.plan.layout.lane_of(x) or 0].index(1, 1) - 1
        with self._over([loop for loop in self._others if loop != across]):
            for n_rows in self._blocks(self._lane, size):
                for n_columns in self._blocks(across, size):
                    rows = [
                        self._point(Lanes(across, size, n_columns), {self._lane: row})
                        .value(x, self._index)
                        .spread(size)
                        for row in range(n_rows)
                    ]
                    rows += rows[:1] * (size - n_rows)
                    for column, value in enumerate(tiles.transposed(rows)[:n_columns]):
                        point = self._point(Lanes(self._lane, size, n_rows), {across: column})
                        point.store(self._first, self._index, value)

    def cat(self) -> None:
        axis, start = self._first.arg, 0
        form = self._index[axis]
        for piece in self._first.inputs:
            self._sizes[form.index(1, 1) - 1] = piece.shape[axis]
            self._copy(piece, graph.replaced(self._index, axis, (start, *form[1:])))
            start += piece.shape[axis]

    def scatter(self) -> None:
        """One number at a time, since two lanes may add to the same place."""
        out, (before, places, addends) = self._first, self._first.inputs
        self._copy(before, self._index)
        self._sizes[self._index[out.arg].index(1, 1) - 1] = places.shape[out.arg]
        with self._over(sorted(range(len(self._sizes)), key=lambda loop: loop == self._lane)):
            point = self._point(Lanes())
            place, addend = (point.value(x, self._of(x)) for x in (places, addends))
            address, _ = point.address(out, graph.replaced(self._index, out.arg, place))
            self.code.store(self.code.load(address, "float", moves=False) + addend, address)

    def _copy(self, x: Node, index: Index) -> None:
        with self._over(self._others):
            for lanes in self._vectors(self._width):
                point = self._point(lanes)
                point.store(self._first, index, point.value(x, self._of(x)))

    def _of(self, x: Node) -> Index:
        return index_of_input(self._first, x, self._index, len(self._sizes))

    def _tile(self, a: Node, b: Node, height: int, width: int) -> None:
        """Sums one tile of the product, and computes the kernel's other members from it."""
        code, depth, is_rounded = self.code, a.shape[1], self._first.arg.is_rounded
        factors = self._factor(a, 0), self._factor(b, 1)
        if is_rounded and CPU.has_amx:
            out = code.reserve("float", height * self._stride_of(width))
            row_strides = [self._row_stride(x) for x in (a, b)]
            tiles.multiply_with_amx(code, *factors, depth, row_strides, out)
            self._finish_from(out, height, 0, width)
        else:
            ahead, shape = self._ahead(a, factors[0], height), (height, depth, width)
            self._finish_tile(
                tiles.multiply(code, *factors, ahead, shape, is_rounded=is_rounded), 0, width
            )

    def _finish_tile(self, sums: list[list[Value]], rows: int, width: int) -> None:
        """The loop `rows` is 0 or 1, and the other of them has the lanes."""
        lanes, stride = CPU.lanes, self._stride_of(width)
        out = (
            None
            if self.kernel.cost <= _IN_REGISTERS
            else self.code.reserve("float", len(sums) * stride)
        )
        for i, row in enumerate(sums):
            for j, total in zip(range(0, width, lanes), row, strict=True):
                if out is None:
                    self._finish(
                        total, Lanes(1 - rows, lanes, min(lanes, width - j)), {rows: i, 1 - rows: j}
                    )
                else:
                    self.code.store(total, out.at(i * stride + j))
        if out is not None:
            self._finish_from(out, len(sums), rows, width)

    def _finish_from(self, out: Value, height: int, rows: int, width: int) -> None:
        stride = self._stride_of(width)
        with self.code.loop(height) as down:
            total = self.code.load(out.at(down * stride), "float", stride, moves=False)
            self._finish(total, Lanes(1 - rows, stride, width), {rows: down})

    def _stride_of(self, width: int) -> int:
        return max(self._rounded(width), CPU.lanes)

    def _ahead(self, a: Node, address: tiles.Address, height: int) -> Callable[[Place], Value]:
        """For each step of the sum, a number that the next tile will read of the first factor."""
        if self._row_stride(a) == 1:
            return lambda k: address(height + CPU.lanes, k)
        return lambda k: address(height, k * height)

    def _finish(self, total: Value, lanes: Lanes, moves: dict[int, Place]) -> None:
        point = self._point(lanes, moves)
        point.known[self._first, self._index] = total
        self._members(point, {})

    def _factor(self, x: Node, loop: int) -> tiles.Address:
        """Its places are those of three loops: the kernel's two, and the sum."""
        own, summed = graph.replaced((0, 0, 0, 0), loop + 1, 1), (0, 0, 0, 1)
        index: Index = (summed, own) if loop else (own, summed)
        index = graph.substituted(x.arg, index, 3) if x.op == "view" else index

        def address(row: Place, column: Place) -> Value:
            step, k = (column, row) if loop else (row, column)
            return Point(self, [*self._at, k], Lanes(), {loop: step}).address(x.viewed, index)[0]

        return address

    def _row_stride(self, x: Node) -> int:
        forms = x.arg if x.op == "view" else graph.identity(x.shape)
        strides = self.plan.memory[x.viewed].strides
        return sum(form[1] * stride for form, stride in zip(forms, strides, strict=True))

    def _members(self, point: Point, totals: dict[Node, Variable]) -> None:
        """All are computed before any is stored, since one may overwrite what another reads."""
        members = self.kernel.members.items()
        values = [point.value(x.inputs[0] if x.op == "reduce" else x, at) for x, at in members]
        for (x, index), value in zip(members, values, strict=True):
            if x.op == "reduce":
                so_far = totals[x].get()
                new = OPERATIONS[x.arg[0]](so_far, value)
                if self._lane in self.kernel.reduced and point.lanes.inside < new.width:
                    new = self.code.mask(new.width, point.lanes.inside).choose(new, so_far)
                totals[x].set(new)
            elif x in self.plan.memory:
                point.store(x, index, value)

    @contextmanager
    def _reducing(self, lanes: Lanes) -> Iterator[dict[Node, Variable]]:
        reductions = [x for x in self.kernel.members if x.op == "reduce"]
        firsts = (self.code.number(_neutral(x), COMPUTED[x.dtype]) for x in reductions)
        totals = {
            x: Variable(y.spread(lanes.width)) for x, y in zip(reductions, firsts, strict=True)
        }
        yield totals
        for x, total in totals.items():
            index: Any = self.kernel.index_of_result(
                x, self.kernel.members[x], graph.whole(self.kernel.sizes)
            )
            if self._lane in self.kernel.reduced:
                if self.kernel.sums_in_halves:
                    is_second = self.word(("start", self._lane), "i64") > 0
                    axis = next(axis for axis in x.arg[1] if x.shape[axis] == 2)
                    index = graph.replaced(index, axis, is_second.convert("zext", "i64"))
                self._point(Lanes()).store(x, index, functions.across_lanes(x.arg[0], total.get()))
            else:
                self._point(lanes).store(x, index, total.get())

    def _point(self, lanes: Lanes, moves: dict[int, Place] | None = None) -> Point:
        return Point(self, list(self._at), lanes, moves or {})

    @contextmanager
    def _over(self, loops: Sequence[int]) -> Iterator[None]:
        before = list(self._at)
        with ExitStack() as stack:
            for loop in loops:
                self._at[loop] = stack.enter_context(
                    self.code.loop(self._sizes[loop], 1, before[loop])
                )
            yield
        self._at = before

    def _runs(self, loop: int, runs: Sequence[tuple[int, int]]) -> Iterator[int]:
        """A loop for each (count, size) of blocks. Gives the size, for the body to be written."""
        first, done = self._at[loop], 0
        for count, size in runs:
            if count and size:
                with self.code.loop(count, size, first + done if done else first) as self._at[loop]:
                    yield size
            done += count * size
        self._at[loop] = first

    def _blocks(self, loop: int, size: int) -> Iterator[int]:
        count, rest = divmod(self._sizes[loop], size)
        return self._runs(loop, [(count, size), (1, rest)])

    def _vectors(self, width: int, *, is_fixed: bool = False) -> Iterator[Lanes]:
        if self._lane is None:
            yield Lanes()
            return
        for count in self._blocks(self._lane, width):
            yield Lanes(self._lane, width if is_fixed else min(width, self._rounded(count)), count)

    @staticmethod
    def _rounded(count: int) -> int:
        return max(1 << (count - 1).bit_length(), 2)


def _neutral(x: Node) -> float:
    op = x.arg[0]
    if op not in ("max", "min") or x.dtype == torch.bool:
        return op in ("mul", "and", "min")
    if x.dtype.is_floating_point:
        return -math.inf if op == "max" else math.inf
    return torch.iinfo(x.dtype).min if op == "max" else torch.iinfo(x.dtype).max
