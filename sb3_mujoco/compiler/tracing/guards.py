"""Whether all that a step read in Python is still as it was. Hundreds take a few microseconds."""

import ctypes
import functools
import operator
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from sb3_mujoco.compiler.llvm import machine_code

#: What these give is compared by identity, and what any other function gives by value.
_LOOKUPS = (dict.get, operator.getitem, getattr)
PLAIN = (int, float, str, bytes, complex, type(None), np.generic, range, slice, type(...))
#: The C function that does the same, and whether its result must be released.
_NATIVE: dict[Any, tuple[str, bool]] = {
    dict.get: ("PyDict_GetItem", False),
    len: ("PyObject_Size", False),
    getattr: ("PyObject_GetAttr", True),
    operator.getitem: ("PyObject_GetItem", True),
}
_CHECKER = """
define i32 @are_same(ptr %rows) {
start:
  br label %next
next:
  %row = phi ptr [%rows, %start], [%later, %compare]
  %all = load {ptr, i64, i64, i64, ptr}, ptr %row
  %function = extractvalue {ptr, i64, i64, i64, ptr} %all, 0
  %is_end = icmp eq ptr %function, null
  br i1 %is_end, label %yes, label %call
call:
  %owner = extractvalue {ptr, i64, i64, i64, ptr} %all, 1
  %key = extractvalue {ptr, i64, i64, i64, ptr} %all, 2
  %now = call i64 %function(i64 %owner, i64 %key)
  %release = extractvalue {ptr, i64, i64, i64, ptr} %all, 4
  %is_borrowed = icmp eq ptr %release, null
  br i1 %is_borrowed, label %compare, label %give_back
give_back:
  call void %release(i64 %now)
  br label %compare
compare:
  %then = extractvalue {ptr, i64, i64, i64, ptr} %all, 3
  %is_same = icmp eq i64 %now, %then
  %later = getelementptr i64, ptr %row, i64 5
  br i1 %is_same, label %next, label %no
yes:
  ret i32 1
no:
  ret i32 0
}
"""


class Guard(NamedTuple):
    function: Callable[..., Any]
    args: tuple[Any, ...]
    value: Any
    #: The line of code that read it.
    where: str

    def holds(self) -> bool:
        try:
            now = self.function(*self.args)
        except (LookupError, AttributeError, ValueError):
            return False
        return is_same(now, self.value) if self.function in _LOOKUPS else now == self.value


def is_same(a: Any, b: Any) -> bool:
    if a is b or type(a) is not type(b):
        return a is b
    if isinstance(a, tuple):
        return len(a) == len(b) and all(map(is_same, a, b))
    return isinstance(a, PLAIN) and bool(a == b)


def key_of(function: Callable[..., Any], args: tuple[Any, ...]) -> Hashable:
    return function, *(x if isinstance(x, str | int) else (id(x),) for x in args)


class Guards:
    """Most are checked by one loop of machine code, which calls Python's C functions."""

    def __init__(self, guards: Iterable[Guard]) -> None:
        self._all = list({key_of(x.function, x.args): x for x in guards}.values())
        self._tensors = [x.args[0] for x in self._all if x.function is Tensor.data_ptr]
        self._addresses = [x.value for x in self._all if x.function is Tensor.data_ptr]
        self._others = [x for x in self._all if x.function not in (*_NATIVE, Tensor.data_ptr)]
        rows = [_row(guard) for guard in self._all if guard.function in _NATIVE]
        self._rows = np.array([*rows, (0,) * 5], np.int64)
        self._are_same = functools.partial(_checker(), self._rows.ctypes.data)

    def hold(self) -> bool:
        try:
            are_same = self._are_same()
        except (LookupError, AttributeError, ValueError):
            return False
        if not (are_same and list(map(Tensor.data_ptr, self._tensors)) == self._addresses):
            return all(map(Guard.holds, self._all))  # A value may be equal, though not the same.
        return all(map(Guard.holds, self._others))


def _row(guard: Guard) -> tuple[int, ...]:
    """A C function, its two arguments, its result, and what is then called with that."""
    name, gives_reference = _NATIVE[guard.function]
    result = guard.value if guard.function is len else id(guard.value)
    if guard.function is dict.get and guard.args[1] not in guard.args[0]:
        result = 0
    release = _address_of("Py_DecRef") if gives_reference else 0
    return _address_of(name), id(guard.args[0]), id(guard.args[-1]), result, release


@functools.cache
def _address_of(name: str) -> int:
    return ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value or 0


@functools.cache
def _checker() -> Callable[[int], int]:
    machine_code.load([_CHECKER])
    return ctypes.PYFUNCTYPE(ctypes.c_int32, ctypes.c_void_p)(machine_code.address_of("are_same"))
