"""Memory that a process shares with its workers. The system frees it when the last one ends."""

import mmap
import os
import sys
import tempfile
import uuid
from collections.abc import Sequence
from multiprocessing import reduction
from multiprocessing.connection import Connection
from typing import IO

from sb3_mujoco.workers import Worker


def share_memory(size: int, workers: Sequence[Worker]) -> mmap.mmap:
    """Each of the `workers` must call `receive_memory` next."""
    if sys.platform == "win32":
        memory = mmap.mmap(-1, size, name := f"sb3_mujoco-{uuid.uuid4()}")
        for worker in workers:
            worker.send((size, name))
        return memory
    with _nameless_file() as file:
        file.truncate(size)
        for worker in workers:
            worker.send(size)
            worker.talk(reduction.send_handle, worker.pipe, file.fileno(), worker.process.pid)
        return mmap.mmap(file.fileno(), size)


def receive_memory(pipe: Connection) -> mmap.mmap:
    if sys.platform == "win32":
        return mmap.mmap(-1, *pipe.recv())
    size = pipe.recv()
    with open(reduction.recv_handle(pipe), "r+b") as file:
        return mmap.mmap(file.fileno(), size)


def _nameless_file() -> IO[bytes]:
    """On Linux it is never written to a disk, and no limit of /dev/shm applies to it."""
    if sys.platform == "linux" and hasattr(os, "memfd_create"):
        return open(os.memfd_create("sb3_mujoco"), "r+b")
    return tempfile.TemporaryFile()
