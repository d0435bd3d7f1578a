"""The core that every operator is lowered to: a graph of values that never change.

Beside the elementwise operations, whose inputs have their rank and are broadcast, it has:

    op         inputs                   arg
    source                              the number of a block from outside
    constant                            its value
    iota                                the axis along which it counts
    view       x                        a `Form` for each axis of x
    merge      x                        the axis that is joined with the next
    reduce     x                        (operation, axes). Their size is 1, or 2 for halves
    product    a, b                     a `Product`
    convolution, correlation            see convolutions.py. The layout turns them into:
    windows    a, b                     a `Sum`. As a product, it has the lanes of b
    dots       a, b                     a `Sum`, whose last axis lies in the lanes of both
    cat        pieces                   the axis
    gather     x, an index per axis
    scatter    x, index, addends        the axis
    call       torch's arguments        (`Call`, its number on the tape)
    result     a call                   (place among its results, `View`)
    copy       x                        (its contiguous axis, the strides that it must have)
    transpose  x                        the axis that becomes contiguous
"""

import math
import weakref
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import torch

from sb3_mujoco.compiler.tape import Shape

#: An index as a sum: a constant, and then a factor for each axis or loop.
Form = tuple[int, ...]
Index = tuple[Form, ...]
#: A start and a stop for each axis.
Box = tuple[tuple[int, int], ...]


class Product(NamedTuple):
    #: Whether the factors are rounded to bf16.
    is_rounded: bool
    #: Whether it sums over one half of the batch.
    is_half: bool = False


class Sum(NamedTuple):
    """Of a * b over more axes. Each factor varies along only one of the result's first two."""

    #: Where a and b are read, from the result's axes and then those that are summed over.
    forms: tuple[Index, Index]
    depths: Shape
    is_rounded: bool
    #: Whether the result's last axis has the rows of the maps, and so is the outermost loop.
    is_by_rows: bool = False


_NOT_ELEMENTWISE = frozenset(
    """source constant iota view merge reduce product cat gather scatter call result copy transpose
    convolution correlation windows dots""".split()
)
_COMPARISONS = ("lt", "le", "eq", "ne")
_known: "weakref.WeakValueDictionary[Hashable, Node]" = weakref.WeakValueDictionary()


def _binary(op: str, *, swaps: bool = False) -> Callable[["Node", Any], "Node"]:
    return lambda a, b: apply(op, b, a) if swaps else apply(op, a, b)


class Node:
    """Made by `node`, so that equal ones are the same object."""

    def __init__(
        self, op: str, inputs: tuple["Node", ...], shape: Shape, dtype: torch.dtype, arg: Any
    ) -> None:
        self.op, self.inputs, self.shape, self.dtype, self.arg = op, inputs, shape, dtype, arg
        self.size = math.prod(shape)
        self.is_elementwise = op not in _NOT_ELEMENTWISE

    __add__ = __radd__ = _binary("add")
    __mul__ = __rmul__ = _binary("mul")
    __sub__, __rsub__ = _binary("sub"), _binary("sub", swaps=True)
    __truediv__, __rtruediv__ = _binary("div"), _binary("div", swaps=True)
    __lt__, __gt__ = _binary("lt"), _binary("lt", swaps=True)
    __le__, __ge__ = _binary("le"), _binary("le", swaps=True)
    __and__, __or__ = _binary("and"), _binary("or")

    def __repr__(self) -> str:
        return f"{self.op}{list(self.shape)}"

    @property
    def viewed(self) -> "Node":
        return self.inputs[0] if self.op == "view" else self


def node(
    op: str, inputs: Iterable[Node], shape: Sequence[int], dtype: torch.dtype, arg: Any = None
) -> Node:
    key = (op, tuple(inputs), tuple(shape), dtype, arg)
    if (found := _known.get(key)) is None:
        found = _known[key] = Node(*key)
    return found


