"""`sim`: the physics of a task. What is written to it counts, and what is read is up to date."""

import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import mujoco
import numpy as np
from mujoco.batch import MODEL_FIELDS, Batch

from sb3_mujoco.envs.batch.models import Models
from sb3_mujoco.envs.batch.task_model import TaskModel
from sb3_mujoco.envs.batch.watched_model import TERRAIN, WatchedModel
from sb3_mujoco.envs.object_names import find_object

_KINDS = ("actuator", "body", "geom", "joint", "sensor", "site", "tendon")
_NONE, _ACC = (int(getattr(mujoco.mjtStage, f"mjSTAGE_{x}")) for x in ("NONE", "ACC"))
#: MuJoCo computes these only for a sensor that needs them, with these functions.
_ON_REQUEST = {
    **dict.fromkeys(("cacc", "cfrc_ext", "cfrc_int"), mujoco.mj_rnePostConstraint),
    **dict.fromkeys(("subtree_angmom", "subtree_linvel"), mujoco.mj_subtreeVel),
    "qfrc_inverse": mujoco.mj_inverse,
}


class Named:
    """One body, geom, joint or the like, with the attributes of `Batch.body` and its siblings."""

    is_saved_elsewhere = True

    def __init__(self, sim: "Simulations", kind: str, index: int) -> None:
        with sim.unguarded():
            vars(self).update(_sim=sim, _view=getattr(Batch, kind)(sim, index))

    def __getattr__(self, name: str) -> Any:
        with self._sim.unguarded():
            array = vars(self)[name] = getattr(self._view, name)
        return array

    def __setattr__(self, name: str, value: object) -> None:
        with self._sim.unguarded():
            setattr(self._view, name, value)


class _NamedByKey(dict[int | str, Named]):
    def __init__(self, sim: "Simulations", kind: str) -> None:
        self._sim, self._kind = sim, kind

    def __missing__(self, key: int | str) -> Named:
        index = find_object(self._sim.model, self._kind, key) if isinstance(key, str) else key
        named = self[key] = Named(self._sim, self._kind, index)
        return named


