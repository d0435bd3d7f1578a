"""Grouping the graph into kernels: nests of loops, each of which computes several values.

A value is *held* if it may get memory. Any other is computed again in each loop that reads it. A
held value joins a kernel that runs over the same places, and is stored only if another reads it.
"""

import itertools
import math
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sb3_mujoco.compiler.lowering import graph
from sb3_mujoco.compiler.lowering.graph import Box, Index, Node
from sb3_mujoco.compiler.lowering.layout import Layout

#: These are in memory without a kernel of their own.
_GIVEN = ("source", "result", "merge")
_FREE = ("view", "constant", "iota")
#: These have a kernel to themselves.
_ALONE = ("cat", "scatter", "transpose", "call", "dots")
#: These start a kernel, and hand their sums to what joins it.
PRODUCTS = ("product", "windows")
#: The inputs that these read from memory.
_FROM_MEMORY = {
    **dict.fromkeys(("product", "windows", "dots"), slice(2)),
    "scatter": slice(1, 3),
    "transpose": slice(1),
    "gather": slice(1),
}
#: In simple operations.
_COSTS = dict.fromkeys("exp expm1 log log1p tanh erf".split(), 20) | {"div": 5, "sqrt": 8}
_COSTS |= dict.fromkeys(("pow", "sin", "cos"), 200) | {"gather": 6, "checked_index": 6}
_CHEAP, _CHEAP_IF_LARGE = 4, 12


class Read(NamedTuple):
    value: Node
    #: None stands for anywhere.
    at: Index | None
    #: How much further it reaches on each axis, for the sum of a product or the axis of a cat.
    spread: tuple[int, ...] = ()

    def box(self, loops: Box) -> Box:
        """What is read while the kernel's loops run over `loops`."""
        if self.at is None:
            return graph.whole(self.value.shape)
        spans = itertools.zip_longest(graph.reach(self.at, loops), self.spread, fillvalue=0)
        return tuple((span[0], span[1] + more) for span, more in spans)  # type: ignore[index]


@dataclass(eq=False)
class Kernel:
    #: Of its loops.
    sizes: tuple[int, ...]
    #: The loop that runs in vectors.
    lane: int | None
    #: What it computes, in order, each with its index. That of a reduction is its input's.
    members: dict[Node, Index] = field(default_factory=dict)
    #: The loops that its reductions sum over.
    reduced: frozenset[int] = frozenset()
    reads: dict[Read, None] = field(default_factory=dict)
    #: The kernels that must run before it, directly or not.
    after: set["Kernel"] = field(default_factory=set)
    #: Of the simple operations at each place.
    cost: int = 0

    @property
    def first(self) -> Node:
        return next(iter(self.members))

    @property
    def sums_in_halves(self) -> bool:
        return any(map(_is_in_halves, self.members))

    def index_of_result(self, x: Node, index: Index, box: Box) -> Index:
        """Where the part `box` of its loops writes a member."""
        zero = (0,) * len(self.sizes)
        half = int(self.lane is not None and box[self.lane][0] > 0)
        summed = x.arg[1] if x.op == "reduce" else ()
        return tuple(
            (half * (x.shape[i] - 1), *zero) if i in summed else f for i, f in enumerate(index)
        )

    def __repr__(self) -> str:
        return f"{list(self.sizes)} {' '.join(x.op for x in self.members)}"


def index_of_input(x: Node, each: Node, index: Index, n_loops: int) -> Index:
    """Where `x`, at `index`, reads its input `each`."""
    if x.op == "view":
        return graph.substituted(x.arg, index, n_loops)
    zero = (0,) * (n_loops + 1)
    return tuple(form if size > 1 else zero for form, size in zip(index, each.shape, strict=True))


