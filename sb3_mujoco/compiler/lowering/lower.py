"""From a tape to a graph. An operator without a rule stays a call of torch."""

from typing import NamedTuple

import torch

from sb3_mujoco.compiler.lowering import blocks, convolutions, graph  # noqa: F401 (it has rules)
from sb3_mujoco.compiler.lowering.graph import Node
from sb3_mujoco.compiler.lowering.operators import RULES
from sb3_mujoco.compiler.tape import Call, Tape, View

#: They overwrite a tensor with random numbers, whatever it held.
FILLS = ("normal_", "uniform_", "bernoulli_", "exponential_", "random_")


class Lowered(NamedTuple):
    #: The last value of each kept block that changes.
    writes: dict[int, Node]
    #: Those that must be made even if nothing reads their results, in this order.
    calls: list[Node]
    #: All that was computed, in torch's order, which keeps few values alive at a time.
    values: list[Node]


def lower(tape: Tape) -> Lowered:
    return _Lowering(tape).finish()


def is_fill(call: Call) -> bool:
    return call.name in FILLS and len(list(call.views())) == 1


class _Lowering:
    def __init__(self, tape: Tape) -> None:
        self._tape, self._calls, self._all = tape, list[Node](), list[Node]()
        self._values: dict[int, Node] = {}
        for number, call in enumerate(tape.calls):
            if not self._apply_rule(call):
                self._call_torch(call, number)

    def finish(self) -> Lowered:
        writes = {
            block: blocks.with_shape(value, self._tape.blocks[block])
            for block, value in self._values.items()
            if block in self._tape.kept
        }
        changed = {block: x for block, x in writes.items() if x is not self._source(block)}
        return Lowered(changed, self._calls, self._all)

    def _apply_rule(self, call: Call) -> bool:
        rule = RULES.get(call.name.removesuffix("_") if call.written else call.name)
        outs = call.written or tuple(filter(None, call.results))
        is_one = len(call.written or call.results) == 1 or call.name == "convolution_backward"
        if rule is None or not (is_one and outs) or 0 in (out := outs[0]).shape:
            return False
        views = (out, *call.views())
        if any(x.dtype == torch.float16 or (0 in x.shape and call.name != "cat") for x in views):
            return False
        args, kwargs = call.arguments(self._read)
        if (value := rule(out, *args, **kwargs)) is None:
            return False
        if value.size == torch.Size(out.shape).numel():
            value = graph.reshaped(value, out.shape)
        self._write(out, graph.cast(value, out.dtype))
        return True

    def _call_torch(self, call: Call, number: int) -> None:
        """Its arguments are copied into the order of memory that they had when it was traced."""
        views = [] if is_fill(call) else [x for x in call.views() if 0 not in x.shape]
        inputs = [blocks.as_block(self._read(x), x) for x in views]
        made = graph.node("call", inputs, (), torch.bool, (call, number))
        if call.is_random or not (call.results or call.written):
            self._calls.append(made)
        for place, out in enumerate((*call.written, *call.results)):
            if out is not None and 0 not in out.shape:
                order = blocks.in_memory_order(out)
                shape = [out.shape[axis] for axis in order]
                value = graph.node("result", [made], shape, out.dtype, (place, out))
                axes = [order.index(i) if i in order else None for i in range(len(out.shape))]
                self._write(out, graph.arranged(value, axes))

    def _source(self, block: int) -> Node:
        whole = self._tape.blocks[block]
        shape = [whole.shape[axis] for axis in blocks.in_memory_order(whole)]
        return graph.node("source", (), shape, whole.dtype, block)

    def _read(self, view: View) -> Node:
        if 0 in view.shape:
            return graph.node("constant", (), view.shape, view.dtype, "0")
        return blocks.read(self._values.get(view.block) or self._source(view.block), view)

    def _write(self, view: View, x: Node) -> None:
        if view == self._tape.blocks[view.block]:
            value = blocks.as_block(x, view)
        else:
            before = self._values.get(view.block) or self._source(view.block)
            value = blocks.written(before, view, x)
        self._values[view.block] = value
        self._all.append(value)
