"""Writing one LLVM function as text.

    code = Code()
    with code.loop(100) as i:
        code.store(code.load(x.at(i), "float") * 2, y.at(i))

Each value is written once, and outside of every loop that it does not depend on. So LLVM need not
optimize the function, which would take longer than all the rest.
"""

import math
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

_REALS = {"float": "f32", "double": "f64"}
BYTES = {"i8": 1, "i16": 2, "i32": 4, "i64": 8, "float": 4, "double": 8, "ptr": 8}


def _operator(real: str, whole: str, *, swaps: bool = False) -> Callable[["Value", Any], "Value"]:
    def operate(a: "Value", b: Any) -> "Value":
        x, y = a.code.alike(*((b, a) if swaps else (a, b)))
        instruction = real if a.is_real else whole
        kind = "i1" if "cmp" in instruction else a.kind
        return a.code.value(f"{instruction} {x}, {y.name}", kind, x.width, x, y)

    return operate


class Value:
    """A number or, with a `width` above 1, a vector. Where both meet, the number is spread."""

    def __init__(self, code: "Code", name: str, kind: str, width: int, depth: int) -> None:
        self.code, self.name, self.kind, self.width, self.depth = code, name, kind, width, depth
        self.type, self.is_real = type_of(kind, width), kind in _REALS

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    __add__ = __radd__ = _operator("fadd", "add")
    __mul__ = __rmul__ = _operator("fmul", "mul")
    __sub__, __rsub__ = _operator("fsub", "sub"), _operator("fsub", "sub", swaps=True)
    __truediv__, __rtruediv__ = _operator("fdiv", "sdiv"), _operator("fdiv", "sdiv", swaps=True)
    __lt__, __gt__ = _operator("fcmp olt", "icmp slt"), _operator("fcmp ogt", "icmp sgt")
    __le__, __ge__ = _operator("fcmp ole", "icmp sle"), _operator("fcmp oge", "icmp sge")
    equals, differs = _operator("fcmp oeq", "icmp eq"), _operator("fcmp une", "icmp ne")
    __and__, __or__, __xor__ = (_operator("", name) for name in ("and", "or", "xor"))
    __lshift__, __rshift__ = _operator("", "shl"), _operator("", "lshr")
    below_unsigned = _operator("", "icmp ult")

    def __neg__(self) -> "Value":
        return (
            self.code.value(f"fneg {self}", self.kind, self.width, self)
            if self.is_real
            else 0 - self
        )

    def __abs__(self) -> "Value":
        return self.apply("fabs") if self.is_real else (self < 0).choose(-self, self)

    def choose(self, if_true: Any, if_false: Any) -> "Value":
        a, b = self.code.alike(if_true, if_false, width=self.width)
        return self.code.value(f"select {self}, {a}, {b}", a.kind, a.width, self, a, b)

    def apply(self, intrinsic: str, *others: Any) -> "Value":
        """One of LLVM's functions whose arguments and result all have one type."""
        values = self.code.alike(self, *others)
        name = f"llvm.{intrinsic}.{suffix(self.kind, values[0].width)}"
        return self.code.call(name, self.kind, values[0].width, *values)

    def convert(self, instruction: str, kind: str, width: int | None = None) -> "Value":
        width = width or self.width
        return self.code.value(f"{instruction} {self} to {type_of(kind, width)}", kind, width, self)

    def spread(self, width: int) -> "Value":
        if self.width == width:
            return self
        if not self.name.startswith("%"):
            return Value(self.code, f"splat ({self})", self.kind, width, 0)
        start = f"insertelement {type_of(self.kind, width)} poison, {self}, i32 0"
        first = self.code.value(start, self.kind, width, self)
        return first.shuffle(first, [0] * width)

    def shuffle(self, other: "Value", lanes: Sequence[int]) -> "Value":
        """These `lanes` of it and `other`, laid end to end."""
        text = f"shufflevector {self}, {other}, {self.code.vector('i32', lanes)}"
        return self.code.value(text, self.kind, len(lanes), self, other)

    def at(self, offset: "Value | int", kind: str = "float") -> "Value":
        """The address so many numbers on."""
        if isinstance(offset, int):
            if not offset:
                return self
            offset = self.code.number(offset, "i64")
        width = max(self.width, offset.width)
        return self.code.value(
            f"getelementptr {kind}, {self}, {offset}", "ptr", width, self, offset
        )