class Fusion:
    def __init__(self, values: graph.Graph, layout: Layout) -> None:
        self.layout, self.held = layout, _held(values.nodes, values.roots)
        self.kernels: list[Kernel] = []
        self.kernel_of: dict[Node, Kernel] = {}
        self.readers: dict[Node, list[Kernel]] = {x: [] for x in self.held}
        for x in values.nodes:
            if x in self.held and x.op not in _GIVEN:
                self._place(x)

    def put_before(self, first: Collection[Kernel], kernel: Kernel) -> bool:
        """False, and no change, if one of them needs `kernel`."""
        if any(kernel in each.after for each in first):
            return False
        new = {*first, *(x for each in first for x in each.after)} - kernel.after - {kernel}
        for later in self.kernels if new else ():
            if later is kernel or kernel in later.after:
                later.after |= new
        return True

    def add(self, x: Node) -> Kernel:
        """A new kernel, which has only `x`."""
        shape = (x.inputs[0] if x.op == "reduce" else x).shape
        axes = [
            axis
            for axis, size in enumerate(shape)
            if size > 1 or (axis < 2 and x.op in (*PRODUCTS, "dots"))
        ]
        lane = self.layout.loop_lane(x)
        kernel = Kernel(tuple(shape[a] for a in axes), axes.index(lane) if lane in axes else None)
        self.kernels.append(kernel)
        self._join(kernel, x, tuple((0, *(int(i == a) for a in axes)) for i in range(len(shape))))
        return kernel

    def _place(self, x: Node) -> None:
        if x.op not in (*_ALONE, *PRODUCTS):
            shape = (x.inputs[0] if x.op == "reduce" else x).shape
            reads, _ = self._reads(x, graph.identity(shape), len(shape))
            for kernel, index in self._candidates(reads, shape):
                if self._fits(kernel, x, index) and self._join(kernel, x, index):
                    return
        self.add(x)

    def _candidates(
        self, reads: Collection[Read], shape: Sequence[int]
    ) -> Iterator[tuple[Kernel, Index]]:
        """The kernels that make what is read, and then those that read it too. Latest first."""
        size = math.prod(shape)
        alike = [
            (x, at) for x, at, spread in reads if at is not None and x.size == size and not spread
        ]
        makers = [(k, at, k.members[x]) for x, at in alike if (k := self.kernel_of.get(x))]
        siblings = [
            (kernel, at, theirs)
            for x, at in (alike if size > 1 else ())
            for kernel in self.readers[x]
            for other, theirs, spread in kernel.reads
            if other is x and theirs is not None and not spread
        ]
        for found in (makers, siblings):
            for kernel, ours, theirs in sorted(found, key=lambda f: -self.kernels.index(f[0])):
                if math.prod(kernel.sizes) == size and kernel.first.op not in _ALONE:
                    index = [(0,) * (len(kernel.sizes) + 1)] * len(shape)
                    for form, loops in zip(ours, theirs, strict=True):
                        if 1 in form[1:]:
                            index[form.index(1, 1) - 1] = loops
                    if _is_one_to_one(index, shape, kernel.sizes):
                        yield kernel, tuple(index)

    def _fits(self, kernel: Kernel, x: Node, index: Index) -> bool:
        lane = self.layout.loop_lane(x)
        if (None if lane is None else index[lane].index(1, 1) - 1) != kernel.lane:
            return False
        if kernel.first.op == "product":  # What adds two halves must not hold up one of them.
            return x.op != "reduce" and not kernel.first.arg.is_half
        if kernel.first.op == "windows":
            return x.op != "reduce"
        if x.op != "reduce" or not kernel.reduced:
            return True
        return kernel.reduced == _reduced(x, index) and kernel.sums_in_halves == _is_in_halves(x)

    def _join(self, kernel: Kernel, x: Node, index: Index) -> bool:
        reads, cost = self._reads(x, index, len(kernel.sizes))
        makers = {read: self.kernel_of.get(owner_of(read.value)) for read in reads}
        for (each, at, _), maker in makers.items():
            if maker is kernel and (each.op == "reduce" or kernel.members.get(each, ()) != at):
                return False
        if not self.put_before(set(filter(None, makers.values())), kernel):
            return False
        kernel.members[x], self.kernel_of[x] = index, kernel
        kernel.cost += cost
        if x.op == "reduce":
            kernel.reduced = _reduced(x, index)
        for read, maker in makers.items():
            if maker is not kernel:
                kernel.reads[read] = None
                self.readers[read.value].append(kernel)
        return True

    def _reads(self, x: Node, index: Index, n_loops: int) -> tuple[dict[Read, None], int]:
        """The held values that `x` is computed from, and the cost of that."""
        reads: dict[Read, None] = {}
        seen: set[tuple[Node, Index | None]] = set()

        def visit(y: Node, at: Index | None, depth: int = 0) -> int:
            """With a `depth`, the forms have one more loop, of that length."""
            if (y, at) in seen:
                return 0
            seen.add((y, at))
            if y is not x and y in self.held:
                spread = tuple(form[-1] * (depth - 1) for form in at) if at and depth else ()
                reads[Read(y, tuple(f[:-1] for f in at) if at and depth else at, spread)] = None
                return 1
            cost = 0 if y.op in _FREE else _COSTS.get(y.op, 1)
            for place, each in enumerate(y.inputs):
                is_table = (y.op, place) == ("gather", 0)
                if at is None or y.op == "call" or (is_table and depth):
                    cost += visit(each, None)
                elif is_table or y.op in ("windows", "dots"):
                    reads[_read_in_memory(y, place, at)] = None
                    cost += 1
                elif y.op in ("product", "cat", "scatter"):
                    axis, inner = (
                        1 - place if y.op == "product" else y.arg,
                        (*[0] * (n_loops + 1), 1),
                    )
                    longer = graph.replaced([(*form, 0) for form in at], axis, inner)
                    cost += visit(each, longer, each.shape[axis])
                else:
                    inside = (
                        at
                        if y.op == "reduce"
                        else index_of_input(y, each, at, n_loops + bool(depth))
                    )
                    cost += visit(each, inside, depth)
            return cost

        return reads, visit(x, index)


