"""Writing a tape while torch computes, and taking back what it has changed."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._python_dispatch import TorchDispatchMode, _get_current_dispatch_mode

from sb3_mujoco.compiler.tape import Call, Tape, View, leaves, mapped, rounded_product
from sb3_mujoco.compiler.tracing.decompositions import decomposition_of
from sb3_mujoco.compiler.tracing.obstacles import UNFOLLOWED, Obstacle

aten = torch.ops.aten
#: In a smaller product, rounding the factors takes longer than bf16 saves.
_SMALLEST_ROUNDED = 64
_CONVOLUTIONS = (aten.convolution.default, aten.convolution_backward.default)
_DATA_DEPENDENT = {torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output}


class _Region(NamedTuple):
    """Of a storage, in its numbers."""

    start: int
    stop: int
    block: int


class Recorder(TorchDispatchMode):
    """:param on_number: told of a tensor whose one number Python is about to use.
    :param on_outside: told of each tensor that was there before the step.
    """

    def __init__(
        self,
        device: torch.device,
        on_number: Callable[[Tensor], None],
        on_outside: Callable[[Tensor], None],
        *,
        bf16: bool,
    ) -> None:
        super().__init__()
        self._device, self._bf16 = device, bf16
        self._on_number, self._on_outside = on_number, on_outside
        self.outside: dict[int, Tensor] = {}
        #: Copies of the blocks from outside that the step changes.
        self.before: dict[int, Tensor] = {}
        self._blocks: list[View] = []
        self._calls: list[Call] = []
        self._regions: dict[StorageWeakRef, list[_Region]] = {}
        #: The blocks that hold one number, which follows from other such numbers alone.
        self._counters: set[int] = set()
        self._counter_calls: list[Call] = []
        self._borrowed: set[int] = set()
        default = (
            torch.cuda.default_generators[device.index or 0] if device.type == "cuda" else None
        )
        self._generators = {x: x.get_state() for x in (torch.default_generator, default) if x}
        #: If not, the generators are left alone, since another thread may be drawing from them.
        self._may_draw = False

    def __torch_dispatch__(
        self, operator: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        with UNFOLLOWED:
            return self._dispatch(operator, args, kwargs or {})

    def _dispatch(self, operator: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if operator.namespace == "profiler":
            return operator(*args, **kwargs)
        with self:
            if (result := self._simplified(operator, args, kwargs)) is not NotImplemented:
                return result
        if operator is aten.mm.default and self._is_rounded(*args):
            operator = rounded_product
        if operator is aten._local_scalar_dense.default:
            return operator(*args)
        return self._recorded(operator, args, kwargs)

    def tape(self, unkept: set[int]) -> Tape:
        self._refuse_overlaps()
        kept = tuple(block for block in self.before if block not in unkept)
        return Tape(tuple(self._blocks), tuple(self._calls), kept)

    def tape_of_counters(self, kept: set[int]) -> Tape:
        return Tape(tuple(self._blocks), tuple(self._counter_calls), tuple(sorted(kept)))

    def is_counter(self, tensor: Tensor) -> bool:
        return self.view_of(tensor).block in self._counters

    def undo(self) -> None:
        for block, before in self.before.items():
            self.outside[block].copy_(before)
        for generator, state in self._generators.items() if self._may_draw else ():
            generator.set_state(state)

    def view_of(self, tensor: Tensor) -> View:
        if tensor.layout != torch.strided or tensor.is_complex() or tensor.is_neg():
            raise Obstacle("uses a sparse or complex tensor", "Use plain real ones.")
        start, stop = _span(tensor)
        regions = self._regions.setdefault(StorageWeakRef(tensor.untyped_storage()), [])
        region = next((x for x in regions if x.start <= start and stop <= x.stop), None)
        if region is None:
            regions.append(region := self._add_outside(tensor))
        if self._blocks[region.block].dtype != tensor.dtype:
            raise Obstacle("views a tensor as another type", "Convert it with `.to`.")
        return View(
            region.block, (*tensor.shape,), tensor.stride(), start - region.start, tensor.dtype
        )

    def _simplified(self, operator: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if operator is aten._local_scalar_dense.default:
            self._on_number(args[0])
        elif (
            operator is aten.lift_fresh.default
        ):  # The step has just made it, from Python's numbers.
            if args[0].untyped_storage().resizable():
                return args[0].clone()
            self._borrowed.add(self.view_of(args[0]).block)
        elif "out" in kwargs:
            rest = {name: value for name, value in kwargs.items() if name != "out"}
            return kwargs["out"].copy_(operator.overloadpacket(*args, **rest))
        elif operator in _CONVOLUTIONS and self._bf16 and args[0].dtype == torch.float32:
            rounded = operator(*mapped(Tensor, Tensor.bfloat16, args))
            return mapped(Tensor, Tensor.float, rounded)
        elif self._device.type == "cpu" and (decomposition := decomposition_of(operator)):
            return decomposition(*args, **kwargs)
        elif operator is aten.addmm.default and self._is_rounded(*args[1:]) and not kwargs:
            return args[1].mm(args[2]) + args[0]
        else:
            return operator.decompose(*args, **kwargs)
        return NotImplemented

    def _is_rounded(self, a: Tensor, b: Tensor) -> bool:
        return (
            self._bf16 and a.dtype == torch.float32 and min(*a.shape, *b.shape) >= _SMALLEST_ROUNDED
        )

    def _recorded(self, operator: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        _refuse_other_sizes(operator, args)
        given, named = _frozen(mapped(Tensor, self.view_of, (args, (*kwargs.items(),))))
        written = tuple(map(self.view_of, _written(operator, args, kwargs)))
        for block in (view.block for view in written if view.block in self.outside):
            if block in self._borrowed:
                raise Obstacle("changes a NumPy array through a tensor", "Keep a tensor there.")
            if block not in self.before:
                self.before[block] = self.outside[block].clone()
        if (generator := kwargs.get("generator")) and generator not in self._generators:
            self._generators[generator] = generator.get_state()
        self._may_draw |= operator is not rounded_product and (
            torch.Tag.nondeterministic_seeded in operator.tags or operator.namespace != "aten"
        )
        returned = operator(*args, **kwargs)
        if any(
            isinstance(x, Tensor) and x.device.type != self._device.type
            for x in leaves((args, returned))
        ):
            raise Obstacle("uses a tensor on another device", f"Keep it on {self._device}.")
        call = Call(operator, given, named, tuple(map(self._add_result, leaves(returned))), written)
        if written or any(call.results) or returned is None:
            self._add(call)
        return returned

    def _add(self, call: Call) -> None:
        self._calls.append(call)
        outs = {view.block for view in (*call.written, *call.results) if view}
        is_simple = all(view.block in self._counters for view in call.views())
        if is_simple and not call.is_random and all(self._is_one(block) for block in outs):
            self._counters |= outs
            self._counter_calls.append(call)
        else:
            self._counters -= outs

    def _add_result(self, tensor: object) -> View | None:
        if not isinstance(tensor, Tensor):
            return None
        if (storage := StorageWeakRef(tensor.untyped_storage())) in self._regions:
            return None
        if not _is_dense(tensor):
            raise Obstacle("makes a tensor with gaps", "Make a contiguous one.")
        self._regions[storage] = [self._add_block(tensor)]
        return self._blocks[-1]

    def _add_outside(self, tensor: Tensor) -> _Region:
        self._on_outside(tensor)
        start, stop = _span(tensor)
        whole = (
            tensor.detach()
            if _is_dense(tensor)
            else tensor.detach().as_strided([stop - start], [1])
        )
        region = self._add_block(whole)
        self.outside[region.block] = whole
        if self._is_one(region.block):
            self._counters.add(region.block)
        return region

    def _add_block(self, tensor: Tensor) -> _Region:
        block = len(self._blocks)
        self._blocks.append(View(block, (*tensor.shape,), tensor.stride(), 0, tensor.dtype))
        return _Region(*_span(tensor), block)

    def _is_one(self, block: int) -> bool:
        return all(size == 1 for size in self._blocks[block].shape)

    def _refuse_overlaps(self) -> None:
        spans = sorted(
            (x.data_ptr(), x.nbytes, block in self.before) for block, x in self.outside.items()
        )
        for (start, size, is_written), (later, _, is_too) in itertools.pairwise(spans):
            if later < start + size and (is_written or is_too):
                raise Obstacle("changes tensors that share memory", "Give each its own.")


def is_tracing() -> bool:
    return isinstance(_get_current_dispatch_mode(), Recorder)


def _span(tensor: Tensor) -> tuple[int, int]:
    start = int(tensor.storage_offset())
    reach = sum(
        (size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True)
    )
    return start, start + (reach + 1) * bool(tensor.numel())


def _is_dense(tensor: Tensor) -> bool:
    order = sorted(range(tensor.dim()), key=lambda axis: -tensor.stride()[axis])
    return tensor.is_contiguous() or tensor.permute(order).is_contiguous()


def _frozen(tree: Any) -> Any:
    return tuple(map(_frozen, tree)) if type(tree) in (tuple, list, torch.Size) else tree


def _written(operator: Any, args: Any, kwargs: dict[str, Any]) -> Iterator[Tensor]:
    """Batch normalization moves its running statistics, although its schema does not say so."""
    if operator is rounded_product or torch.Tag.inplace_view in operator.tags:
        return
    is_normalizing = operator.__name__.partition(".")[0].endswith("batch_norm")
    for place, argument in enumerate(operator._schema.arguments):
        if argument.is_write or (is_normalizing and argument.name.startswith("running_")):
            given = args[place] if place < len(args) else kwargs.get(argument.name)
            yield from (x for x in leaves(given) if isinstance(x, Tensor))


def _refuse_other_sizes(operator: Any, args: Any) -> None:
    if operator is aten.index.Tensor:
        is_refused = any(x is not None and x.dtype in (torch.bool, torch.uint8) for x in args[1])
    else:
        is_refused = not _DATA_DEPENDENT.isdisjoint(getattr(operator, "tags", ()))
    if is_refused or operator.__name__.startswith(("resize_", "set_")):
        raise Obstacle(
            "needs a tensor's values to know the result's size or truth",
            "Keep sizes fixed: multiply by a mask, or use `torch.where`.",
        )
