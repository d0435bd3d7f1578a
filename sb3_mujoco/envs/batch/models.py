"""The model of each simulation: the fields in which they differ, with the constants that follow."""

import copy
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import mujoco
import numpy as np
from mujoco.batch import MODEL_FIELDS, Batch

from sb3_mujoco.envs.batch.watched_model import TERRAIN, WatchedModel
from sb3_mujoco.envs.mujoco_warnings import refusals_of_a_model
from sb3_mujoco.envs.snapshots.simulation import field_of, set_field
from sb3_mujoco.errors import ConfigError

_NEED_CONSTANTS = {*mujoco.MjModel._setconst_inputs, *(x for x in MODEL_FIELDS if "." in x)}
#: With these a simulation has constants of its own that are no field, such as its mean inertia.
_WITH_HIDDEN_CONSTANTS = {
    "dof_M0",
    "body_gravcomp",
    "geom_adhesion",
    "geom_surfacevel",
    "pair_adhesion",
}
SHARED_TERRAIN = (
    "the simulations share their terrain, since the first reset left it alone. "
    "Set own_terrains = True in the task."
)


class Models:
    """A field that differs has a row for each simulation. `commit` makes changes to them count.

    :param batch: one whose `model` is the compiled one, and which nothing else gives models to.
    :param own_terrains: give each simulation a whole model, which is a copy of all meshes too.
    """

    def __init__(self, batch: Batch, *, own_terrains: bool) -> None:
        self._batch, self._compiled, self._everyone = batch, batch.model, range(batch.nsim)
        self.whole = [copy.copy(batch.model) for _ in self._everyone if own_terrains]
        if self.whole:
            batch._b.set_models(self.whole)  # Its Python side would then refuse to expand.
        self.fields: dict[str, np.ndarray] = {}
        #: What was last seen in the rows that a task may write at any time.
        self._lent: dict[str, np.ndarray] = {}
        #: The simulations with changes that do not count yet, and those that lack constants too.
        self._changed: set[int] = set()
        self._lack_constants: set[int] = set()

    def rows(self, name: str) -> np.ndarray:
        if name not in self.fields:
            if self.whole and name in (*MODEL_FIELDS, *TERRAIN):
                self.fields[name] = np.array([field_of(model, name) for model in self.whole])
            elif name in TERRAIN:
                raise ConfigError(f"{name}: {SHARED_TERRAIN}")
            else:
                with self._batch.unguarded():
                    self.fields[name] = Batch.expand(self._batch, name)
        return self.fields[name]

    def lend(self, name: str) -> np.ndarray:
        if name not in self._lent:
            self._lent[name] = self.rows(name).copy()
        return self.fields[name]

    def differing(self, name: str) -> np.ndarray | None:
        """The rows of a field, if there are any. MuJoCo makes those of constants by itself."""
        if name in self.fields or self.whole or name not in MODEL_FIELDS:
            return self.fields.get(name)
        return None if self._batch._b.expanded(name) is None else self.rows(name)

    def names(self) -> list[str]:
        """Of all fields that have rows."""
        return sorted(x for x in (*MODEL_FIELDS, *TERRAIN) if self.differing(x) is not None)

    def give(self, watched: WatchedModel, index: int) -> None:
        """It gets the values of simulation `index`."""
        try:
            self._batch.get_model(index, watched.model)
        except mujoco.FatalError:  # MuJoCo counts the compensated bodies among a model's sizes.
            own = self.whole[index] if self.whole else self._compiled
            watched.model.body_gravcomp[:] = own.body_gravcomp
            mujoco.mj_setConst(watched.model, self._scratch)
            self._batch.get_model(index, watched.model)
        watched.mark()

    def take(
        self, watched: WatchedModel, index: int | None, *, constants: bool = True
    ) -> list[str]:
        """Simulation `index`, or else each, gets what has changed in it. Gives those fields."""
        names = []
        for name, values, is_new in watched.changes():
            place = slice(None) if index is None else slice(index, index + 1)
            np.copyto(self.rows(name)[place], values, "unsafe", is_new)
            if name in self._lent and not constants:
                self._lent[name][place] = self.fields[name][place]
            self._note(self._everyone[place], name if constants else None)
            names.append(name)
        if names:
            watched.mark()
        return names

    def notice_writes(self, ids: Any = None) -> None:
        """To the rows that are lent: in these simulations, and in all that `commit` will touch."""
        self._notice_writes_in(ids)
        if ids is not None and self._changed:
            self._notice_writes_in(sorted(self._changed))

    def _notice_writes_in(self, ids: Any) -> None:
        for name, seen in self._lent.items():
            rows = self.fields[name]
            now, before = (rows, seen) if ids is None else (rows[ids], seen[ids])
            if now.tobytes() != before.tobytes():
                is_new = (now != before).reshape(len(now), -1).any(axis=1)
                indices = np.arange(len(rows))[slice(None) if ids is None else ids][is_new]
                seen[indices] = rows[indices]
                self._note(indices.tolist(), name)

    def _note(self, indices: Iterable[int], name: str | None) -> None:
        self._changed.update(indices)
        if name in _NEED_CONSTANTS:
            self._lack_constants.update(indices)

    def renew_constants(self, index: int) -> None:
        self._changed.add(index)
        self._lack_constants.add(index)

    def commit(self) -> bool:
        """True if there were changes."""
        if not self._changed:
            return False
        changed, lacking = sorted(self._changed), sorted(self._lack_constants)
        self._changed, self._lack_constants = set(), set()
        for index in changed if self.whole else ():
            for name, rows in self.fields.items():
                set_field(self.whole[index], name, rows[index])
        if lacking:
            self.set_const(lacking)
        for name, seen in self._lent.items():
            seen[changed] = self.fields[name][changed]
        return True

    @refusals_of_a_model()
    def set_const(self, ids: list[int]) -> None:
        if not self.whole:
            Batch.set_const(self._batch, ids)
            return
        for index in ids:
            self.give(self.spare, index)
            mujoco.mj_setConst(self.whole[index], self._scratch)
            marked = self.spare.marked
            self.give(self.spare, index)
            self.spare.marked = marked
            for name, values, _ in self.spare.changes():
                self.rows(name)[index] = values

    def start_anew(self) -> None:
        """Before a restore: every simulation has the compiled values again."""
        for name in self.names():
            self.fields[name][:] = field_of(self._compiled, name)
        self._note(self._everyone, None)
        self.commit()

    def finish_restore(self) -> None:
        """The constants that were restored stay, even if a task had not recomputed them."""
        self.commit()
        if _WITH_HIDDEN_CONSTANTS.intersection(self.fields):
            restored = {name: rows.copy() for name, rows in self.fields.items()}
            self.set_const(list(self._everyone))
            for name in self.names():
                self.fields[name][:] = restored.get(name, field_of(self._compiled, name))
            self._note(self._everyone, None)
            self.commit()

    @cached_property
    def spare(self) -> WatchedModel:
        """For calculations on one simulation's model."""
        return WatchedModel(copy.copy(self._compiled))

    @cached_property
    def _scratch(self) -> mujoco.MjData:
        return mujoco.MjData(self._compiled)
