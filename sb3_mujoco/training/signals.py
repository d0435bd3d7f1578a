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


_OPEN: list[StopRequest] = []


@contextmanager
def stop_on_signals(*, patient: bool = False) -> Iterator[StopRequest]:
    """The first signal is noted in the request, and a second one ends the process.

    A `patient` block, for a worker, takes any number in silence. Inner blocks share the request.
    """
    if _OPEN or threading.current_thread() is not threading.main_thread():  # Only it has handlers.
        yield _OPEN[0] if _OPEN else StopRequest()
        return
    request = StopRequest()

    def handle(number: int, frame: object) -> None:
        is_first, request.signal_number = request.signal_number is None, number
        if patient:
            return
        if not is_first:
            os._exit(128 + number)  # Every write is atomic, so there is nothing to clean up.
        with suppress(OSError):  # Ctrl-C may have ended the `tee` that was reading.
            os.write(2, _NOTICE)  # `print` is not safe in a handler.

    previous = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    _OPEN.append(request)
    try:
        yield request
    finally:
        _OPEN.clear()
        for number, handler in previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