class Simulations(Batch):
    """Batch slices `qpos` or `body("torso").xpos` anew at each use, which takes as long as a step
    of a small model. The slices are live views, so this class keeps them.

    :param follows_writes: look for writes to the model before each call of the physics.
    :param computes_on_request: fill in fields such as `cfrc_ext`, once they have been read.
    """

    is_saved_elsewhere = True
    actuator: Callable[[int | str], Named]
    body: Callable[[int | str], Named]
    geom: Callable[[int | str], Named]
    joint: Callable[[int | str], Named]
    sensor: Callable[[int | str], Named]
    site: Callable[[int | str], Named]
    tendon: Callable[[int | str], Named]

    def __init__(
        self,
        model: mujoco.MjModel,
        count: int,
        n_threads: int,
        *,
        own_terrains: bool = False,
        follows_writes: bool = True,
        computes_on_request: bool = True,
    ) -> None:
        # Only a persistent batch continues a step from the stages that the last one computed.
        super().__init__(model, count, n_threads, persistent=True)
        #: The random stream of each simulation.
        self.rngs = [np.random.default_rng(0) for _ in range(count)]
        self.per_simulation = Models(self, own_terrains=own_terrains)
        self.model = TaskModel.copy_of(model) if follows_writes else model
        #: It has `model`, if writes are followed.
        self.watched = WatchedModel(self.model) if follows_writes else None
        #: The fields that have been written for all simulations at once.
        self.written: set[str] = set()
        self._alone: int | None = None
        self._computes_on_request, self._stage = computes_on_request, _ACC
        self._requested: dict[str, np.ndarray] = {}
        for kind in _KINDS:
            setattr(self, kind, _NamedByKey(self, kind).__getitem__)
        if follows_writes:
            self._protect_assets(own_terrains=own_terrains)

    def _protect_assets(self, *, own_terrains: bool) -> None:
        for name in set(dir(self.model)).difference(MODEL_FIELDS, TERRAIN if own_terrains else ()):
            if isinstance(array := getattr(self.model, name), np.ndarray):
                array.flags.writeable = False
        # The garbage collector cannot see that views hold the model, so there must be no cycle.
        differing = weakref.WeakMethod(self.per_simulation.differing)
        self.model.rows_of = lambda name: (rows_of := differing()) and rows_of(name)

    def __getattr__(self, name: str) -> Any:
        array = self.__dict__[name] = super().__getattr__(name)
        return array

    def uniform(self, indices: Any, low: Any, high: Any, size: Any = None) -> np.ndarray:
        """A row of random numbers for each of these simulations, from its own stream."""
        return np.array([self.rngs[index].uniform(low, high, size) for index in indices])

    def bind(self, name: str) -> np.ndarray:
        rows = super().bind(name)
        if name in _ON_REQUEST and self._computes_on_request and name not in self._requested:
            self._requested[name] = rows.view()
            self._requested[name].flags.writeable = True
            self._compute_requested(None, self._stage)
        return rows

    def expand(self, name: str) -> np.ndarray:
        return self.per_simulation.lend(name)

    def expanded(self, name: str) -> np.ndarray:
        """Named objects read their model's fields here. So what a task keeps of them stays true."""
        return self.expand(name)

    def step(self, ids: Any = None, nstep: int = 1, stage: int = _NONE) -> None:
        super().step(ids := self.prepare(ids), nstep, stage)
        self._compute_requested(ids, stage)

    def forward(self, ids: Any = None, stage: int = _ACC) -> None:
        super().forward(ids := self.prepare(ids), stage)
        self._compute_requested(ids, stage)

    def reset(self, ids: Any = None, keyframe: Any = -1, stage: int = _ACC) -> None:
        super().reset(ids := self.prepare(ids), keyframe, stage)
        self._compute_requested(ids, stage)

    def set_const(self, ids: Any = None) -> None:
        chosen = np.arange(self.nsim)[... if (ids := self.prepare(ids)) is None else ids]
        self.per_simulation.set_const(chosen.tolist())

    def ray(self, *args: Any, **kwargs: Any) -> Any:
        self.prepare(None)
        return super().ray(*args, **kwargs)

    def jac(self, *args: Any, **kwargs: Any) -> Any:
        self.prepare(None)
        return super().jac(*args, **kwargs)

    @contextmanager
    def alone(self, index: int) -> Iterator[None]:
        """In this block, `model` is that of one simulation, and calls without ids mean that one."""
        self.prepare([index])
        self._alone, watched = index, self.watched or self._watched_for_reading
        shared = watched.marked
        try:
            with self.unguarded():
                self.per_simulation.give(watched, index)
                yield
                if self.watched:
                    self.per_simulation.take(watched, index)
        finally:
            self._alone = None
            watched.go_back(shared)

    @contextmanager
    def unguarded(self) -> Iterator[None]:
        attributes: Any = vars(self.model) if self.watched else {}
        rows_of, attributes["rows_of"] = attributes.get("rows_of"), None
        try:
            yield
        finally:
            attributes["rows_of"] = rows_of

    def prepare(self, ids: Any) -> Any:
        """Make all writes to the model count. Gives the simulations that `ids` stands for."""
        models, alone = self.per_simulation, self._alone
        ids = [alone] if ids is None and alone is not None else ids
        if self.watched:
            written = models.take(self.watched, alone)
            self.written.update(written if alone is None else ())
            models.notice_writes(ids)
        # Constants are computed for many at once, unless this call needs them.
        if models.commit() and alone is not None and self.watched:
            models.give(self.watched, alone)
        return ids

    def _compute_requested(self, ids: Any, stage: int) -> None:
        """On a copy, so that reading them changes nothing else."""
        self._stage = int(stage)
        if not self._requested:
            return
        models, data = self.per_simulation, self.scratch
        functions = dict.fromkeys(f for x, f in _ON_REQUEST.items() if x in self._requested)
        for index in np.arange(self.nsim)[... if ids is None else ids].tolist():
            model = self.get_model(index, models.spare.model)
            self.get_data(index, data)
            if self._stage not in (_NONE, _ACC):  # It has new contacts, and no forces for them.
                mujoco.mj_forward(model, data)
            for function in functions:
                function(model, data)
            for name, rows in self._requested.items():
                rows[index] = getattr(data, name)

    @property
    def outputs(self) -> dict[str, np.ndarray]:
        """What the task reads of all that a step computes."""
        return {name: rows for name, rows in self._bound.items() if rows.ndim > 1}

    def put_outputs(self, index: int, fields: Mapping[str, np.ndarray]) -> None:
        """Set what a step left behind, such as touch sensors, which the state does not tell."""
        for name, rows in self.outputs.items():
            if name in fields:
                was_writeable, rows.flags.writeable = rows.flags.writeable, True
                rows[index] = fields[name]
                rows.flags.writeable = was_writeable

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

    @cached_property
    def _watched_for_reading(self) -> WatchedModel:
        return WatchedModel(self.model)