class Code:
    def __init__(self, n_pointers: int = 1) -> None:
        self.arguments = [Value(self, f"%a{i}", "ptr", 1, 0) for i in range(n_pointers)]
        #: Declarations, and other functions that it calls.
        self.needs: dict[str, None] = {}
        self._lines: list[list[str]] = [[]]
        self._known: list[dict[str, Value]] = [{}]
        self._count = 0

    def text(self) -> str:
        """All of its definition that follows its name."""
        arguments = ", ".join(map(str, self.arguments))
        return "\n".join([f"({arguments}) nounwind {{", *self._lines[0], "ret void", "}"])

    def number(self, number: float, kind: str) -> Value:
        if kind == "float" and math.isfinite(number):
            (number,) = struct.unpack("f", struct.pack("f", number))
        name = f"0x{struct.pack('>d', number).hex()}" if kind in _REALS else str(int(number))
        return Value(self, name, kind, 1, 0)

    def vector(self, kind: str, numbers: Sequence[int]) -> Value:
        name = f"<{', '.join(f'{kind} {number}' for number in numbers)}>"
        return Value(self, name if any(numbers) else "zeroinitializer", kind, len(numbers), 0)

    def alike(self, *operands: Any, width: int = 1) -> list[Value]:
        """Python's numbers take the type of the values beside them, or else are float32."""
        kind = next((x.kind for x in operands if isinstance(x, Value)), "float")
        values = [x if isinstance(x, Value) else self.number(x, kind) for x in operands]
        return [x.spread(max(width, *(x.width for x in values))) for x in values]

    def value(self, instruction: str, kind: str, width: int, *operands: Value) -> Value:
        """With no operands named, it stays where it is written, and is never reused."""
        depth = max((x.depth for x in operands), default=len(self._lines) - 1)
        if not operands or (found := self._known[depth].get(instruction)) is None:
            self._count += 1
            found = self._known[depth][instruction] = Value(
                self, f"%v{self._count}", kind, width, depth
            )
            self._lines[depth].append(f"{found.name} = {instruction}")
        return found

    def do(self, instruction: str) -> None:
        self._lines[-1].append(instruction)

    def call(
        self, name: str, kind: str, width: int, *arguments: Value, moves: bool = True
    ) -> Value:
        text = f"call {self._declared(name, type_of(kind, width), arguments)}"
        return self.value(text, kind, width, *(arguments if moves else ()))

    def run(self, name: str, *arguments: Value) -> None:
        self.do(f"call {self._declared(name, 'void', arguments)}")

    def load(
        self, address: Value, kind: str, width: int = 1, count: int = 0, *, moves: bool = True
    ) -> Value:
        """Only the first `count` lanes are read, if it is given. The address may be a vector."""
        if address.width == 1 and count in (0, width):
            text = f"load {type_of(kind, width)}, {address}, align {BYTES[kind]}"
            return self.value(text, kind, width, *[address] * moves)
        zeros = self.number(0, kind).spread(width)
        name, rest = self._masked("load", "gather", address, zeros, count)
        return self.call(name, kind, width, *rest, zeros, moves=moves)

    def store(self, value: Value, address: Value, count: int = 0) -> None:
        if address.width == 1 and count in (0, value.width):
            self.do(f"store {value}, {address}, align {BYTES[value.kind]}")
        else:
            name, rest = self._masked("store", "scatter", address, value, count)
            self.run(name, value, *rest)

    def mask(self, width: int, count: int) -> Value:
        return self.vector("i1", [int(lane < (count or width)) for lane in range(width)])

    def reserve(self, kind: str, count: int) -> Value:
        """The address of memory on the stack."""
        self._count += 1
        self._lines[0].insert(0, f"%v{self._count} = alloca {kind}, i32 {count}, align 64")
        return Value(self, f"%v{self._count}", "ptr", 1, 0)

    @contextmanager
    def loop(self, count: int, step: int = 1, start: "Value | int" = 0) -> Iterator["Value | int"]:
        """Gives start, start + step and so on. `count` is at least 1."""
        if count == 1:
            yield start
            return
        self._count += 1
        name = f"l{self._count}"
        counter = Value(self, f"%{name}.i", "i64", 1, len(self._lines))
        self._lines.append([])
        self._known.append({})
        yield counter if isinstance(start, int) and not start else counter + start
        self._known.pop()
        body = self._lines.pop()
        self._lines[-1] += [
            f"br label %{name}.start\n{name}.start:\nbr label %{name}\n{name}:",
            f"%{name}.i = phi i64 [0, %{name}.start], [%{name}.next, %{name}.end]",
            *body,
            f"br label %{name}.end\n{name}.end:\n%{name}.next = add nuw nsw {counter}, {step}",
            f"%{name}.more = icmp ult i64 %{name}.next, {count * step}",
            f"br i1 %{name}.more, label %{name}, label %{name}.done\n{name}.done:",
        ]

    def _declared(self, name: str, result: str, arguments: Sequence[Value]) -> str:
        if name.startswith("llvm."):
            self.needs[f"declare {result} @{name}({', '.join(x.type for x in arguments)})"] = None
        return f"{result} @{name}({', '.join(map(str, arguments))})"

    def _masked(
        self, in_a_row: str, apart: str, address: Value, value: Value, count: int
    ) -> tuple[str, list[Value]]:
        verb, pointer = (in_a_row, "p0") if address.width == 1 else (apart, f"v{value.width}p0")
        alignment = self.number(BYTES[value.kind], "i32")
        name = f"llvm.masked.{verb}.{suffix(value.kind, value.width)}.{pointer}"
        return name, [address, alignment, self.mask(value.width, count)]


class Variable:
    """A value that a loop changes. LLVM keeps it in a register."""

    def __init__(self, first: Value) -> None:
        self._like, self._address = first, first.code.reserve(first.type, 1)
        self.set(first)

    def get(self) -> Value:
        like = self._like
        return like.code.value(f"load {like.type}, {self._address}", like.kind, like.width)

    def set(self, value: Value) -> None:
        value.code.do(f"store {value}, {self._address}")


def type_of(kind: str, width: int) -> str:
    return kind if width == 1 else f"<{width} x {kind}>"


def suffix(kind: str, width: int) -> str:
    """A type, as it ends the name of one of LLVM's functions."""
    return f"v{width}" * (width > 1) + _REALS.get(kind, kind)
