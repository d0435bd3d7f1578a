"""Kernels: compiled functions whose calls can be written down, and made later without Python.

    @kernel
    def double(out: Matrix, x: Matrix) -> None:
        for i in range(x.rows):
            for j in vectors(x):
                out[i, j:] = 2 * x[i, j:]

A kernel takes NumPy arrays with two axes, ints and floats. It is compiled at its first call.
"""

import ctypes
import struct
from collections.abc import Callable
from contextvars import ContextVar
from types import FunctionType
from typing import NamedTuple, TypeVar

import numba
import numpy as np
from numba.core import types
from numba.core.ccallback import CFunc
from numba.extending import register_jitable

from sb3_mujoco.algorithms.updates.compiled.engine.cache import OPTIONS, compile_cached
from sb3_mujoco.algorithms.updates.compiled.engine.cpu import LANES
from sb3_mujoco.algorithms.updates.compiled.engine.matrices import Matrix, MatrixType

Argument = np.ndarray | int | float
_Function = TypeVar("_Function", bound=Callable[..., object])
_NATIVE_FUNCTION = ctypes.CFUNCTYPE(None, ctypes.c_void_p)  # Its calls release the GIL.


class Call(NamedTuple):
    address: int
    #: As they lie in memory for the kernel. A matrix is its address, its shape and its strides.
    arguments: bytes

    def run(self) -> None:
        _NATIVE_FUNCTION(self.address)(self.arguments)


#: While a program is recorded, this takes each call and its arrays, and no kernel runs.
recorder: ContextVar[Callable[[Call, list[np.ndarray]], None] | None] = ContextVar(
    "recorder", default=None
)


def inlined(function: _Function) -> _Function:
    """For a function that kernels call."""
    return register_jitable(forceinline=True, **OPTIONS)(function)


@inlined
def vectors(matrix: Matrix) -> range:
    """The columns at which the vectors of a row start."""
    return range(0, matrix.columns, LANES)


class Kernel:
    def __init__(self, function: Callable[..., None]) -> None:
        self._body = register_jitable(**OPTIONS)(function)
        self._compiled: dict[tuple[str, ...], CFunc] = {}

    def __call__(self, out: np.ndarray, *others: Argument) -> np.ndarray:
        """Returns `out`."""
        call = self.bind(out, *others)
        if (record := recorder.get()) is None:
            call.run()
        else:
            record(call, [each for each in (out, *others) if isinstance(each, np.ndarray)])
        return out

    def bind(self, *arguments: Argument) -> Call:
        """The caller keeps the arrays alive for as long as it uses the call."""
        kinds, packed = zip(*map(_pack, arguments), strict=True)
        if kinds not in self._compiled:
            self._compiled[kinds] = self._compile(kinds)
        return Call(self._compiled[kinds].address, b"".join(packed))

    def _compile(self, kinds: tuple[str, ...]) -> CFunc:
        # Not a closure, whose contents Numba would make part of the cache's key.
        entry = FunctionType(_entry.__code__, {"_body": self._body, "__name__": __name__})
        entry.__qualname__ = "_".join((self._body.__name__, "".join(k[-1] for k in kinds)))
        numbers = {"int": types.int64, "float": types.float64}
        members = [numbers.get(k) or MatrixType(numba.from_dtype(np.dtype(k))) for k in kinds]
        return compile_cached(entry, types.void(types.CPointer(types.Tuple(members))))


kernel = Kernel
_body: Callable[..., None]


def _entry(arguments: list[tuple[object, ...]]) -> None:
    _body(*arguments[0])  # noqa: F821 - each kernel has a copy of this function, with its own.


def _pack(argument: Argument) -> tuple[str, bytes]:
    if isinstance(argument, np.ndarray):
        strides = (stride // argument.itemsize for stride in argument.strides)
        return argument.dtype.str, struct.pack(
            "5q", argument.ctypes.data, *argument.shape, *strides
        )
    if isinstance(argument, int):
        return "int", struct.pack("q", argument)
    return "float", struct.pack("d", argument)
