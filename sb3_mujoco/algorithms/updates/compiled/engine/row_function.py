"""A program that is called like a function, with any number of rows."""

import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sb3_mujoco.algorithms.updates.compiled.engine.program import Program, Workspace

_FEWEST, _MOST = 16, 256


class _Recorded(NamedTuple):
    program: Program
    inputs: list[np.ndarray]
    output: np.ndarray


class RowFunction:
    """`function` takes and gives matrices with a column for each row, and treats each by itself."""

    def __init__(self, function: Callable[..., np.ndarray]) -> None:
        self._function, self._workspace = function, Workspace()
        self._recorded: dict[int, _Recorded] = {}
        self._lock = threading.Lock()

    def __call__(self, *arrays: np.ndarray) -> np.ndarray:
        count = len(arrays[0])
        if count > _MOST:
            starts = range(0, count, _MOST)
            return np.concatenate([self(*(x[i : i + _MOST] for x in arrays)) for i in starts])
        size = max(_FEWEST, 1 << (count - 1).bit_length())
        with self._lock:
            program, inputs, output = self._recorded.get(size) or self._record(size, arrays)
            for rows, array in zip(inputs, arrays, strict=True):
                rows[:count] = array
            program.run()
            return output[:count].copy()

    def _record(self, size: int, arrays: tuple[np.ndarray, ...]) -> _Recorded:
        inputs = [np.zeros((array.shape[1], size), np.float32) for array in arrays]
        outputs = []
        program = self._workspace.record(lambda: outputs.append(self._function(*inputs)))
        self._recorded[size] = _Recorded(program, [each.T for each in inputs], outputs[0].T)
        return self._recorded[size]
