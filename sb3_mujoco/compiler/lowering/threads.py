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
from sb3_mujoco.compiler.lowering.fusion import Kernel, Read
from sb3_mujoco.compiler.lowering.graph import Box, Node
from sb3_mujoco.compiler.lowering.halves import Halves, can_be_cut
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
        self._halves = Halves(kernels, self._layout)
        is_shared = (
            sum(_cycles(kernel, graph.whole(kernel.sizes)) for kernel in kernels) > _SMALLEST_SHARED
        )
        return [task for kernel in kernels for task in self._add(kernel, is_shared=is_shared)]

    def _add(self, kernel: Kernel, *, is_shared: bool) -> list[Task]:
        """Takes the way that ends soonest and wastes least."""

        def badness(tasks: list[Task]) -> float:
            return sum(map(self._time, tasks)) / 2 + max(task.end for task in tasks) / 2

        ways = self._ways(kernel, is_shared=is_shared)
        best = min(ways, key=badness) if is_shared else next(ways)
        for task in best:
            task.thread *= is_shared
            task.touches = task.touches or list(self._touches(task))
            self._counts[task.thread] += 1
            task.number, self._ends[task.thread] = self._counts[task.thread], task.end
            for touch in task.touches:
                self._history[self._replaced.get(touch.value, touch.value)].append((touch, task))
        return best

    def _ways(self, kernel: Kernel, *, is_shared: bool) -> Iterator[list[Task]]:
        everything = graph.whole(kernel.sizes)

        def halves(loop: int) -> list[Task]:
            middle = middle_of(kernel.sizes[loop])
            parts = enumerate(((0, middle), (middle, kernel.sizes[loop])))
            return [Task(kernel, graph.replaced(everything, loop, x), i) for i, x in parts]

        if kernel in self._halves.loops and (is_shared or kernel.sums_in_halves):
            yield halves(self._halves.loops[kernel])
        elif kernel in self._halves.threads or not is_shared:
            yield [Task(kernel, everything, self._halves.threads.get(kernel, 0))]
        else:
            yield from ([Task(kernel, everything, thread)] for thread in (0, 1))
            loops = (loop for loop in range(len(everything)) if can_be_cut(kernel, loop))
            if _cycles(kernel, everything) >= _SMALLEST_CUT:
                yield from map(halves, loops)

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
        for read in kernel.reads:
            yield _touch(read, task.box, writes=False)
        for x, index in kernel.members.items():
            if x in self._stored and x.op != "call":
                yield _touch(
                    Read(x, kernel.index_of_result(x, index, task.box)), task.box, writes=True
                )


def _touch(read: Read, loops: Box, *, writes: bool) -> Touch:
    x = read.value
    if read.at is None or x.op == "merge":
        size = min(x.size, _volume(loops)) * x.dtype.itemsize
        return Touch(x.inputs[0] if x.op == "merge" else x, None, writes, size)
    box = read.box(loops)
    return Touch(x, box, writes, _volume(box) * x.dtype.itemsize)


def _cycles(kernel: Kernel, box: Box) -> float:
    first, sizes = kernel.first, [high - low for low, high in box]
    if kernel.lane is not None and first.op not in ("scatter", "dots"):
        sizes[kernel.lane] = -(-sizes[kernel.lane] // CPU.lanes)
    each = kernel.cost / 3 + len(kernel.members) / 4 + 4 * (first.op == "transpose")
    if first.op == "product":
        each += first.inputs[0].shape[1] / (8 if first.arg.is_rounded and CPU.has_amx else 2)
    if first.op in ("windows", "dots"):
        each += math.prod(first.arg.depths) / (2 * CPU.lanes if first.op == "dots" else 2)
    return _PER_CALL + math.prod(sizes) * each


def _volume(box: Box) -> int:
    return math.prod(high - low for low, high in box)


def _overlap(a: Box | None, b: Box | None) -> float:
    """The share of `a` that lies in `b`."""
    if a is None or b is None:
        return 1
    common = (max(0, min(x[1], y[1]) - max(x[0], y[0])) for x, y in zip(a, b, strict=True))
    return math.prod(common) / _volume(a)
