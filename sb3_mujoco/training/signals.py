"""Turning SIGINT and SIGTERM into a request to stop at the next safe point."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

_NOTICE = b"\nStopping at the next safe point, to save. A second signal quits at once.\n"


@dataclass
class StopRequest:
    signal_number: int | None = None


@contextmanager
def stop_on_signals() -> Iterator[StopRequest]:
    """The first signal is noted in the request, and a second one ends the process."""
    request = StopRequest()

    def handle(number: int, frame: object) -> None:
        if request.signal_number is not None:
            os._exit(128 + number)  # Every write is atomic, so there is nothing to clean up.
        request.signal_number = number
        with suppress(OSError):  # Ctrl-C may have ended the `tee` that was reading.
            os.write(2, _NOTICE)  # `print` is not safe in a handler.

    is_main = threading.current_thread() is threading.main_thread()  # Only it may set handlers.
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    previous = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield request
    finally:
        for number, handler in previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