def constant(value: float, dtype: torch.dtype, shape: Shape = ()) -> Node:
    """Its `arg` is text, since 0.0 and -0.0 would be equal keys, and NaN unequal to itself."""
    exact = torch.tensor(value, dtype=torch.float64 if isinstance(value, float) else None)
    number = exact.to(dtype).item() if isinstance(value, float) or dtype == torch.bool else value
    text = float(number).hex() if dtype.is_floating_point else str(int(number))
    return broadcast(node("constant", (), (), dtype, text), shape)


def value_of(x: Node) -> float | None:
    """The one number that it has everywhere, if that is known."""
    if x.viewed.op != "constant":
        return None
    return float.fromhex(x.viewed.arg) if x.dtype.is_floating_point else int(x.viewed.arg)


def iota(shape: Shape, axis: int) -> Node:
    return node("iota", (), _only(shape, [axis]), torch.int64, axis)


def identity(shape: Shape) -> Index:
    """An axis of size 1 is always at 0."""
    axes = range(len(shape))
    return tuple((0, *(int(i == j and shape[i] > 1) for j in axes)) for i in axes)


def substituted(forms: Index, index: Index, n_loops: int) -> Index:
    """`forms` over the axes of something that is itself read at `index`."""
    results = []
    for start, *factors in forms:
        total = [start] + [0] * n_loops
        for factor, form in zip(factors, index, strict=True):
            if factor:
                total = [so_far + factor * term for so_far, term in zip(total, form, strict=True)]
        results.append(tuple(total))
    return tuple(results)


def reach(index: Index, box: Box) -> Box:
    """All that `index` reads while its loops run over `box`."""
    lows, highs = [1, *(low for low, _ in box)], [1, *(high - 1 for _, high in box)]
    return tuple((_dot(form, lows), _dot(form, highs) + 1) for form in index)


def whole(shape: Shape) -> Box:
    return tuple((0, size) for size in shape)


def view(x: Node, shape: Sequence[int], forms: Index) -> Node:
    shape = tuple(shape)
    forms = substituted(forms, identity(shape), len(shape))
    if x.op == "view":
        return view(x.inputs[0], shape, substituted(x.arg, forms, len(shape)))
    if x.op == "cat":
        axis, start = x.arg, 0
        low, high = reach(forms, whole(shape))[axis]
        for piece in x.inputs:
            if start <= low and high <= start + piece.shape[axis]:
                moved = (forms[axis][0] - start, *forms[axis][1:])
                return view(piece, shape, replaced(forms, axis, moved))
            start += piece.shape[axis]
    if shape == x.shape and forms == identity(shape):
        return x
    return node("view", [x], shape, x.dtype, forms)


def broadcast(x: Node, shape: Sequence[int]) -> Node:
    if x.shape == shape:
        return x
    missing = (0,) * (len(shape) - len(x.shape))
    return view(x, shape, tuple((0, *missing, *form[1:]) for form in identity(x.shape)))


def sliced(x: Node, box: Box) -> Node:
    forms = ((low, *form[1:]) for (low, _), form in zip(box, identity(x.shape), strict=True))
    return view(x, [high - low for low, high in box], tuple(forms))


def part(x: Node, axis: int, start: int, stop: int) -> Node:
    return sliced(x, replaced(whole(x.shape), axis, (start, stop)))


def arranged(x: Node, axes: Sequence[int | None]) -> Node:
    """With these of its axes, in this order. None adds one of size 1, and such may be left out."""
    shape = [1 if axis is None else x.shape[axis] for axis in axes]
    return view(x, shape, tuple((0, *(int(a == i) for a in axes)) for i in range(len(x.shape))))


def reshaped(x: Node, shape: Shape) -> Node:
    """To a shape that differs only in axes of size 1."""
    axes = (axis for axis, size in enumerate(x.shape) if size > 1)
    return arranged(x, [next(axes) if size > 1 else None for size in shape])


