"""The value of a node at one place of a kernel's loops, and where that lies in memory."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from sb3_mujoco.compiler.llvm import functions
from sb3_mujoco.compiler.llvm.code import Code, Value
from sb3_mujoco.compiler.llvm.functions import COMPUTED, OPERATIONS, STORED
from sb3_mujoco.compiler.lowering import graph
from sb3_mujoco.compiler.lowering.fusion import Kernel, counted, index_of_input
from sb3_mujoco.compiler.lowering.graph import Form, Index, Node
from sb3_mujoco.compiler.lowering.plan import Plan

#: Among a function's words: the address at which it reports a fault.
FAULT = ("fault", None)
BAD_INDEX, BAD_DIVISOR = 1, 2


class Function:
    """A kernel's function takes the address of its words: addresses, and where its loops start."""

    def __init__(self, plan: Plan, kernel: Kernel) -> None:
        self.plan, self.kernel, self.code = plan, kernel, Code()
        self.words: dict[Hashable, int] = {}

    def word(self, key: Hashable, kind: str = "ptr") -> Value:
        place = self.words.setdefault(key, len(self.words))
        return self.code.load(self.code.arguments[0].at(place, "i64"), kind)


class Lanes(NamedTuple):
    """A vector of `width` along one loop, of which the first so many lie `inside` it."""

    loop: int | None = None
    width: int = 1
    inside: int = 1


class Point:
    """One place of the loops, and the places after it that fill a vector."""

    def __init__(
        self,
        function: Function,
        loops: Sequence[Value | int],
        lanes: Lanes,
        moves: Mapping[int, Value | int],
    ) -> None:
        """`moves` are added to the loops. Apart, they become constants in the instructions."""
        self._function, self._code, self.lanes = function, function.code, lanes
        self._n_loops, self._loops = len(loops), [*enumerate(loops), *moves.items()]
        self.known: dict[tuple[Node, Index], Value] = {}

    def value(self, x: Node, index: Index) -> Value:
        if (x, index) not in self.known:
            is_stored = x in self._function.plan.held and x not in self._function.kernel.members
            self.known[x, index] = self.load(x, index) if is_stored else self._compute(x, index)
        return self.known[x, index]

    def load(self, x: Node, index: Sequence[Form | Value]) -> Value:
        address, width = self.address(x, index)
        value = self._code.load(address, STORED[x.dtype], width, min(width, self.lanes.inside))
        return value.differs(0) if x.dtype == torch.bool else value

    def store(self, x: Node, index: Sequence[Form | Value], value: Value) -> None:
        address, width = self.address(x, index)
        value = value.convert("zext", "i8") if x.dtype == torch.bool else value
        self._code.store(value.spread(width), address, min(width, self.lanes.inside))

    def address(self, x: Node, index: Sequence[Form | Value]) -> tuple[Value, int]:
        """And the width of what lies there. Lanes that are not neighbours have an address each."""
        kind, key, strides = self._function.plan.memory[x.viewed]
        form, offsets = [0] * (self._n_loops + 1), []
        if x.op == "view":
            form[0], *strides = graph.substituted(((0, *strides),), x.arg, len(x.shape))[0]  # type: ignore[assignment]
        for place, stride in zip(index, strides, strict=True):
            if isinstance(place, Value):
                offsets.append(place * stride)
            else:
                form = [total + stride * term for total, term in zip(form, place, strict=True)]
        start, terms, step = self._terms(form)
        if step and (step > 1 or any(offset.width > 1 for offset in offsets)):
            offsets.append(self._lane_numbers(step))
        address = self._function.word((kind, key))
        for offset in sorted([*terms, *offsets], key=lambda each: (each.width, each.depth)):
            address = address.at(offset, STORED[x.dtype])
        is_vector = step or address.width > 1
        return address.at(start, STORED[x.dtype]), self.lanes.width if is_vector else 1

    def _terms(self, form: Sequence[int]) -> tuple[int, list[Value], int]:
        """Its constant, the terms of its loops, and its step from one lane to the next."""
        pairs = [(place, form[loop + 1]) for loop, place in self._loops if form[loop + 1]]
        start = form[0] + sum(loop * factor for loop, factor in pairs if isinstance(loop, int))
        terms = [x * factor if factor > 1 else x for x, factor in pairs if isinstance(x, Value)]
        return start, terms, 0 if self.lanes.loop is None else form[self.lanes.loop + 1]

    def _lane_numbers(self, step: int) -> Value:
        return self._code.vector("i64", range(0, step * self.lanes.width, step))

    def _compute(self, x: Node, index: Index) -> Value:
        if x.op == "constant":
            return self._constant(x)
        if x.op == "iota":
            start, terms, step = self._terms(index[x.arg])
            terms += [self._lane_numbers(step)] if step else []
            return sum(terms, self._code.number(start, "i64"))
        places = [(each, self._index_of(x, each, index)) for each in x.inputs[x.op == "gather" :]]
        if x.op == "gather":
            return self.load(x.inputs[0], [self._form_or_value(*place) for place in places])
        values = [self.value(*place) for place in places]
        if x.op == "cast":
            return functions.cast(values[0], x.inputs[0].dtype, x.dtype)
        if x.op == "checked_index":
            return self._checked(values[0], values[0].below_unsigned(values[1]), 0, BAD_INDEX)
        if x.op == "checked_divisor":
            return self._checked(values[0], values[0].differs(0), 1, BAD_DIVISOR)
        return values[0] if x.op == "view" else OPERATIONS[x.op](*values)

    def _index_of(self, x: Node, each: Node, index: Index) -> Index:
        return index_of_input(x, each, index, self._n_loops)

    def _constant(self, x: Node) -> Value:
        number: Any = graph.value_of(x)
        if x.dtype in (torch.bfloat16, torch.float16):
            number = torch.tensor(number, dtype=x.dtype).view(torch.int16).item()
        return self._code.number(number, COMPUTED[x.dtype])

    def _form_or_value(self, x: Node, index: Index) -> Form | Value:
        return counted(x, index, self._n_loops) or self.value(x, index)

    def _checked(self, value: Value, is_good: Value, harmless: int, fault: int) -> Value:
        """A bad value is reported, and replaced by one that cannot crash the process."""
        code, is_bad = self._code, is_good ^ 1
        if is_bad.width > 1:
            bits = is_bad & code.mask(is_bad.width, self.lanes.inside)
            is_bad = bits.convert("bitcast", f"i{bits.width}", 1).differs(0)
        target = is_bad.choose(self._function.word(FAULT), code.reserve("i64", 1))
        code.store(code.number(fault, "i64"), target)
        return is_good.choose(value, harmless)
