"""A tape: the torch operators that a step called, in order, and the memory that they worked on.

Views are not on it. Each tensor is a `View` of a block of memory, and a tape acts only by writing
to the blocks that live on outside it, such as weights. So a tape is plain data, and equal tapes
share one compiled plan.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor

Shape = tuple[int, ...]


class View(NamedTuple):
    block: int
    shape: Shape
    strides: Shape
    offset: int
    dtype: torch.dtype

    def of(self, memory: Tensor) -> Tensor:
        return memory.as_strided(self.shape, self.strides, memory.storage_offset() + self.offset)


class Call(NamedTuple):
    operator: Any
    #: With a `View` for each tensor, and a tuple for each list.
    args: tuple[Any, ...]
    kwargs: tuple[tuple[str, Any], ...]
    #: The new tensors that it returns, by their place among its results.
    results: tuple[View | None, ...]
    #: The arguments that it changes.
    written: tuple[View, ...]

    @property
    def name(self) -> str:
        return self.operator.__name__.partition(".")[0]

    @property
    def is_random(self) -> bool:
        return torch.Tag.nondeterministic_seeded in getattr(self.operator, "tags", ())

    def views(self) -> Iterator[View]:
        return (x for x in leaves((self.args, self.kwargs)) if isinstance(x, View))

    def arguments(self, convert: Callable[[View], Any]) -> tuple[Any, dict[str, Any]]:
        args, kwargs = mapped(View, convert, (self.args, self.kwargs))
        return args, dict(kwargs)


class Tape(NamedTuple):
    #: Each whole block, by its number.
    blocks: tuple[View, ...]
    calls: tuple[Call, ...]
    #: The blocks from outside whose changes last.
    kept: tuple[int, ...]

    def play(self, outside: Mapping[int, Tensor]) -> None:
        """Call each operator in torch."""
        written = {view.block for call in self.calls for view in call.written} - set(self.kept)
        memory = {block: x.clone() if block in written else x for block, x in outside.items()}
        last_uses = {view.block: call for call in self.calls for view in call.views()}
        for call in self.calls:
            args, kwargs = call.arguments(lambda view: view.of(memory[view.block]))
            results = leaves(call.operator(*args, **kwargs))
            for view, result in zip(call.results, results, strict=False):
                if view is not None:
                    memory[view.block] = result
            for view in call.views():
                if last_uses[view.block] is call:
                    memory.pop(view.block, None)


def rounded_product(a: Tensor, b: Tensor) -> Tensor:
    """a @ b with both rounded to bf16, and the sums in float32."""
    if a.is_cuda:
        return torch.mm(a.bfloat16(), b.bfloat16(), out_dtype=torch.float32)
    return a.bfloat16().float() @ b.bfloat16().float()


def leaves(tree: Any) -> Iterator[Any]:
    """Of nested tuples and lists."""
    if type(tree) in (tuple, list):
        for branch in tree:
            yield from leaves(branch)
    else:
        yield tree


def mapped(kind: Any, convert: Callable[[Any], Any], tree: Any) -> Any:
    """`tree` with each leaf of that `kind` converted. It is far quicker than torch's pytrees."""
    if isinstance(tree, kind):
        return convert(tree)
    if type(tree) in (tuple, list):
        return type(tree)([mapped(kind, convert, branch) for branch in tree])
    if type(tree) is dict:
        return {key: mapped(kind, convert, branch) for key, branch in tree.items()}
    if type(tree) is slice:
        return slice(*mapped(kind, convert, (tree.start, tree.stop, tree.step)))
    return tree
