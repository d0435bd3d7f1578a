"""Noticing what has been written to an MjModel, at the cost of comparing its bytes."""

import ctypes
import operator
from collections.abc import Iterator

import mujoco
import numpy as np
from mujoco.batch import MODEL_FIELDS

from sb3_mujoco.envs.snapshots.simulation import field_of

#: A Batch cannot expand these, so a simulation that has its own needs a whole model.
TERRAIN = ("hfield_data", "hfield_size")
#: The options that are single numbers, of which there is no view.
_NUMBERS = sorted(
    name
    for name in MODEL_FIELDS
    if name.startswith("opt.") and not np.ndim(getattr(mujoco.MjOption(), name[4:]))
)
_numbers_of = operator.attrgetter(*(name[4:] for name in _NUMBERS))
_ARRAYS = [*sorted(MODEL_FIELDS.difference(_NUMBERS)), *TERRAIN]
#: Arrays lie in one buffer. Those with fewer bytes between them are compared in one go.
_GAP = 1024


class WatchedModel:
    def __init__(self, model: mujoco.MjModel) -> None:
        self.model, self._options = model, model.opt
        named = ((name, field_of(model, name)) for name in _ARRAYS)
        self._arrays = sorted((x for x in named if x[1].size), key=lambda x: x[1].ctypes.data)
        self._starts = np.array([array.ctypes.data for _, array in self._arrays])
        stops = self._starts + [array.nbytes for _, array in self._arrays]
        (gaps,) = np.nonzero(self._starts[1:] - stops[:-1] > _GAP)
        self._spans = [
            np.ctypeslib.as_array((ctypes.c_uint8 * (stop - start)).from_address(start))
            for start, stop in zip(
                self._starts[[0, *gaps + 1]].tolist(), stops[[*gaps, -1]].tolist(), strict=True
            )
        ]
        self.mark()

    def mark(self) -> None:
        """Changes count from now."""
        self.marked = [span.tobytes() for span in self._spans], _numbers_of(self._options)

    def go_back(self, marked: tuple[list[bytes], tuple[float, ...]]) -> None:
        contents, numbers = self.marked = marked
        for span, content in zip(self._spans, contents, strict=True):
            span[:] = np.frombuffer(content, np.uint8)
        for name, _, before in self._changed_numbers(numbers):
            setattr(self._options, name[4:], before)

    def changes(self) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        """Each field that has changed: its name, its values, and which of them are new."""
        contents, numbers = self.marked
        for span, content in zip(self._spans, contents, strict=True):
            if span.tobytes() != content:
                yield from self._changes_in(span, content)
        for name, now, _ in self._changed_numbers(numbers):
            yield name, np.asarray(now), np.asarray(True)

    def _changed_numbers(self, before: tuple[float, ...]) -> list[tuple[str, float, float]]:
        if (now := _numbers_of(self._options)) == before:
            return []
        return [x for x in zip(_NUMBERS, now, before, strict=True) if x[1] != x[2]]

    def _changes_in(
        self, span: np.ndarray, content: bytes
    ) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        first = span.ctypes.data
        addresses = first + np.flatnonzero(span != np.frombuffer(content, np.uint8))
        for place in set((self._starts.searchsorted(addresses, "right") - 1).tolist()):
            name, array = self._arrays[place]
            before = np.frombuffer(content, array.dtype, array.size, self._starts[place] - first)
            if (is_new := array != before.reshape(array.shape)).any():
                yield name, array, is_new
