"""Which rows a full replay buffer overwrites, and so which it keeps.

SB3's overwrites its oldest. An agent that has solved its task then forgets every failure, until it
fails again. With a `kept_share`, the buffer's rows are cut into blocks, and that share of the
blocks is spread over the whole run: evenly over the logarithm of time, so that the early failures
stay however long the run is. All that this does to the buffer is to move its `pos`, so any sampler
works as before.

Rows are *numbered* from the start of the run, and each is stored at a *place* in the buffer.
"""

import functools
from typing import NamedTuple

import numpy as np
from stable_baselines3 import HerReplayBuffer
from stable_baselines3.common.buffers import ReplayBuffer

from sb3_mujoco.algorithms.replay.frame_buffer import FrameReplayBuffer

_FEWEST_BLOCKS, _MOST_BLOCKS, _ROWS_FOR_A_BLOCK = 5, 250, 32
#: An attribute of the buffer, so that it is saved with it. It has the number of each block's first
#: row, and then that of the rows which are being overwritten.
_STARTS = "block_starts"


class Stretch(NamedTuple):
    """The rows from `start` up to `stop`, stored from `place` on and around the buffer's end."""

    start: int
    stop: int
    place: int


def why_not_kept(buffer: ReplayBuffer) -> str | None:
    """What needs, or may need, each row to be stored right after the one before it."""
    is_users = not type(buffer).__module__.startswith(("stable_baselines3.", "sb3_mujoco."))
    if is_users or isinstance(buffer, HerReplayBuffer | FrameReplayBuffer):
        return type(buffer).__name__
    if buffer.optimize_memory_usage:
        return "optimize_memory_usage"
    return None if buffer.handle_timeout_termination else "handle_timeout_termination=False"


def block_starts(buffer: ReplayBuffer) -> np.ndarray:
    """The first call makes `buffer` one of blocks."""
    if _STARTS not in vars(buffer):
        vars(buffer)[_STARTS] = np.append(_edges(buffer.buffer_size)[:-1], 0)
    return vars(buffer)[_STARTS]


def choose_next_place(buffer: ReplayBuffer, kept_share: float) -> None:
    """Call this after each `add`. At the end of a block, it moves on to the least needed one."""
    if not buffer.full or buffer.pos not in _set_of_edges(buffer.buffer_size):
        return
    edges, starts = _edges(buffer.buffer_size), block_starts(buffer)
    ends = starts[:-1] + np.diff(edges)
    by_age = ends.argsort()
    block, n_kept = by_age[0], min(max(1, round(kept_share * len(ends))), len(ends) - 2)
    if n_kept > 0:  # Of those and the next oldest, the one that leaves the smallest gap goes.
        times = ends[by_age[: n_kept + 2]]
        block = by_age[1 + (times[2:] / times[:-2]).argmin()]
    starts[-1], starts[block] = starts[block], ends.max()
    buffer.pos = int(edges[block])
    separate_blocks(buffer)


def separate_blocks(buffer: ReplayBuffer) -> None:
    """No n-step return may run on into a block of another time."""
    if buffer.full and _STARTS in vars(buffer):
        end_episodes(buffer, _edges(buffer.buffer_size)[1:] - 1)


def end_episodes(buffer: ReplayBuffer, places: np.ndarray | list[int]) -> None:
    """As a time limit would. One that has terminated there stays so."""
    buffer.timeouts[places] = np.maximum(buffer.timeouts[places], 1 - buffer.dones[places])
    buffer.dones[places] = 1


def stored_stretches(buffer: ReplayBuffer, rows_at_most: int) -> list[Stretch]:
    """What `buffer` holds, oldest first. The last one ends at its `pos`, and may be empty.

    `rows_at_most` counts the env steps, the last of which may not have been stored.
    """
    capacity, pos = buffer.buffer_size, buffer.pos
    if _STARTS not in vars(buffer):
        total = rows_at_most - (rows_at_most - pos) % capacity
        oldest = max(0, total - capacity)
        return [Stretch(oldest, total, oldest % capacity)]
    *starts, overwritten = block_starts(buffer).tolist()
    edges, stretches = _edges(capacity).tolist(), []
    for start, low, high in zip(starts, edges, edges[1:], strict=False):
        if low <= pos < high:
            stretches.append(Stretch(start, start + pos - low, low))
            if buffer.full:
                stretches.append(Stretch(overwritten + pos - low, overwritten + high - low, pos))
        elif buffer.full or high <= pos:
            stretches.append(Stretch(start, start + high - low, low))
    return sorted(stretches)


def newest_first(buffer: ReplayBuffer) -> tuple[np.ndarray, np.ndarray]:
    """The stretches of stored rows: the place after each, and its length."""
    capacity, pos = buffer.buffer_size, buffer.pos
    if not (buffer.full and _STARTS in vars(buffer)):
        return np.array([pos, capacity]), np.array([pos, buffer.size() - pos])
    edges = _edges(capacity)
    block = edges.searchsorted(pos, "right") - 1
    # The block that is being overwritten counts as two.
    lows, stops = np.append(edges[:-1], pos), np.append(edges[1:], edges[block + 1])
    stops[block] = pos
    order = block_starts(buffer).argsort()[::-1]
    return stops[order], (stops - lows)[order]


def were_added_in_a_row(buffer: ReplayBuffer, place: int, count: int) -> bool:
    """Whether the newest `count` rows lie one after another from `place` on."""
    if (place + count) % buffer.buffer_size != buffer.pos:
        return False
    may_have_jumped = buffer.full and _STARTS in vars(buffer)
    edges = _edges(buffer.buffer_size)
    return not (may_have_jumped and ((place < edges) & (edges <= place + count)).any())


def places_of(rows: list[int], stretches: list[Stretch], capacity: int) -> dict[int, int]:
    """Of those of `rows` that are still stored."""
    return {
        row: (place + row - start) % capacity
        for row in rows
        for start, stop, place in stretches
        if start <= row < stop
    }


@functools.cache
def _edges(capacity: int) -> np.ndarray:
    """The place where each block begins, and then the buffer's end."""
    count = min(max(capacity // _ROWS_FOR_A_BLOCK, _FEWEST_BLOCKS), _MOST_BLOCKS, capacity)
    return np.arange(count + 1) * capacity // count


@functools.cache
def _set_of_edges(capacity: int) -> frozenset[int]:
    return frozenset(_edges(capacity).tolist())
