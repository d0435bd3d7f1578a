"""A `mujoco.batch.Batch` whose fields are cheap to look up in every frame."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import mujoco
import numpy as np
from mujoco.batch import Batch

from sb3_mujoco.envs.object_names import find_object

_KINDS = ("actuator", "body", "geom", "joint", "sensor", "site", "tendon")


class Named:
    """One body, geom, joint or the like, with the attributes of `Batch.body` and its siblings."""

    def __init__(self, view: object) -> None:
        vars(self)["_view"] = view

    def __getattr__(self, name: str) -> np.ndarray:
        array = vars(self)[name] = getattr(self._view, name)
        return array

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self._view, name, value)
        vars(self).pop(name, None)  # It may have been the value that all simulations shared.


class _NamedByKey(dict[int | str, Named]):
    def __init__(self, sim: Batch, kind: str) -> None:
        self._sim, self._kind = sim, kind

    def __missing__(self, key: int | str) -> Named:
        index = find_object(self._sim.model, self._kind, key) if isinstance(key, str) else key
        named = self[key] = Named(getattr(Batch, self._kind)(self._sim, index))
        return named


class Simulations(Batch):
    """Batch slices `qpos` or `body("torso").xpos` anew at each use, which takes as long as a step
    of a small model. The slices are live views, so this class keeps them.
    """

    actuator: Callable[[int | str], Named]
    body: Callable[[int | str], Named]
    geom: Callable[[int | str], Named]
    joint: Callable[[int | str], Named]
    sensor: Callable[[int | str], Named]
    site: Callable[[int | str], Named]
    tendon: Callable[[int | str], Named]

    def __init__(self, model: mujoco.MjModel, count: int, n_threads: int) -> None:
        # Only a persistent batch continues a step from the stages that the last one computed.
        super().__init__(model, count, n_threads, persistent=True)
        #: The random stream of each simulation, which a user's task also gets in `reset`.
        self.rngs = [np.random.default_rng(0) for _ in range(count)]
        self._named = {kind: _NamedByKey(self, kind) for kind in _KINDS}
        for kind, named in self._named.items():
            setattr(self, kind, named.__getitem__)

    def __getattr__(self, name: str) -> Any:
        array = self.__dict__[name] = super().__getattr__(name)
        return array

    def expand(self, name: str) -> np.ndarray:
        if name not in self._expanded:
            self._forget_slices()
        return super().expand(name)

    def set_const(self, ids: Any = None) -> None:
        self._forget_slices()
        super().set_const(ids)

    def _forget_slices(self) -> None:
        """They may be of a model field that all simulations shared until now."""
        for named in (each for by_key in self._named.values() for each in by_key.values()):
            view = named._view
            vars(named).clear()
            vars(named)["_view"] = view

    def put_outputs(self, index: int, fields: Mapping[str, np.ndarray]) -> None:
        """Set what a step left behind, such as touch sensors, which the state does not tell."""
        for name, values in fields.items():
            if values.size and not (rows := getattr(self, name)).flags.writeable:
                rows.flags.writeable = True
                rows[index] = values
                rows.flags.writeable = False

    def put_sleep_states(self, index: int, tree_asleep: np.ndarray) -> None:
        """A batch lets nobody write them. So each tree is kept quiet for as many steps as it was.

        MuJoCo counts those steps up to -1, and a number from 0 on marks a tree that sleeps.
        """
        state, trees = self.state[index].copy(), self.model.dof_treeid
        most = mujoco.mjMINAWAKE
        quiet_steps = np.where(tree_asleep >= 0, most, tree_asleep + most + 1)
        self.reset([index])
        for steps_left in range(most + 1, 0, -1):
            self.state[index] = state
            self.qvel[index], self.xfrc_applied[index] = 0, 0
            self.qfrc_applied[index] = quiet_steps[trees] < steps_left  # A force keeps it awake.
            self.step([index])
        self.state[index], self.warning[index] = state, 0

    @cached_property
    def scratch(self) -> mujoco.MjData:
        """For calculations on one simulation that must leave it alone."""
        return mujoco.MjData(self.model)
