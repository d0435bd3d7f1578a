"""A plan: a tape's kernels in order, with the memory of each value. It holds no address."""

import heapq
import itertools
from collections import defaultdict
from collections.abc import Iterator

from sb3_mujoco.compiler.lowering.fusion import Fusion, Kernel, owner_of
from sb3_mujoco.compiler.lowering.graph import Graph, Node
from sb3_mujoco.compiler.lowering.layout import Layout
from sb3_mujoco.compiler.lowering.lower import lower
from sb3_mujoco.compiler.lowering.memory import Allocation
from sb3_mujoco.compiler.lowering.narrowing import narrowed
from sb3_mujoco.compiler.lowering.reciprocals import with_reciprocals
from sb3_mujoco.compiler.lowering.threads import Schedule, Task
from sb3_mujoco.compiler.tape import Tape


class Plan:
    def __init__(self, tape: Tape) -> None:
        writes, calls, values = lower(tape)
        self.layout = layout = Layout()
        # Random draws come first where they can, so that they do not part the kernels.
        fills = [x for x in calls if not x.inputs]
        arranged = layout.arrange(
            narrowed(with_reciprocals(Graph([*calls, *writes.values()], [*fills, *values])))
        )
        calls, roots = arranged.roots[: len(calls)], arranged.roots[len(calls) :]
        finals = {
            block: x if layout.can_lie_outside(x) else layout.committed(x, block)
            for block, x in zip(writes, roots, strict=True)
        }
        self._fusion = fusion = Fusion(Graph([*calls, *finals.values()], arranged.nodes), layout)
        self.held = fusion.held
        for earlier, later in itertools.pairwise(calls):
            fusion.put_before([fusion.kernel_of[earlier]], fusion.kernel_of[later])
        self._outside: dict[Node, int] = {}
        self._write_in_place(finals)
        self.kernels = list(self._in_order())
        #: Each is a call of torch, or else the tasks between two such.
        self.stages = list(self._stages())
        self.allocation = Allocation(self.stages, layout, self._outside)
        self.memory = self.allocation.memory

    def _write_in_place(self, finals: dict[int, Node]) -> None:
        """All that reads a block's old value goes first. If it cannot, the new one is copied."""
        fusion, late = self._fusion, {}
        sources = {x.arg: x for x in fusion.held if x.op == "source"}

        def claim(block: int, x: Node) -> bool:
            kernel, source = fusion.kernel_of[x], sources.get(block)
            own = (read.at for read in kernel.reads if read.value is source)
            is_safe = all(x.is_elementwise and at == kernel.members[x] for at in own)
            readers = fusion.readers[source] if source else ()
            if x in self._outside or not (is_safe and fusion.put_before(readers, kernel)):
                return False
            self._outside[x] = block
            return True

        for block, x in finals.items():
            if not claim(block, x):
                late[block] = self.layout.committed(x, block)
        for block, x in late.items():
            fusion.add(x)
            claim(block, x)

    def _in_order(self) -> Iterator[Kernel]:
        """As they were made, which keeps a value near its readers."""
        kernels = self._fusion.kernels
        n_waiting = [len(kernel.after) for kernel in kernels]
        followers = defaultdict(list)
        for place, kernel in enumerate(kernels):
            for earlier in kernel.after:
                followers[earlier].append(place)
        ready = [place for place, count in enumerate(n_waiting) if not count]
        while ready:
            yield (kernel := kernels[heapq.heappop(ready)])
            for place in followers[kernel]:
                n_waiting[place] -= 1
                if not n_waiting[place]:
                    heapq.heappush(ready, place)

    def _stages(self) -> Iterator[list[Task]]:
        sources = {x.arg: x for x in self.held if x.op == "source"}
        replaced = {x: sources.get(block, x) for x, block in self._outside.items()}
        read = (owner_of(x.value) for kernel in self.kernels for x in kernel.reads)
        schedule = Schedule(self.layout, {*self._outside, *read}, replaced)
        for are_calls, group in itertools.groupby(self.kernels, lambda x: x.first.op == "call"):
            kernels = list(group)
            yield from map(schedule.tasks, [[x] for x in kernels] if are_calls else [kernels])
