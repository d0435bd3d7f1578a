"""Making a list of calls without Python, on one thread or two.

A list is the address of pairs (kernel, arguments) that end with a 0. Two threads share lists
through a mailbox: one word, which holds the list that waits, or `_TAKEN`, or `_EMPTY`.
"""

import ctypes
import sys

from llvmlite import ir
from numba.core import types
from numba.core.base import BaseContext
from numba.core.typing.templates import Signature
from numba.extending import intrinsic

from sb3_mujoco.algorithms.updates.compiled.engine.cpu import has
from sb3_mujoco.algorithms.updates.compiled.engine.kernel import inlined, kernel
from sb3_mujoco.algorithms.updates.compiled.engine.matrices import Intrinsic, Values
from sb3_mujoco.algorithms.updates.compiled.engine.vectors import WORD, call_llvm

if sys.platform == "win32":
    _give_way = ctypes.windll.kernel32.SwitchToThread
else:
    _give_way = ctypes.CDLL(None).sched_yield
#: The address of the system call that lets another thread have this core.
GIVE_WAY = ctypes.cast(_give_way, ctypes.c_void_p).value or 0

_EMPTY, _TAKEN = 0, -1
_SPINS_PER_TURN = 512
_PATIENCE = 256 * _SPINS_PER_TURN  # A few milliseconds: enough to wait out a step of the envs.
_LONG = ir.IntType(64)
_BYTES = 8


@intrinsic
def _read(_: object, address: object) -> Intrinsic:
    def emit(_: BaseContext, builder: ir.IRBuilder, __: Signature, values: Values) -> ir.Value:
        word = builder.inttoptr(values[0], _LONG.as_pointer())
        return builder.load_atomic(word, "acquire", _BYTES)

    return types.int64(types.int64), emit


@intrinsic
def _replace(_: object, address: object, old: object, new: object) -> Intrinsic:
    """Atomically, if the word is `old`. Returns whether it was."""

    def emit(_: BaseContext, builder: ir.IRBuilder, __: Signature, values: Values) -> ir.Value:
        word = builder.inttoptr(values[0], _LONG.as_pointer())
        return builder.extract_value(builder.cmpxchg(word, *values[1:], "seq_cst"), 1)

    return types.boolean(types.int64, types.int64, types.int64), emit


@intrinsic
def _call(_: object, function: object, argument: object) -> Intrinsic:
    def emit(_: BaseContext, builder: ir.IRBuilder, __: Signature, values: Values) -> None:
        function = ir.FunctionType(ir.VoidType(), [_LONG]).as_pointer()
        builder.call(builder.inttoptr(values[0], function), values[1:])

    return types.none(types.int64, types.int64), emit


@intrinsic
def _pause(_: object) -> Intrinsic:
    """Leaves the core's units to its other hardware thread for a moment."""

    def emit(_: BaseContext, builder: ir.IRBuilder, *__: object) -> None:
        if has("sse2"):
            call_llvm(builder, "x86.sse2.pause", ir.VoidType())
        elif builder.module.triple.startswith(("aarch64", "arm64")):
            call_llvm(builder, "aarch64.isb", ir.VoidType(), WORD(15))

    return types.none(), emit


@inlined
def _run(calls: int) -> None:
    while _read(calls):
        _call(_read(calls), _read(calls + _BYTES))
        calls += 2 * _BYTES


@inlined
def _wait(spins: int, give_way: int) -> int:
    _pause()
    if (spins + 1) % _SPINS_PER_TURN == 0:
        _call(give_way, 0)
    return spins + 1


@kernel
def repeat(calls: int, times: int) -> None:
    for _ in range(times):
        _run(calls)


@kernel
def run_both(first: int, second: int, mailbox: int, give_way: int) -> None:
    """Offers `second` to the helper, and runs it too if no helper has taken it by then."""
    _replace(mailbox, _EMPTY, second)
    _run(first)
    if _replace(mailbox, second, _EMPTY):
        _run(second)
    spins = 0
    while _read(mailbox) != _EMPTY:
        spins = _wait(spins, give_way)


@kernel
def serve(mailbox: int, give_way: int) -> None:
    """The helper's thread. It ends when nothing has come for a while."""
    spins = 0
    while spins < _PATIENCE:
        calls = _read(mailbox)
        if calls != _EMPTY and calls != _TAKEN and _replace(mailbox, calls, _TAKEN):
            _run(calls)
            _replace(mailbox, _TAKEN, _EMPTY)
            spins = 0
        spins = _wait(spins, give_way)
