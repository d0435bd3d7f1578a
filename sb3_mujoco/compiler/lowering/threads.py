"""Sharing a plan's kernels between two threads, by an estimate of the time that each takes.

Moving memory between cores is dear, so each thread mostly keeps one half of the batch. A kernel is
never cut along a loop that it sums over, unless it sums in halves anyway. So every number is
computed in the same way whichever thread does it, and one thread alone gives the same bits.
"""

import math
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sb3_mujoco.compiler.llvm.cpu import CPU
from sb3_mujoco.compiler.lowering import graph
from sb3_mujoco.compiler.lowering.fusion import Kernel
from sb3_mujoco.compiler.lowering.graph import Box, Index, Node
from sb3_mujoco.compiler.lowering.layout import Layout, middle_of

# All in cycles.
_PER_CALL, _PER_WAIT, _PER_BYTE_MOVED = 30, 500, 0.2
_SMALLEST_CUT, _SMALLEST_SHARED = 1500, 50_000


class Touch(NamedTuple):
    value: Node
    #: None is all of it.
    box: Box | None
    writes: bool
    n_bytes: int


@dataclass(eq=False)
class Task:
    kernel: Kernel
    #: The part of each loop that it runs.
    box: Box
    thread: int = 0
    #: Its place among the tasks of its thread, from 1.
    number: int = 0
    #: The tasks that the other thread must have done before it starts.
    waits_for: int = 0
    end: float = 0
    touches: list[Touch] = field(default_factory=list)


class Schedule:
    """:param stored: the values that get memory.
    :param replaced: by the value that is written over it, each source.
    """

    def __init__(self, layout: Layout, stored: Container[Node], replaced: dict[Node, Node]) -> None:
        self._layout, self._stored, self._replaced = layout, stored, replaced
        self._history: dict[Node, list[tuple[Touch, Task]]] = defaultdict(list)

    def tasks(self, kernels: Sequence[Kernel]) -> list[Task]:
        """In an order in which one thread can do them all. Both threads start and end together."""
        self._ends, self._counts = [0.0, 0.0], [0, 0]
        self._history.clear()
        is_shared = (
            sum(_cycles(kernel, graph.whole(kernel.sizes)) for kernel in kernels) > _SMALLEST_SHARED
        )
        return [task for kernel in kernels for task in self._add(kernel, is_shared=is_shared)]

    def _add(self, kernel: Kernel, *, is_shared: bool) -> list[Task]:
        """Takes the way that ends soonest and wastes least."""

        def badness(tasks: list[Task]) -> float:
            return sum(map(self._time, tasks)) / 2 + max(task.end for task in tasks) / 2

        ways = list(self._ways(kernel))
        best = min(ways, key=badness) if is_shared else ways[0]
        for task in best:
            task.thread *= is_shared
            task.touches = task.touches or list(self._touches(task))
            self._counts[task.thread] += 1
            task.number, self._ends[task.thread] = self._counts[task.thread], task.end
            for touch in task.touches:
                self._history[self._replaced.get(touch.value, touch.value)].append((touch, task))
        return best

    def _ways(self, kernel: Kernel) -> Iterator[list[Task]]:
        everything, first = graph.whole(kernel.sizes), kernel.first

        def halves(loop: int, middle: int) -> list[Task]:
            parts = enumerate(((0, middle), (middle, kernel.sizes[loop])))
            return [Task(kernel, graph.replaced(everything, loop, x), i) for i, x in parts]

        if kernel.sums_in_halves:
            assert kernel.lane is not None
            yield halves(kernel.lane, middle_of(kernel.sizes[kernel.lane]))
            return
        is_of_batch = any(map(self._layout.is_of_batch, kernel.members))
        yield [Task(kernel, everything, 0)]
        yield [Task(kernel, everything, 1)]
        is_small = _cycles(kernel, everything) < _SMALLEST_CUT and not is_of_batch
        if is_small or (first.op == "product" and first.arg.is_half):
            return
        fixed = kernel.members[first][first.arg] if first.op in ("cat", "scatter") else None
        for loop, size in enumerate(kernel.sizes):
            is_coarse = loop == kernel.lane or first.op in ("transpose", "product")
            middle = middle_of(size) if is_coarse else -(-size // 2)
            is_whole = loop in kernel.reduced or (fixed and fixed[loop + 1])
            if middle < size and not is_whole and (loop == kernel.lane or not is_of_batch):
                yield halves(loop, middle)

    def _time(self, task: Task) -> float:
        """The cycles that it takes. This also finds what it waits for, and when it ends."""
        start, cycles = self._ends[task.thread], _cycles(task.kernel, task.box)
        task.touches = list(self._touches(task))
        for touch in task.touches:
            theirs = 0.0
            for other, earlier in self._history[self._replaced.get(touch.value, touch.value)]:
                if not (share := _overlap(touch.box, other.box)):
                    continue
                if earlier.thread == task.thread:
                    theirs = max(0, theirs - share)
                elif touch.writes or other.writes:
                    theirs = min(1, theirs + share)
                    start = max(start, earlier.end + _PER_WAIT)
                    task.waits_for = max(task.waits_for, earlier.number)
            cycles += _PER_BYTE_MOVED * theirs * touch.n_bytes
        task.end = start + cycles
        return cycles

    def _touches(self, task: Task) -> Iterator[Touch]:
        kernel = task.kernel
        for x, index in kernel.reads:
            yield _touch(x, index, task.box, writes=False)
        for x, index in kernel.members.items():
            if x in self._stored and x.op != "call":
                yield _touch(x, kernel.index_of_result(x, index, task.box), task.box, writes=True)


def _touch(x: Node, index: Index | None, loops: Box, *, writes: bool) -> Touch:
    if index is None or x.op == "merge":
        return Touch(
            x.inputs[0] if x.op == "merge" else x,
            None,
            writes,
            min(x.size, _volume(loops)) * x.dtype.itemsize,
        )
    spans = zip(graph.reach(index, loops), x.shape, strict=True)
    box = tuple(span if span[1] <= size else (0, size) for span, size in spans)
    return Touch(x, box, writes, _volume(box) * x.dtype.itemsize)


def _cycles(kernel: Kernel, box: Box) -> float:
    first, sizes = kernel.first, [high - low for low, high in box]
    if kernel.lane is not None and first.op != "scatter":
        sizes[kernel.lane] = -(-sizes[kernel.lane] // CPU.lanes)
    each = kernel.cost / 3 + len(kernel.members) / 4 + 4 * (first.op == "transpose")
    if first.op == "product":
        each += first.inputs[0].shape[1] / (8 if first.arg.is_rounded and CPU.has_amx else 2)
    return _PER_CALL + math.prod(sizes) * each


def _volume(box: Box) -> int:
    return math.prod(high - low for low, high in box)


def _overlap(a: Box | None, b: Box | None) -> float:
    """The share of `a` that lies in `b`."""
    if a is None or b is None:
        return 1
    common = (max(0, min(x[1], y[1]) - max(x[0], y[0])) for x, y in zip(a, b, strict=True))
    return math.prod(common) / _volume(a)
