"""Programs: kernel calls that are recorded once, and then run many times without Python.

    program = Workspace().record(lambda: double(empty(3, 256), x))
    program.run()

As in a CUDA graph, each run works on the same memory, and Python's numbers are constants.
"""

import functools
import threading
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

import numpy as np
import torch

from sb3_mujoco.algorithms.updates.compiled.engine import interpreter
from sb3_mujoco.algorithms.updates.compiled.engine.kernel import Call, recorder
from sb3_mujoco.machine import usable_cores

_First = TypeVar("_First")
_Second = TypeVar("_Second")
_LINE = 16  # the float32 numbers in a line of the CPU's cache


def aligned_zeros(size: int) -> np.ndarray:
    memory = np.zeros(size + _LINE, np.float32)
    start = -memory.ctypes.data // memory.itemsize % _LINE
    return memory[start : start + size]


class Program:
    def __init__(self, workspace: "Workspace") -> None:
        self._workspace = workspace
        #: What the calls point into.
        self._kept: list[object] = []
        self._calls: list[Call] = []
        self._thread = 0
        self._has_two_threads = False

    def run(self) -> None:
        if self._has_two_threads:
            self._workspace.call_helper()
        self._start.run()

    def _record(self, function: Callable[[], object], times: int) -> None:
        with self._recording():
            self._start = interpreter.repeat.bind(self._list_of(function), times)

    @contextmanager
    def _recording(self) -> Iterator[None]:
        tokens = _program.set(self), recorder.set(self._add)
        try:
            yield
        finally:
            _program.reset(tokens[0])
            recorder.reset(tokens[1])

    def _add(self, call: Call, arrays: list[np.ndarray]) -> None:
        self._calls.append(call)
        self._kept += [each for each in arrays if id(each.base) not in self._workspace._lent]

    def _list_of(self, function: Callable[[], object], thread: int = 0) -> int:
        """The address of the calls that `function` makes."""
        outer = self._calls, self._thread
        self._calls, self._thread = [], thread
        function()
        calls, (self._calls, self._thread) = self._calls, outer
        arguments = [np.frombuffer(call.arguments, np.int64) for call in calls]
        pairs = [(call.address, a.ctypes.data) for call, a in zip(calls, arguments, strict=True)]
        words = np.array([*pairs, (0, 0)], np.int64)
        self._kept += [words, *arguments]
        return words.ctypes.data

    def _split(self, first: Callable[[], object], second: Callable[[], object]) -> None:
        lists = self._list_of(first, thread=0), self._list_of(second, thread=1)
        mailbox = self._workspace.mailbox.ctypes.data
        self._calls.append(interpreter.run_both.bind(*lists, mailbox, interpreter.GIVE_WAY))
        self._has_two_threads = True


_program: ContextVar[Program | None] = ContextVar("program", default=None)


class Workspace:
    """The scratch memory and the helper thread of programs that never run at the same time."""

    def __init__(self) -> None:
        self.mailbox = aligned_zeros(_LINE)
        self._helper = threading.Thread()
        self._unused: dict[tuple[int, int], list[np.ndarray]] = defaultdict(list)
        self._lent: weakref.WeakValueDictionary[int, np.ndarray] = weakref.WeakValueDictionary()

    def record(self, function: Callable[[], object], times: int = 1) -> Program:
        """The program that makes the kernel calls of `function`, so many `times` over."""
        program = Program(self)
        program._record(function, times)
        return program

    def call_helper(self) -> None:
        """Only if torch may use a second thread. The results are the same without it."""
        if torch.get_num_threads() > 1 and not self._helper.is_alive() and self._has_cores:
            self._helper = threading.Thread(target=self._serve, name="sb3_mujoco update")
            self._serving = interpreter.serve.bind(self.mailbox.ctypes.data, interpreter.GIVE_WAY)
            self._helper.start()

    @functools.cached_property
    def _has_cores(self) -> bool:
        return usable_cores() > 1

    def _serve(self) -> None:
        self._serving.run()

    def _lend(self, size: int, thread: int) -> tuple[np.ndarray, np.ndarray]:
        """Memory, and an array over it. That is the base of all its views, and so outlives them."""
        unused = self._unused[thread, size]
        memory = unused.pop() if unused else aligned_zeros(size)
        loan = np.asarray(memory.data)
        self._lent[id(loan)] = loan
        weakref.finalize(loan, unused.append, memory)
        return memory, loan


def empty(rows: int, columns: int) -> np.ndarray:
    """A float32 matrix for results on the way.

    Once Python has dropped it, later calls of the same thread reuse its memory, which is then
    still in that core's cache. So hold on to a matrix that both threads use until both are done.
    """
    stride = (-(-columns // _LINE) | 1) * _LINE  # An odd number of lines spreads over the cache.
    if (program := _program.get()) is None:
        return aligned_zeros(rows * stride).reshape(rows, stride)[:, :columns]
    memory, loan = program._workspace._lend(rows * stride, program._thread)
    program._kept.append(memory)
    return loan.reshape(rows, stride)[:, :columns]


def empty_like(matrix: np.ndarray) -> np.ndarray:
    return empty(*matrix.shape)


def at_once(first: Callable[[], _First], second: Callable[[], _Second]) -> tuple[_First, _Second]:
    """Their results, from a thread each. Neither may read what the other writes."""
    if (program := _program.get()) is None:
        return first(), second()
    firsts: list[_First] = []
    seconds: list[_Second] = []
    program._split(lambda: firsts.append(first()), lambda: seconds.append(second()))
    return firsts[0], seconds[0]


def in_parallel(function: Callable[[_First], _Second], parts: Sequence[_First]) -> list[_Second]:
    """`function` of each part, and `at_once` if there are two."""
    if len(parts) == 2:
        return list(at_once(lambda: function(parts[0]), lambda: function(parts[1])))
    return [function(part) for part in parts]


def halves(size: int, *, if_worth: bool) -> list[slice]:
    """Parts of `range(size)` for `in_parallel`, which share no line of the cache."""
    middle = -(-size // (2 * _LINE)) * _LINE
    if if_worth and middle < size:
        return [slice(0, middle), slice(middle, size)]
    return [slice(0, size)]