def apply(op: str, *operands: Node | float, dtype: torch.dtype | None = None) -> Node:
    """An elementwise operation. It is computed once for what is only broadcast."""
    kind = next(x.dtype for x in operands[op == "where" :] if isinstance(x, Node))
    nodes = [x if isinstance(x, Node) else constant(x, kind) for x in operands]
    shape = _common_shape(nodes)
    if op in ("add", "mul") and value_of(nodes[0]) is not None:
        nodes.reverse()
    if op in ("add", "sub", "mul", "div") and value_of(nodes[1]) == (op in ("mul", "div")):
        return broadcast(nodes[0], shape)
    inputs = [_compact(broadcast(x, shape)) for x in nodes]
    dtype = dtype or (torch.bool if op in _COMPARISONS else kind)
    return broadcast(node(op, inputs, _common_shape(inputs), dtype), shape)


def cast(x: Node, dtype: torch.dtype) -> Node:
    if x.dtype == dtype:
        return x
    if (value := value_of(x)) is not None:
        return constant(value, dtype, x.shape)
    return apply("cast", x, dtype=dtype)


def reduce(op: str, x: Node, axes: Iterable[int]) -> Node:
    axes = tuple(sorted(axis for axis in axes if x.shape[axis] > 1))
    kept = _only(x.shape, set(range(len(x.shape))) - set(axes))
    return node("reduce", [x], kept, x.dtype, (op, axes)) if axes else x


def cat(pieces: Sequence[Node], axis: int) -> Node:
    pieces = [piece for piece in pieces if piece.size]
    shape = replaced(pieces[0].shape, axis, sum(piece.shape[axis] for piece in pieces))
    return node("cat", pieces, shape, pieces[0].dtype, axis) if len(pieces) > 1 else pieces[0]


def gather(x: Node, shape: Shape, indices: Sequence[Node]) -> Node:
    inputs = [x, *(_compact(broadcast(index, shape)) for index in indices)]
    return broadcast(node("gather", inputs, _common_shape(inputs[1:]), x.dtype), shape)


def _ordered(roots: Iterable[Node]) -> list[Node]:
    """Each after its inputs."""
    done: dict[Node, None] = {}
    waiting = list(roots)[::-1]
    while waiting:
        if missing := [x for x in waiting[-1].inputs if x not in done]:
            waiting += reversed(missing)
        else:
            done[waiting.pop()] = None
    return list(done)


class Graph:
    """All that `roots` depend on, as near to the order of `hints` as may be."""

    def __init__(self, roots: Sequence[Node], hints: Iterable[Node]) -> None:
        needed = set(_ordered(roots))
        self.roots, self.nodes = list(roots), [x for x in _ordered([*hints, *roots]) if x in needed]

    def rebuilt(self, make: Callable[[Node, list[Node]], Node]) -> "Graph":
        """`make` gets each old node and its new inputs."""
        new: dict[Node, Node] = {}
        for old in self.nodes:
            new[old] = make(old, [new[x] for x in old.inputs])
        return Graph([new[root] for root in self.roots], new.values())


def with_inputs(old: Node, inputs: Sequence[Node]) -> Node:
    if tuple(inputs) == old.inputs:
        return old
    if old.op == "view":
        return view(inputs[0], old.shape, old.arg)
    return node(old.op, inputs, old.shape, old.dtype, old.arg)


def replaced(items: Sequence[Any], place: int, item: Any) -> tuple[Any, ...]:
    return (*items[:place], item, *items[place + 1 :])


def _compact(x: Node) -> Node:
    """With a size of 1 on each axis along which it only repeats."""
    if x.op != "view":
        return x
    varying = [axis for axis in range(len(x.shape)) if any(form[axis + 1] for form in x.arg)]
    shape = _only(x.shape, varying)
    return x if shape == x.shape else view(x.inputs[0], shape, x.arg)


def _common_shape(nodes: Sequence[Node]) -> Shape:
    rank = max(len(x.shape) for x in nodes)
    shapes = ((1,) * (rank - len(x.shape)) + x.shape for x in nodes)
    return tuple(map(max, zip(*shapes, strict=True)))


def _only(shape: Shape, axes: Iterable[int]) -> Shape:
    return tuple(size if axis in axes else 1 for axis, size in enumerate(shape))


def _dot(a: Sequence[int], b: Sequence[int]) -> int:
    return sum(x * y for x, y in zip(a, b, strict=True))
