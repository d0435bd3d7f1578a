"""Calling a list of kernels without Python, on one thread or two.

A list has four words for each kernel, and ends with a 0: its function, its words, the count of
kernels that the other thread must have done first, and the count to show once it is done (or 0).
A job is three lists: one for a thread alone, and one for each of two. The main thread offers it
through a mailbox, and does it alone if no helper takes it soon. The results are the same.
"""

import ctypes
import functools
import math
import statistics
import sys
import threading
import time
from collections.abc import Callable

import numpy as np
import torch

from sb3_mujoco.compiler.llvm import machine_code
from sb3_mujoco.compiler.llvm.cpu import CPU
from sb3_mujoco.compiler.llvm.tiles import AMX_LAYOUT
from sb3_mujoco.machine import usable_cores

#: Words of the mailbox, two lines of the cache apart: the job on offer, and each thread's count.
_OFFER, _MAIN, _HELPER, _SIZE = 16, 32, 48, 64
#: In spins. The helper waits a few milliseconds, which is enough for a step of the envs.
_PATIENCE_OF_MAIN, _PATIENCE_OF_HELPER, _SPINS_PER_TURN = 2**11, 2**17, 2**6
#: Calls are timed in rounds. After a slow one, the helper pauses for more and more rounds.
_ROUND, _SHORTEST_PAUSE, _LONGEST_PAUSE = 9, 1, 16

_TEXT = """
define internal i64 @spin(i64 %spins) {{
  {pause}
  %next = add i64 %spins, 1
  %turn = urem i64 %next, {spins_per_turn}
  %is_due = icmp eq i64 %turn, 0
  br i1 %is_due, label %give_way, label %done
give_way:
  call void inttoptr (i64 {give_way} to ptr)()
  br label %done
done:
  ret i64 %next
}}

define internal void @await(ptr %word, i64 %count) {{
start:
  br label %look
look:
  %spins = phi i64 [0, %start], [%next, %wait]
  %seen = load atomic i64, ptr %word acquire, align 8
  %is_short = icmp slt i64 %seen, %count
  br i1 %is_short, label %wait, label %done
wait:
  %next = call i64 @spin(i64 %spins)
  br label %look
done:
  ret void
}}

define internal void @do_list(ptr %job, i64 %which, ptr %own, ptr %other) {{
start:
  {enter}
  %place = getelementptr ptr, ptr %job, i64 %which
  %list = load ptr, ptr %place
  br label %next
next:
  %item = phi ptr [%list, %start], [%later, %call], [%later, %show]
  %all = load {{ptr, ptr, i64, i64}}, ptr %item
  %function = extractvalue {{ptr, ptr, i64, i64}} %all, 0
  %is_end = icmp eq ptr %function, null
  br i1 %is_end, label %done, label %check
check:
  %needed = extractvalue {{ptr, ptr, i64, i64}} %all, 2
  %must_wait = icmp ne i64 %needed, 0
  br i1 %must_wait, label %wait, label %call
wait:
  call void @await(ptr %other, i64 %needed)
  br label %call
call:
  %words = extractvalue {{ptr, ptr, i64, i64}} %all, 1
  call void %function(ptr %words)
  %later = getelementptr i64, ptr %item, i64 4
  %count = extractvalue {{ptr, ptr, i64, i64}} %all, 3
  %is_awaited = icmp ne i64 %count, 0
  br i1 %is_awaited, label %show, label %next
show:
  store atomic i64 %count, ptr %own release, align 8
  br label %next
done:
  {leave}
  ret void
}}

define void @alone(ptr %job) {{
  call void @do_list(ptr %job, i64 0, ptr null, ptr null)
  ret void
}}

define void @together(ptr %job, ptr %mailbox) {{
start:
  {mailbox}
  store atomic i64 0, ptr %main monotonic, align 8
  store atomic i64 0, ptr %helper monotonic, align 8
  store atomic ptr %job, ptr %offer release, align 8
  br label %look
look:
  %spins = phi i64 [0, %start], [%next, %wait]
  %offered = load atomic ptr, ptr %offer acquire, align 8
  %is_taken = icmp eq ptr %offered, null
  br i1 %is_taken, label %both, label %wait
wait:
  %next = call i64 @spin(i64 %spins)
  %is_patient = icmp ult i64 %next, {patience_of_main}
  br i1 %is_patient, label %look, label %withdraw
withdraw:
  %left = atomicrmw xchg ptr %offer, ptr null seq_cst
  %was_taken = icmp eq ptr %left, null
  br i1 %was_taken, label %both, label %one
one:
  call void @alone(ptr %job)
  ret void
both:
  call void @do_list(ptr %job, i64 1, ptr %main, ptr %helper)
  call void @await(ptr %helper, i64 {finished})
  ret void
}}

define void @serve(ptr %mailbox) {{
start:
  {mailbox}
  br label %look
look:
  %spins = phi i64 [0, %start], [%next, %wait], [0, %work]
  %offered = load atomic ptr, ptr %offer monotonic, align 8
  %is_empty = icmp eq ptr %offered, null
  br i1 %is_empty, label %wait, label %take
take:
  %job = atomicrmw xchg ptr %offer, ptr null seq_cst
  %is_gone = icmp eq ptr %job, null
  br i1 %is_gone, label %wait, label %work
work:
  call void @do_list(ptr %job, i64 2, ptr %helper, ptr %main)
  store atomic i64 {finished}, ptr %helper release, align 8
  br label %look
wait:
  %next = call i64 @spin(i64 %spins)
  %is_patient = icmp ult i64 %next, {patience_of_helper}
  br i1 %is_patient, label %look, label %done
done:
  ret void
}}
"""
# Subnormal numbers, to which Adam's moments of a dead unit decay, take x86 some 30 times as long.
# They count as 0 while a list runs.
_FLUSH = """
  %before = alloca i32
  %flushing = alloca i32
  call void @llvm.x86.sse.stmxcsr(ptr %before)
  %flags = load i32, ptr %before
  %more = or i32 %flags, 32832
  store i32 %more, ptr %flushing
  call void @llvm.x86.sse.ldmxcsr(ptr %flushing)
"""
_RESTORE = "call void @llvm.x86.sse.ldmxcsr(ptr %before)\n"


