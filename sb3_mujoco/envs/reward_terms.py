"""What is summed over an episode: each `info["reward_<name>"]`, and the frames with a success."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from sb3_mujoco.envs.step_types import SUCCESS, TERM_PREFIX

_NUMBERS = (float, int, np.floating, np.integer)
#: The flags that benchmarks set in each frame's `info`, and in how many frames of an episode they
#: must be true. Meta-World asks for one, and MyoSuite for more than five.
_FRAMES_FOR_A_SUCCESS = {"success": 1, "solved": 6}
_COUNT_PREFIX = "frames_with_"


def _is_term(key: object, value: object) -> bool:
    return isinstance(value, _NUMBERS) and isinstance(key, str) and key.startswith(TERM_PREFIX)


def _counts(info: Mapping[str, Any], flags: Iterable[str]) -> dict[str, float]:
    """A timestep of several frames has counted them itself."""
    return {
        _COUNT_PREFIX + flag: info.get(_COUNT_PREFIX + flag, float(bool(info[flag])))
        for flag in flags
    }


def _flags_in(info: Mapping[str, Any]) -> list[str]:
    values = ((flag, np.asarray(info[flag])) for flag in _FRAMES_FOR_A_SUCCESS if flag in info)
    return [flag for flag, value in values if value.size == 1 and value.dtype.kind in "biuf"]


def add_terms(sums: Mapping[str, Any], info: Mapping[str, Any]) -> dict[str, Any]:
    terms = {key: value for key, value in info.items() if _is_term(key, value)}
    terms |= _counts(info, _flags_in(info))
    return {**sums, **{key: sums[key] + x if key in sums else x for key, x in terms.items()}}


def has_success(info: Mapping[str, Any]) -> bool:
    return info.get(SUCCESS) is not None


class EpisodeTerms:
    """The sum of each term over the present episode of each env."""

    def __init__(self, n_envs: int) -> None:
        self.sums: list[dict[str, float]] = [{} for _ in range(n_envs)]
        self._keys: tuple[str, ...] = ()
        self._terms: list[str] = []
        self._flags: list[str] = []

    def add(self, infos: Sequence[Mapping[str, Any]]) -> None:
        for sums, info in zip(self.sums, infos, strict=True):
            if (keys := tuple(info)) != self._keys:  # Nearly every step has the same ones.
                self._keys, self._terms = keys, [key for key in keys if _is_term(key, info[key])]
                self._flags = _flags_in(info)
            for key in self._terms:
                sums[key] = sums.get(key, 0.0) + float(info[key])
            for key, count in _counts(info, self._flags).items() if self._flags else ():
                sums[key] = sums.get(key, 0.0) + count

    def end(self, index: int, info: dict[str, Any]) -> dict[str, float]:
        """The terms of the episode that has ended in env `index`. Its last `info` gets the verdict
        of a benchmark's flag, unless the env has given one itself.
        """
        sums, self.sums[index] = self.sums[index], {}
        for flag, needed in _FRAMES_FOR_A_SUCCESS.items():
            if (count := sums.pop(_COUNT_PREFIX + flag, None)) is not None and not has_success(
                info
            ):
                info[SUCCESS] = count >= needed
        return {key: round(total, 6) for key, total in sums.items()}
