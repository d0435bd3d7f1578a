"""Where each value of a plan lies.

Memory that was freed last is used first, by the same thread, whose cache still has it. The halves
of two threads lie far apart, since a core that reads ahead would take the other's lines.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from sb3_mujoco.compiler.lowering import graph
from sb3_mujoco.compiler.lowering.blocks import dense_strides
from sb3_mujoco.compiler.lowering.graph import Box, Node
from sb3_mujoco.compiler.lowering.layout import Layout
from sb3_mujoco.compiler.lowering.threads import Task, Touch
from sb3_mujoco.compiler.tape import Shape

#: The bytes in a line of the CPU's cache.
_LINE = 64
#: A stage, and the number of a task in it.
_Moment = tuple[int, int]


class Memory(NamedTuple):
    """`outside` has a block's number. `scratch` and `result` have the node that owns them."""

    kind: str
    key: Hashable
    strides: Shape


class Allocation:
    """:param outside: the values that are written straight to a block from outside."""

    def __init__(
        self, stages: Sequence[Sequence[Task]], layout: Layout, outside: dict[Node, int]
    ) -> None:
        self.memory = {
            x: Memory("outside", block, dense_strides(x.shape)) for x, block in outside.items()
        }
        #: The bytes that each thread needs.
        self.sizes = [0, 0]
        #: For a task and a value in scratch memory: the thread that owns it, and where it starts.
        self.places: dict[tuple[Task, Hashable], tuple[int, int]] = {}
        self._layout = layout
        #: The start of each free piece, and the last task of each thread that used it.
        self._free: dict[Hashable, list[tuple[int, dict[int, _Moment]]]] = defaultdict(list)
        self._ends: dict[Task, list[tuple[Hashable, int, list[Task]]]] = defaultdict(list)
        uses, moments = defaultdict(list), {}
        for number, stage in enumerate(stages):
            for task in stage:
                moments[task] = number, task.number
                for touch in task.touches:
                    uses[touch.value].append((task, touch))
        for number, stage in enumerate(stages):
            #: How far each thread knows the other to be.
            self._known = [(number, 0), (number, 0)]
            for task in stage:
                self._known[task.thread] = max(self._known[task.thread], (number, task.waits_for))
                for touch in task.touches:
                    if touch.value not in self.memory:
                        self._add(touch.value, uses[touch.value])
                self.memory |= {
                    x: self._merged(x) for x, *_ in task.kernel.reads if x.op == "merge"
                }
                for kind, start, users in self._ends.pop(task, ()):
                    self._free[kind].append((start, {x.thread: moments[x] for x in users}))

    def _add(self, x: Node, uses: list[tuple[Task, Touch]]) -> None:
        if x.op in ("source", "result", "call"):
            where, key = ("outside", x.arg) if x.op == "source" else ("result", x)
            self.memory[x] = Memory(where, key, dense_strides(x.shape))
            return
        parts = _parts(x, uses)
        strides, size = self._strides(x, tuple(high - low for low, high in parts[0][0]))
        self.memory[x] = Memory("scratch", x, strides)
        for box, users in parts:
            thread = users[0].thread
            kind = thread, size, all(task.thread == thread for task in users)
            start = self._reused(
                kind, {task.thread for task, touch in uses if touch.writes and task in users}
            )
            if start is None:
                start = self.sizes[thread]
                self.sizes[thread] += size
            before = sum(low * stride for (low, _), stride in zip(box, strides, strict=True))
            self.places |= {
                (task, x): (thread, start - before * x.dtype.itemsize) for task in users
            }
            self._ends[users[-1]].append((kind, start, users))

    def _reused(self, kind: Hashable, writers: set[int]) -> int | None:
        """A free piece that the other thread is known to be done with."""
        for start, last in reversed(free := self._free[kind]):
            if all(last.get(1 - thread, (0, 0)) <= self._known[thread] for thread in writers):
                free.remove((start, last))
                return start
        return None

    def _merged(self, x: Node) -> Memory:
        kind, key, strides = self.memory[x.inputs[0]]
        return Memory(kind, key, (*strides[: x.arg], *strides[x.arg + 1 :]))

    def _strides(self, x: Node, shape: Shape) -> tuple[Shape, int]:
        """And its bytes. A long row has an odd number of lines, to spread over the cache."""
        strides, count = x.arg[1] if x.op == "copy" else None, x.size
        if strides is None:
            lane, per_line = self._layout.lane_of(x), _LINE // x.dtype.itemsize
            row = 1 if lane is None else shape[lane]
            if (per_line // 2 < row or x.op == "reduce") and row < math.prod(shape):
                row = (-(-row // per_line) | (row > 4 * per_line)) * per_line
            rows = shape if lane is None else graph.replaced(shape, lane, 1)
            steps, count = list[int](), row
            for size in reversed(rows):  # Planes too, or a window's would all share one set.
                count += per_line * (size > 1 and count % (16 * per_line) == 0)
                steps.insert(0, count)
                count *= size
            strides = tuple(1 if i == lane else step for i, step in enumerate(steps))
        return strides, -(-count * x.dtype.itemsize // _LINE) * _LINE


def _parts(x: Node, uses: list[tuple[Task, Touch]]) -> list[tuple[Box, list[Task]]]:
    """Its halves, each with the tasks that use it, if no task uses both. Otherwise the whole."""
    written = [touch.box for _, touch in uses if touch.writes and touch.box]
    if len(written) == 2 and x.op != "copy":
        parts = [
            (box, [task for task, touch in uses if _lies_in(touch.box, box)]) for box in written
        ]
        if sum(len(users) for _, users in parts) == len(uses) and not {*parts[0][1]} & {
            *parts[1][1]
        }:
            return parts
    return [(graph.whole(x.shape), [task for task, _ in uses])]


def _lies_in(a: Box | None, b: Box) -> bool:
    return a is not None and all(y[0] <= x[0] and x[1] <= y[1] for x, y in zip(a, b, strict=True))
