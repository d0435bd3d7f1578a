"""Turning Ctrl-C and the other stop signals into a request to stop at the next safe point."""

import _thread
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from sb3_mujoco.processes import STOP_SIGNALS

#: How long the work under way may go on after a signal.
GRACE_SECONDS = 4.0
_SECONDS_PER_REMINDER = 3.0
_SECONDS_FOR_ECHOES = 1.0  # A scheduler may signal a process, and then its whole group.
_NOTICE = b"\nStopping at the next safe point, to save. A second signal quits at once.\n"


class Abandoned(BaseException):
    """The work under way has outlasted `GRACE_SECONDS`."""


class StopRequest:
    def __init__(self) -> None:
        self.signal_number: int | None = None
        self._since = 0.0
        self._is_impatient = False

    def check(self) -> bool:
        """For work that can be asked between its steps. True while it may go on."""
        if self.signal_number is not None and time.monotonic() - self._since > GRACE_SECONDS:
            raise Abandoned
        return True

    @contextmanager
    def impatient(self) -> Iterator[None]:
        """`Abandoned` may be raised anywhere in the block, so nothing in it may be saved after."""
        self._is_impatient = True
        try:
            yield
        finally:
            self._is_impatient = False

    def _remind(self, number: int, frame: object) -> None:
        if self._is_impatient:
            raise Abandoned

    def _is_repeated_by(self, number: int) -> bool:
        """A closing terminal sends SIGHUP twice, and nobody is there to mean it."""
        is_late = time.monotonic() - self._since > _SECONDS_FOR_ECHOES
        is_key = signal.Signals(number).name in ("SIGINT", "SIGBREAK")
        return is_key or (number == signal.SIGTERM and is_late)


_OPEN: list[StopRequest] = []

if sys.platform == "win32":
    _REMINDER = signal.SIGABRT

    def _start_reminders() -> Callable[[], object]:
        """Windows has no timer signal, so a thread stands in. Returns what ends them."""
        ended = threading.Event()

        def remind() -> None:
            seconds = GRACE_SECONDS
            while not ended.wait(seconds):
                _thread.interrupt_main(_REMINDER)
                seconds = _SECONDS_PER_REMINDER

        _thread.start_new_thread(remind, ())  # It takes no lock, and so is safe in a handler.
        return ended.set

else:
    _REMINDER = signal.SIGALRM

    def _start_reminders() -> Callable[[], object]:
        """Returns what ends them."""
        signal.setitimer(signal.ITIMER_REAL, GRACE_SECONDS, _SECONDS_PER_REMINDER)
        return lambda: signal.setitimer(signal.ITIMER_REAL, 0)


@contextmanager
def stop_on_signals(*, patient: bool = False) -> Iterator[StopRequest]:
    """The first signal is noted in the request, and a second one ends the process.

    A `patient` block, for a worker, takes any number in silence. Inner blocks share the request.
    """
    if _OPEN or threading.current_thread() is not threading.main_thread():  # Only it has handlers.
        yield _OPEN[0] if _OPEN else StopRequest()
        return
    request, cleanup = StopRequest(), ExitStack()

    def install(number: int, handler: "signal._HANDLER") -> None:
        previous = signal.signal(number, handler)
        cleanup.callback(signal.signal, number, signal.SIG_DFL if previous is None else previous)

    def handle(number: int, frame: object) -> None:
        if request.signal_number is not None:
            if not patient and request._is_repeated_by(number):
                os._exit(128 + number)  # Every write is atomic, so there is nothing to clean up.
            return
        request.signal_number, request._since = number, time.monotonic()
        install(_REMINDER, request._remind)
        cleanup.callback(_start_reminders())
        if not patient:
            with suppress(OSError):  # Ctrl-C may have ended the `tee` that was reading.
                os.write(2, _NOTICE)  # `print` is not safe in a handler.

    with cleanup:
        for number in STOP_SIGNALS:
            if number.name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                install(number, handle)
        _OPEN.append(request)
        cleanup.callback(_OPEN.clear)
        yield request
