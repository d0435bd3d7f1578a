"""Which kernels work on the batch, so that each of two threads can keep one half of it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from sb3_mujoco.compiler.lowering import graph
from sb3_mujoco.compiler.lowering.fusion import PRODUCTS, Kernel
from sb3_mujoco.compiler.lowering.graph import Node
from sb3_mujoco.compiler.lowering.layout import Layout, middle_of


class Halves:
    """From the products of the batch, it follows that axis forwards and then backwards."""

    def __init__(self, kernels: Sequence[Kernel], layout: Layout) -> None:
        #: The loop along which a kernel is cut.
        self.loops: dict[Kernel, int] = {}
        #: The thread of a kernel that reads only one half.
        self.threads: dict[Kernel, int] = {}
        self._axes: dict[Node, int] = {}
        self._owners: dict[Node, int] = {}
        for kernel in kernels:
            is_product = kernel.first.op in PRODUCTS and layout.is_of_batch(kernel.first)
            own = [kernel.lane] if kernel.sums_in_halves or is_product else []
            self._cut(kernel, [*own, *self._loops_over_halves(kernel, kernel.reads)])
            if kernel not in self.loops and len(threads := set(self._sides_read(kernel))) == 1:
                self.threads[kernel] = thread = threads.pop()
                self._owners |= dict.fromkeys(kernel.members, thread)
        for kernel in reversed(kernels):
            if kernel not in self.loops and kernel not in self.threads:
                self._cut(kernel, list(self._loops_over_halves(kernel, kernel.members.items())))
            if kernel in self.loops:
                self._note_axes(kernel, kernel.reads)

    def _cut(self, kernel: Kernel, candidates: Sequence[int | None]) -> None:
        if loops := [x for x in candidates if x is not None and can_be_cut(kernel, x)]:
            self.loops[kernel] = loops[0]
            self._note_axes(kernel, kernel.members.items())

    def _note_axes(self, kernel: Kernel, places: Iterable[Any]) -> None:
        loop = self.loops[kernel]
        for x, index, *_ in places:
            for axis, form in enumerate(index or ()):
                if form[loop + 1] == 1 and x.shape[axis] == kernel.sizes[loop]:
                    self._axes.setdefault(x, axis)

    def _loops_over_halves(self, kernel: Kernel, places: Iterable[Any]) -> Iterator[int]:
        for x, index, *_ in places:
            form = index[self._axes[x]] if index is not None and x in self._axes else ()
            for loop, factor in enumerate(form[1:]):
                if factor == 1 and kernel.sizes[loop] == x.shape[self._axes[x]]:
                    yield loop

    def _sides_read(self, kernel: Kernel) -> Iterator[int]:
        """Both, for a value of which it reads both halves."""
        for read in kernel.reads:
            if (x := read.value) in self._owners and x.size > kernel.first.size // 2:
                yield self._owners[x]
            elif x in self._axes:
                low, high = read.box(graph.whole(kernel.sizes))[self._axes[x]]
                middle = middle_of(x.shape[self._axes[x]])
                yield from {int(low >= middle), int(high > middle)}


def can_be_cut(kernel: Kernel, loop: int) -> bool:
    first = kernel.first
    if first.op in ("cat", "scatter") and kernel.members[first][first.arg][loop + 1]:
        return False
    if first.op == "dots":
        return False
    if kernel.sums_in_halves:
        return loop == kernel.lane
    is_whole = loop in kernel.reduced or (first.op == "product" and first.arg.is_half)
    return not is_whole and middle_of(kernel.sizes[loop]) < kernel.sizes[loop]