class SharedJob:
    """Uses the helper if torch may use a second thread, and while that is the quicker way.

    Far cores, or busy ones, can make two threads slower than one. No result depends on the choice.
    """

    def __init__(self, address: int) -> None:
        self._address, self._alone, self._times = address, native("alone", 1), list[float]()
        self._time_alone, self._rounds_alone, self._next_pause = math.inf, 1, _SHORTEST_PAUSE

    def __call__(self) -> None:
        if torch.get_num_threads() == 1 or not (helper := _helper()).has_a_core:
            self._alone(self._address)
            return
        start = time.perf_counter()
        (self._alone if self._rounds_alone else helper.do)(self._address)
        self._times.append(time.perf_counter() - start)
        if len(self._times) == _ROUND:
            self._judge(statistics.median(self._times))
            self._times.clear()

    def _judge(self, seconds: float) -> None:
        if self._rounds_alone:
            self._time_alone = min(self._time_alone, seconds)
            self._rounds_alone -= 1
        elif seconds < self._time_alone:
            self._next_pause = _SHORTEST_PAUSE
        else:
            self._rounds_alone = self._next_pause
            self._next_pause = min(2 * self._next_pause, _LONGEST_PAUSE)


class _Helper:
    """The second thread. It ends by itself when no job has come for a while."""

    def __init__(self) -> None:
        self._mailbox = np.zeros(_SIZE, np.int64)
        self._address, self._thread = self._mailbox.ctypes.data, threading.Thread()
        self._in_use, self.has_a_core = threading.Lock(), usable_cores() > 1

    def do(self, job: int) -> None:
        with self._in_use:
            if not self._thread.is_alive():
                serve, name = native("serve", 1), "sb3_mujoco update"
                self._thread = threading.Thread(target=serve, name=name, args=[self._address])
                self._thread.start()
            native("together", 2)(job, self._address)


_helper = functools.cache(_Helper)


@functools.cache
def native(name: str, n_addresses: int) -> Callable[..., None]:
    """Its calls release the GIL."""
    _load()
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * n_addresses)(machine_code.address_of(name))


@functools.cache
def _load() -> None:
    if sys.platform == "win32":
        give_way = ctypes.windll.kernel32.SwitchToThread
    else:
        give_way = ctypes.CDLL(None).sched_yield
    enter, leave, pause = "", "", ""
    if CPU.is_x86:
        enter, leave, pause = _FLUSH, _RESTORE, "call void @llvm.x86.sse2.pause()"
    elif CPU.triple.startswith(("aarch64", "arm64")):
        pause = "call void @llvm.aarch64.isb(i32 15)"
    if CPU.has_amx:
        enter += "call void @llvm.x86.ldtilecfg(ptr @tiles)"
        leave += "call void @llvm.x86.tilerelease()"
    words = {"offer": _OFFER, "main": _MAIN, "helper": _HELPER}
    text = _TEXT.format(
        enter=enter,
        leave=leave,
        pause=pause,
        mailbox="\n".join(
            f"%{k} = getelementptr i64, ptr %mailbox, i64 {i}" for k, i in words.items()
        ),
        give_way=ctypes.cast(give_way, ctypes.c_void_p).value,
        finished=2**62,
        spins_per_turn=_SPINS_PER_TURN,
        patience_of_main=_PATIENCE_OF_MAIN,
        patience_of_helper=_PATIENCE_OF_HELPER,
    )
    tiles = ", ".join(f"i8 {byte}" for byte in AMX_LAYOUT)
    machine_code.load([f"@tiles = private constant [64 x i8] [{tiles}]", text])
