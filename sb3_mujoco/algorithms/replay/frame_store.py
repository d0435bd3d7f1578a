"""Observations and next observations of a replay buffer, with each frame stored once.

In an episode, an observation is the last step's next observation, and a next observation is the
observation moved on by one frame. So a step adds one frame to a ring, and a table says which frames
make up its two stacks. Stacks that break the pattern, as an episode's first does, are kept aside.
Whatever is added therefore comes back unchanged.
"""

import logging
import math
import mmap
import os
import sys
import tempfile
from collections import deque
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import DTypeLike

logger = logging.getLogger(__name__)

NOW, NEXT = 0, 1
# Linux would refuse to map more than its memory, although a short run touches little of it.
_NO_RESERVE = getattr(mmap, "MAP_NORESERVE", 0x4000 if sys.platform == "linux" else 0)


class FrameStore:
    """Holds `capacity` rows of `n_envs` observations, each `depth` frames along its first axis."""

    def __init__(
        self,
        capacity: int,
        n_envs: int,
        shape: tuple[int, ...],
        dtype: DTypeLike | None,
        depth: int,
    ) -> None:
        self._capacity, self._n_envs, self._shape, self._depth = capacity, n_envs, shape, depth
        self._dtype = np.dtype(dtype)
        self._frame_size = math.prod(shape) // depth
        # A frame is still needed `depth` rows after its own.
        self._ring_rows = capacity + depth
        self._file: IO[bytes] | None = None
        self._ring = self._map_ring()
        # [row, env, NOW or NEXT, frame]: a place in the ring or, if negative, a key of `_aside`.
        self._sources = np.zeros((capacity, n_envs, 2, depth), np.int64)
        self._has_warned = False
        self.restart()

    def continue_at(self, row: int) -> None:
        """Make the next `add` write row number `row`. Unless it would anyway, all is forgotten."""
        if row != self._row:
            self.restart(row)

    def restart(self, row: int = 0) -> None:
        self._row = row
        self._latest: np.ndarray | None = None
        self._aside: dict[int, np.ndarray] = {}
        self._expiries: deque[tuple[int, int]] = deque()  # (the row that frees it, key)
        self._next_key = -1

    @property
    def bytes_per_row(self) -> int:
        return self._n_envs * self._frame_size * self._dtype.itemsize

    @property
    def reserved_bytes(self) -> int:
        """What the scratch file takes of its disk."""
        if self._file is None:
            return 0
        status = os.fstat(self._file.fileno())
        if sys.platform == "win32":
            return status.st_size
        return 512 * status.st_blocks

    def use_scratch_file(self, folder: Path) -> None:
        """Keep the frames in a file without a name, which vanishes however the process ends."""
        before, self._file = self._ring, tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._ring = self._map_ring()
        used = min(self._row, self._ring_rows) * self._n_envs
        self._ring[:used] = before[:used]

    def reserve(self, rows: int) -> None:
        """Claim the disk for `rows`, since writing to a mapped file on a full disk is a crash."""
        if self._file is not None and rows and hasattr(os, "posix_fallocate"):
            size = min(rows + self._depth, self._ring_rows) * self.bytes_per_row
            os.posix_fallocate(self._file.fileno(), 0, size)

    def _map_ring(self) -> np.ndarray:
        size = self._ring_rows * self.bytes_per_row
        if self._file is None:
            if sys.platform == "win32":  # It counts all of it against the paging file at once.
                return np.zeros((self._ring_rows * self._n_envs, self._frame_size), self._dtype)
            memory = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | _NO_RESERVE)
        else:
            self._file.truncate(size)
            memory = mmap.mmap(self._file.fileno(), size)
        return np.frombuffer(memory, self._dtype).reshape(-1, self._frame_size)

    def add(self, observations: np.ndarray, next_observations: np.ndarray) -> None:
        """One row: both are [n_envs, *shape]."""
        now, later = (
            np.array(stacks, self._dtype).reshape(self._n_envs, self._depth, -1)
            for stacks in (observations, next_observations)
        )
        while self._expiries and self._expiries[0][0] <= self._row:
            del self._aside[self._expiries.popleft()[1]]
        before = self._sources[(self._row - 1) % self._capacity, :, NEXT].copy()
        for env, sources in enumerate(self._sources[self._row % self._capacity]):
            goes_on = self._latest is not None and np.array_equal(now[env], self._latest[env])
            sources[NOW] = before[env] if goes_on else self._set_aside(now[env])
            if np.array_equal(later[env, :-1], now[env, 1:]):
                place = self._row % self._ring_rows * self._n_envs + env
                self._ring[place] = later[env, -1]
                sources[NEXT] = (*sources[NOW, 1:], place)
            else:
                self._warn_once()
                sources[NEXT] = self._set_aside(later[env])
        self._latest = later
        self._row += 1

    def _set_aside(self, stack: np.ndarray) -> list[int]:
        """The keys of its frames. Equal neighbours, such as an episode's padding, share one."""
        keys: list[int] = []
        for frame in stack:
            if not (keys and np.array_equal(frame, self._aside[keys[-1]])):
                self._next_key -= 1
                self._aside[self._next_key] = frame.copy()
                self._expiries.append((self._row + self._ring_rows, self._next_key))
            keys.append(self._next_key)
        return keys

    def _warn_once(self) -> None:
        if not self._has_warned:
            self._has_warned = True
            logger.warning(
                "An observation is not the one before it, moved on by one of %d frames. The replay "
                "buffer stores such stacks whole, and in memory. Stack frames in the last wrapper.",
                self._depth,
            )

    def take(self, places: np.ndarray, which: int) -> np.ndarray:
        """The `NOW` or `NEXT` observations [B, *shape] at `places`: row * n_envs + env."""
        sources = self._sources.reshape(-1, 2, self._depth)[places, which]
        return self._frames(sources.ravel()).reshape(-1, *self._shape)

    def unpacked(self, rows: int, which: int) -> np.ndarray:
        """[capacity, n_envs, *shape], with the first `rows` filled in."""
        whole = np.zeros((self._capacity * self._n_envs, *self._shape), self._dtype)
        whole[: rows * self._n_envs] = self.take(np.arange(rows * self._n_envs), which)
        whole.flags.writeable = False
        return whole.reshape(self._capacity, self._n_envs, *self._shape)

    def _frames(self, sources: np.ndarray) -> np.ndarray:
        frames = self._ring.take(sources, axis=0, mode="clip")
        for index in np.flatnonzero(sources < 0).tolist():
            frames[index] = self._aside[sources[index]]
        return frames

    def pack(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The distinct frames of `rows`, and [row, env, NOW or NEXT, frame] indices into them."""
        sources = self._sources[rows]
        distinct, indices = np.unique(sources, return_inverse=True)
        return self._frames(distinct), indices.reshape(sources.shape)

    def __getstate__(self) -> dict[str, object]:
        """For SB3's `save_replay_buffer`: only the part of the ring that is in use."""
        used = min(self._row, self._ring_rows) * self._n_envs
        return {**vars(self), "_file": None, "_ring": self._ring[:used]}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._ring = self._map_ring()
        self._ring[: len(state["_ring"])] = state["_ring"]
