"""Starting, signalling and ending other processes. All that differs between systems is here."""

import contextlib
import gc
import os
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from multiprocessing import Pipe, reduction
from multiprocessing.connection import Connection
from typing import Any, TypeVar, cast

import psutil

if sys.platform == "win32":
    import msvcrt
    from multiprocessing.connection import PipeConnection

    #: Ctrl-C, a request from another program, and Ctrl-Break or the end of the terminal.
    STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGBREAK)
else:
    STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

_Result = TypeVar("_Result")


def start_child(command: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
    """Ctrl-C and a scheduler's signal do not stop it. They are for this process to act on."""
    if sys.platform == "win32":
        flags = subprocess.CREATE_NEW_PROCESS_GROUP
        return subprocess.Popen(command, creationflags=flags, **options)
    # A child keeps them blocked, unless it says otherwise.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        return subprocess.Popen(command, **options)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def take_signals(ignored: Iterable[int]) -> None:
    """For a process from `start_child`: from now on, it gets the stop signals but those."""
    for number in ignored:
        signal.signal(number, signal.SIG_IGN)
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_SETMASK, [])


def collect_garbage_less_often() -> None:
    """For a process of our own. Importing torch and its kin then takes a second less."""
    gc.set_threshold(50_000)


def new_pipe() -> tuple[Connection, Connection]:
    ends: Any = Pipe()  # On Windows they are of another class, with the same methods.
    return ends


def start_with_pipe(
    command: Sequence[str], **options: Any
) -> tuple[subprocess.Popen[bytes], Connection]:
    """A child, and a two-way pipe to it. Its end is its standard input, which every system has."""
    ours, theirs = new_pipe()
    with theirs:
        if sys.platform == "win32":
            handle = reduction.duplicate(theirs.fileno())
            descriptor = msvcrt.open_osfhandle(handle, 0)
        else:
            descriptor = os.dup(theirs.fileno())
    try:
        return start_child(command, stdin=descriptor, **options), ours
    finally:
        os.close(descriptor)


def pipe_to_parent() -> Connection:
    """The child's end of that pipe. After this, its standard input is empty."""
    descriptor = os.dup(0)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    if sys.platform == "win32":
        return cast("Connection", PipeConnection(msvcrt.get_osfhandle(descriptor)))
    return Connection(descriptor)


def despite_ctrl_c(receive: Callable[[], _Result]) -> _Result:
    """On Windows, Ctrl-C ends a wait for a pipe with an error, even if its handler raises none."""
    while True:
        with contextlib.suppress(InterruptedError):
            return receive()


def wait_for_the_end_of(pid: int) -> None:
    with contextlib.suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(1)


def kill_tree(process: subprocess.Popen[bytes]) -> None:
    """With its children. On Windows, the Python of a virtual environment is such a child."""
    if process.poll() is None:
        with contextlib.suppress(psutil.Error):
            for child in psutil.Process(process.pid).children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    child.kill()
    process.kill()
    process.wait()


def as_command(words: Iterable[str]) -> str:
    """With the quotes that this system's shell needs."""
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)
