"""Kernels from formulas, which broadcast their operands as NumPy does.

    @elementwise
    def lerp(a: Vector, b: Vector, share: Vector) -> Vector:
        return a + share * (b - a)

    lerp(target, source, 0.005, out=target)

A formula may return a tuple of vectors, and its kernel then returns as many matrices.
"""

import inspect
import typing
from collections.abc import Callable
from typing import Generic, TypeVar, cast, overload

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.base import BaseContext
from numba.core.typing.templates import Signature
from numba.extending import intrinsic

from sb3_mujoco.algorithms.updates.compiled.engine.kernel import Kernel, full_name, inlined, vectors
from sb3_mujoco.algorithms.updates.compiled.engine.matrices import Intrinsic, Matrix, Place, Values
from sb3_mujoco.algorithms.updates.compiled.engine.program import empty
from sb3_mujoco.algorithms.updates.compiled.engine.vectors import Vector, VectorType

_Result = TypeVar("_Result")


class Elementwise(Generic[_Result]):
    def __init__(self, formula: Callable[..., object]) -> None:
        returned = typing.get_args(inspect.signature(formula).return_annotation)
        self._n_results = n_results = len(returned) or 1
        compute = inlined(formula)

        def apply(*matrices: Matrix) -> None:
            for i in range(matrices[0].rows):
                for j in vectors(matrices[0]):
                    _store(matrices, i, j, compute(*_load(matrices, n_results, i, j)))

        self._kernel = Kernel(apply, f"{full_name(formula)}_each")

    def __call__(self, *operands: np.ndarray | float, out: np.ndarray | None = None) -> _Result:
        """The operands have contiguous rows. The first result goes to `out`, which may be one."""
        matrices = [np.asarray(each, np.float32) for each in operands]
        rows, columns = np.broadcast_shapes(*(each.shape for each in matrices))
        results = [empty(rows, columns) if out is None else out]
        results += [empty(rows, columns) for _ in range(1, self._n_results)]
        self._kernel(*results, *(np.broadcast_to(each, results[0].shape) for each in matrices))
        return cast("_Result", results[0] if self._n_results == 1 else tuple(results))


@overload
def elementwise(formula: Callable[..., Vector]) -> Elementwise[np.ndarray]: ...
@overload
def elementwise(
    formula: Callable[..., tuple[Vector, ...]],
) -> Elementwise[tuple[np.ndarray, ...]]: ...
def elementwise(formula: Callable[..., object]) -> object:
    return Elementwise(formula)


@intrinsic(prefer_literal=True)
def _load(
    _: object, matrices: types.UniTuple, first: types.IntegerLiteral, i: object, j: object
) -> Intrinsic:
    """`m[i, j:]` of each of `matrices[first:]`."""
    result = types.UniTuple(VectorType(1), len(matrices) - first.literal_value)

    def emit(_: BaseContext, builder: ir.IRBuilder, __: Signature, values: Values) -> ir.Value:
        operands = cgutils.unpack_tuple(builder, values[0])[first.literal_value :]
        loaded = [Place(builder, each, *values[2:]).load_or_repeat() for each in operands]
        return cgutils.pack_array(builder, [cgutils.pack_array(builder, [x]) for x in loaded])

    return result(matrices, first, types.int64, types.int64), emit


@intrinsic
def _store(_: object, matrices: types.UniTuple, i: object, j: object, result: object) -> Intrinsic:
    """A vector, or each of a tuple of them, into the first of `matrices`."""

    def emit(_: BaseContext, builder: ir.IRBuilder, __: Signature, values: Values) -> None:
        is_one = isinstance(result, VectorType)
        results = [values[3]] if is_one else cgutils.unpack_tuple(builder, values[3])
        for matrix, vector in zip(cgutils.unpack_tuple(builder, values[0]), results, strict=False):
            Place(builder, matrix, *values[1:3]).store(cgutils.unpack_tuple(builder, vector))

    return types.none(matrices, types.int64, types.int64, result), emit
