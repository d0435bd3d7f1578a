"""Which running trials still have a process behind them.

The process that launched a trial writes a heartbeat into the trial's attributes. That works in any
storage, and it goes on however slow the trial is.
"""

import os
import socket
import time
from pathlib import Path
from typing import TypedDict

import psutil

SECONDS_PER_BEAT = 10
_SECONDS_UNTIL_DEAD = 90  # It also covers what the clocks of several machines may differ by.


class Heartbeat(TypedDict):
    time: float
    machine: str
    pid: int


def heartbeat() -> dict[str, float | str]:
    """A `Heartbeat` of this process, in the type that Optuna stores."""
    return {"time": time.time(), "machine": _machine(), "pid": os.getpid()}


def is_alive(beat: Heartbeat | None) -> bool:
    """On the beat's own machine there is no need to wait for it to grow old."""
    if beat is None or time.time() - beat["time"] > _SECONDS_UNTIL_DEAD:
        return False
    return beat["machine"] != _machine() or psutil.pid_exists(beat["pid"])


def _machine() -> str:
    """Containers may share a host's name, and not its process ids."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot} {os.stat('/proc/self/ns/pid').st_ino}"
    except OSError:
        return socket.gethostname()
