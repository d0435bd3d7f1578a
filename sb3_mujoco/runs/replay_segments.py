"""A replay buffer on disk, as segments that are written once and never changed.

Rows are numbered from the start of the run. A *stretch* of them is (start, stop, place): those
from `start` up to `stop` lie in the buffer from `place` on.
"""

import functools
import io
import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Protocol, TypedDict, runtime_checkable

import numpy as np
from stable_baselines3.common.buffers import ReplayBuffer

from sb3_mujoco.runs.files import checksum, read_checked, write_file
from sb3_mujoco.runs.state_file import is_plain, state_from_bytes, state_to_bytes

logger = logging.getLogger(__name__)

_ROW_FIELDS = ("observations", "next_observations", "actions", "rewards", "dones", "timeouts")
_MAX_SEGMENT_BYTES = 64_000_000  # bounds the memory that saving and loading take


class Segment(TypedDict):
    file: str
    start: int
    stop: int
    sha256: str


class SavedReplay(TypedDict):
    """What `load_replay` needs beside the segments' files."""

    segments: list[Segment]
    #: How many the run has stored since its start.
    rows: int
    #: What the buffer holds, oldest first. No segment spans two.
    stretches: list[tuple[int, int, int]]
    row_at_pos: dict[str, np.ndarray]
    other_arrays: dict[str, np.ndarray]


@runtime_checkable
class _Packer(Protocol):
    """A buffer that has no arrays of observations, and stores them in a form of its own."""

    @property
    def frame_bytes_per_row(self) -> int: ...

    def pack_observations(self, rows: np.ndarray) -> dict[str, np.ndarray]: ...

    def unpack_observations(
        self, arrays: Mapping[str, np.ndarray], row: int, skip: int
    ) -> None: ...


def save_replay(
    buffer: ReplayBuffer,
    stretches: Sequence[tuple[int, int, int]],
    folder: Path,
    segments: list[Segment],
) -> SavedReplay:
    """Write the rows of `stretches` that `segments` lack."""
    segments = [segment for segment in segments if _stretch_of(segment, stretches)]
    if not all((folder / segment["file"]).exists() for segment in segments):
        segments = []  # They were deleted while the run was live.
    arrays = dict(_row_arrays(buffer))
    packer = buffer if isinstance(buffer, _Packer) else None
    row_bytes = sum(array[0].nbytes for array in arrays.values())
    step = max(1, _MAX_SEGMENT_BYTES // (row_bytes + (packer.frame_bytes_per_row if packer else 0)))
    for start, stop, place in _pieces(stretches, segments[-1]["stop"] if segments else 0, step):
        places = np.arange(place, place + stop - start) % buffer.buffer_size
        rows = {name: array[places] for name, array in arrays.items()}
        if packer:
            rows.update(packer.pack_observations(places))
        if _keeps_infos(buffer):
            infos = [list(map(_plain_entries, row)) for row in vars(buffer)["infos"][places]]
            rows["infos"] = np.frombuffer(state_to_bytes(infos), np.uint8)
        content = io.BytesIO()
        np.savez(content, allow_pickle=False, **rows)
        sha256 = checksum(content.getvalue())
        name = f"{start}-{stop}-{sha256[:8]}.npz"  # An emptied buffer numbers its rows anew.
        write_file(folder / name, content.getvalue())
        segments.append(Segment(file=name, start=start, stop=stop, sha256=sha256))
    return {
        "segments": segments,
        "rows": stretches[-1][1],
        "stretches": [(start, stop, place) for start, stop, place in stretches],
        # With `optimize_memory_usage`, the newest transition's next observation is in this row.
        "row_at_pos": {name: array[buffer.pos] for name, array in arrays.items()},
        "other_arrays": {
            name: value
            for name, value in vars(buffer).items()
            if isinstance(value, np.ndarray) and name not in _ROW_FIELDS and value.dtype != object
        },
    }


def _pieces(
    stretches: Sequence[tuple[int, int, int]], first_row: int, longest: int
) -> Iterator[tuple[int, int, int]]:
    for start, stop, place in stretches:
        for row in range(max(start, first_row), stop, longest):
            yield row, min(row + longest, stop), place + row - start


def _stretch_of(
    segment: Segment, stretches: Sequence[tuple[int, int, int]]
) -> tuple[int, int, int] | None:
    """None if all its rows have been overwritten."""
    return next((x for x in stretches if x[0] < segment["stop"] <= x[1]), None)


def load_replay(buffer: ReplayBuffer, folder: Path, saved: SavedReplay) -> None:
    capacity, stretches = buffer.buffer_size, saved["stretches"]
    arrays = dict(_row_arrays(buffer))
    lacks_infos = False
    for segment in saved["segments"]:
        first, _, place = _stretch_of(segment, stretches) or stretches[0]
        start = max(segment["start"], first)
        places = (np.arange(start, segment["stop"]) - first + place) % capacity
        with np.load(io.BytesIO(read_segment(folder, segment)), allow_pickle=False) as rows:
            for name, array in arrays.items():
                array[places] = rows[name][start - segment["start"] :]
            if isinstance(buffer, _Packer):
                buffer.unpack_observations(rows, start, skip=start - segment["start"])
            if _keeps_infos(buffer) and "infos" in rows:
                infos = state_from_bytes(rows["infos"].tobytes())
                vars(buffer)["infos"][places] = infos[start - segment["start"] :]
            else:
                lacks_infos |= _keeps_infos(buffer)
    if lacks_infos:
        logger.warning(
            "The replay buffer was saved without the infos for HER, so this resume is not exact."
        )
    start, total, place = stretches[-1]
    buffer.pos, buffer.full = (place + total - start) % capacity, total >= capacity
    for name, array in arrays.items():
        array[buffer.pos] = saved["row_at_pos"][name]
    for name, value in saved["other_arrays"].items():
        getattr(buffer, name)[...] = value


def read_segment(folder: Path, segment: Segment) -> bytes:
    return read_checked(folder / Path(segment["file"]).name, segment["sha256"])


def _keeps_infos(buffer: ReplayBuffer) -> bool:
    return bool(getattr(buffer, "copy_info_dict", False))


def _plain_entries(info: Mapping[str, object]) -> dict[str, object]:
    for key in info.keys() - (plain := {k: v for k, v in info.items() if is_plain(v)}).keys():
        _warn_of_entry(key)
    return plain


@functools.cache
def _warn_of_entry(key: str) -> None:
    logger.warning("info[%r] is not plain data, so HER will not have it after a resume.", key)


def _row_arrays(buffer: ReplayBuffer) -> Iterator[tuple[str, np.ndarray]]:
    for field in _ROW_FIELDS:
        stored = vars(buffer).get(field)
        if isinstance(stored, dict):
            yield from ((f"{field}.{key}", array) for key, array in stored.items())
        elif stored is not None:
            yield field, stored