def _read_in_memory(x: Node, place: int, index: Index) -> Read:
    """Of the table of a gather, or of a factor of a `Sum`. Both have axes that are no loops."""
    each, n_loops = x.inputs[place], len(index[0]) - 1 if index else 0
    zero = (0,) * (n_loops + 1)
    if x.op == "gather":
        own = [counted(y, index_of_input(x, y, index, n_loops), n_loops) for y in x.inputs[1:]]
        at = tuple(form or zero for form in own)
        box = tuple((0, 1 if form else size) for form, size in zip(own, each.shape, strict=True))
    else:
        forms = x.arg.forms[place]
        at = graph.substituted(forms, index + (zero,) * len(x.arg.depths), n_loops)
        box = graph.reach(forms, graph.whole((1,) * len(index) + x.arg.depths))
    if each.op == "view":
        at, box = graph.substituted(each.arg, at, n_loops), graph.reach(each.arg, box)
    return Read(each.viewed, at, tuple(high - low - 1 for low, high in box))


def counted(x: Node, index: Index, n_loops: int) -> graph.Form | None:
    """The form of an index that only counts along an axis."""
    if x.op == "view":
        x, index = x.viewed, graph.substituted(x.arg, index, n_loops)
    return index[x.arg] if x.op == "iota" else None


def owner_of(x: Node) -> Node:
    """The node whose kernel writes the memory of `x`."""
    return x.inputs[0] if x.op in ("result", "merge") else x


def _is_in_halves(x: Node) -> bool:
    return x.op == "reduce" and any(x.shape[axis] == 2 for axis in x.arg[1])


def _reduced(x: Node, index: Index) -> frozenset[int]:
    return frozenset(index[axis].index(1, 1) - 1 for axis in x.arg[1])


def _is_one_to_one(index: Sequence[graph.Form], shape: Sequence[int], sizes: Sequence[int]) -> bool:
    forms = [(form, size) for form, size in zip(index, shape, strict=True) if size > 1]
    return sorted(forms) == sorted(zip(graph.identity(tuple(sizes)), sizes, strict=True))


def _held(nodes: Sequence[Node], roots: Sequence[Node]) -> set[Node]:
    held = {x for x in nodes if not (x.is_elementwise or x.op in (*_FREE, "gather"))} | set(roots)
    uses: Counter[Node] = Counter()
    repeated = set()
    for x in (x for x in nodes if x.op != "view"):
        from_memory = x.inputs[_FROM_MEMORY.get(x.op, slice(0))]
        held.update(each.viewed for each in from_memory if each.viewed.op not in _FREE)
        for each in dict.fromkeys(x.inputs):
            uses[each.viewed] += 1
            if x.op != "cat" and max(x.size, each.size) > each.viewed.size:
                repeated.add(each.viewed)
    costs: dict[Node, int] = {}
    loads: dict[Node, set[Node]] = {}
    for x in nodes:
        inputs = [each.viewed for each in x.inputs]
        cost = sum(costs[each] for each in set(inputs)) + (x.op not in _FREE) * _COSTS.get(x.op, 1)
        loaded = set(itertools.chain.from_iterable(loads[each] for each in inputs))
        n_large = sum(each.size >= x.size for each in loaded)
        is_dear = cost > (_CHEAP if n_large else _CHEAP_IF_LARGE) or n_large > 1
        if x.op not in _FREE and (
            (uses[x] > 1 and is_dear) or (x in repeated and cost > 1 and loaded)
        ):
            held.add(x)
        costs[x], loads[x] = (0, {x}) if x in held else (cost, loaded)
    return held
