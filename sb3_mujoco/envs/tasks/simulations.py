"""A `mujoco.batch.Batch` whose fields are cheap to look up in every frame."""

from collections.abc import Callable
from typing import Any

import mujoco
import numpy as np
from mujoco.batch import Batch


class Named:
    """One body, geom, joint, sensor or site, with the attributes of `Batch.body` and its like."""

    def __init__(self, view: object) -> None:
        vars(self)["_view"] = view

    def __getattr__(self, name: str) -> np.ndarray:
        array = vars(self)[name] = getattr(self._view, name)
        return array

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self._view, name, value)


class _NamedByKey(dict[int | str, Named]):
    def __init__(self, find: Callable[[int | str], object]) -> None:
        self._find = find

    def __missing__(self, key: int | str) -> Named:
        named = self[key] = Named(self._find(key))
        return named


class Simulations(Batch):
    """Batch slices `qpos` or `body("torso").xpos` anew at each use, which takes as long as a step
    of a small model. The slices are live views, so this class keeps them.
    """

    body: Callable[[int | str], Named]
    geom: Callable[[int | str], Named]
    joint: Callable[[int | str], Named]
    sensor: Callable[[int | str], Named]
    site: Callable[[int | str], Named]

    def __init__(self, model: mujoco.MjModel, count: int, n_threads: int) -> None:
        # Only a persistent batch continues a step from the stages that the last one computed.
        super().__init__(model, count, n_threads, persistent=True)
        self._forget_named()

    def __getattr__(self, name: str) -> Any:
        array = self.__dict__[name] = super().__getattr__(name)
        return array

    def expand(self, name: str) -> np.ndarray:
        self._forget_named()  # They may hold views of the value that all simulations shared.
        return super().expand(name)

    def _forget_named(self) -> None:
        for kind in ("body", "geom", "joint", "sensor", "site"):
            self.__dict__[kind] = _NamedByKey(getattr(super(), kind)).__getitem__
