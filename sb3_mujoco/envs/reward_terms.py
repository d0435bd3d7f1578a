"""The named terms of a reward, which envs give as `info["reward_<name>"]`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sb3_mujoco.envs.step_types import SUCCESS, TERM_PREFIX

_NUMBERS = (float, int, np.floating, np.integer)


def _is_term(key: object, value: object) -> bool:
    return isinstance(value, _NUMBERS) and isinstance(key, str) and key.startswith(TERM_PREFIX)


def add_terms(sums: Mapping[str, Any], info: Mapping[str, Any]) -> dict[str, Any]:
    terms = {key: value for key, value in info.items() if _is_term(key, value)}
    return {**sums, **{key: sums[key] + x if key in sums else x for key, x in terms.items()}}


def has_success(info: Mapping[str, Any]) -> bool:
    return info.get(SUCCESS) is not None


class EpisodeTerms:
    """The sum of each term over the present episode of each env."""

    def __init__(self, n_envs: int) -> None:
        self.sums: list[dict[str, float]] = [{} for _ in range(n_envs)]
        self._keys: tuple[str, ...] = ()
        self._terms: list[str] = []

    def add(self, infos: Sequence[Mapping[str, Any]]) -> None:
        for sums, info in zip(self.sums, infos, strict=True):
            if (keys := tuple(info)) != self._keys:  # Nearly every step has the same ones.
                self._keys, self._terms = keys, [key for key in keys if _is_term(key, info[key])]
            for key in self._terms:
                sums[key] = sums.get(key, 0.0) + float(info[key])

    def end(self, index: int) -> dict[str, float]:
        """The sums of the episode that has ended in env `index`."""
        sums, self.sums[index] = self.sums[index], {}
        return {key: round(total, 6) for key, total in sums.items()}
