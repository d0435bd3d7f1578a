"""The command line: parsing and printing only. Heavy imports wait until a command runs."""

import os
import signal
import threading
from collections.abc import Sequence
from types import FrameType

__all__ = ["main"]


def main(argv: Sequence[str] | None = None, *, command: str | None = None) -> int:
    """Run a command line and return its exit status. With `command`, it has only its flags."""
    is_ours = (
        threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    )
    if is_ours:
        signal.signal(signal.SIGINT, _interrupt)
    try:
        from sb3_mujoco.cli.entry import run_command

        return run_command(argv, command)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    finally:
        if is_ours:
            signal.signal(signal.SIGINT, signal.default_int_handler)


def _interrupt(number: int, frame: FrameType | None) -> None:
    """A library that is being imported may swallow a KeyboardInterrupt, and stay half loaded."""
    while frame is not None:
        if frame.f_code.co_filename.startswith("<frozen importlib"):
            os._exit(128 + number)
        frame = frame.f_back
    raise KeyboardInterrupt
