"""The model of each simulation in a batch, for episodes that differ in a mass or a terrain."""

import copy

import mujoco
import numpy as np
from mujoco.batch import MODEL_FIELDS

from sb3_mujoco.envs.tasks.simulations import Simulations

_OPTIONS = sorted(name.removeprefix("opt.") for name in MODEL_FIELDS if name.startswith("opt."))
_SWITCHED_ON_BY_SET_CONST = {"body_gravcomp", "geom_adhesion", "geom_surfacevel", "pair_adhesion"}


class EpisodeModels:
    """`sim.model` stands for one simulation at a time: `give` it that one's values, change it, and
    `take` the changes. The simulations share a field until it is changed.
    """

    def __init__(self, sim: Simulations, *, own_terrains: bool) -> None:
        self._sim, model = sim, sim.model
        arrays = {name: getattr(model, name) for name in sorted(MODEL_FIELDS) if "." not in name}
        # The meshes' bounding volumes, which are many, follow those of the bodies.
        arrays["bvh_aabb"] = model.bvh_aabb[: max(0, (model.body_bvhadr + model.body_bvhnum).max())]
        self._arrays = {name: values for name, values in arrays.items() if values.size}
        # A Batch cannot expand a terrain, so there each simulation gets a whole model.
        self._models: list[mujoco.MjModel] = []
        if own_terrains and model.nhfield:
            self._models = [copy.copy(model) for _ in range(sim.nsim)]
            sim.set_models(self._models)
        self._given, self._first_gravcomp = self._contents(), model.body_gravcomp.copy()

    def give(self, index: int) -> None:
        """`sim.model` gets the values of simulation `index`."""
        try:
            self._sim.get_model(index, self._sim.model)
        except mujoco.FatalError:
            self._count_compensated_bodies(index)
            self._sim.get_model(index, self._sim.model)
        if self._models:
            self._sim.model.hfield_data[:] = self._models[index].hfield_data
        self._given = self._contents()

    def take(self, index: int) -> None:
        """Simulation `index` gets what has changed in `sim.model` since `give`."""
        sim, before = self._sim, self._given
        self._given = self._contents()
        if self._models:
            self._models[index] = copy.copy(sim.model)
            sim.set_models(self._models)
        elif self._given != before:
            fields = zip(self._fields().items(), before, strict=True)
            changed = {name: values for (name, values), old in fields if values.tobytes() != old}
            for name, values in changed.items():
                sim.expand(name)[index] = values
            if not _SWITCHED_ON_BY_SET_CONST.isdisjoint(changed):
                sim.set_const([index])

    def _count_compensated_bodies(self, index: int) -> None:
        """MuJoCo keeps their number among the sizes, which must be those of the batch's model."""
        model, own = self._sim.model, self._models and self._models[index]
        model.body_gravcomp[:] = own.body_gravcomp if own else self._first_gravcomp
        mujoco.mj_setConst(model, self._sim.scratch)

    def _fields(self) -> dict[str, np.ndarray]:
        options = self._sim.model.opt
        return self._arrays | {f"opt.{name}": np.array(getattr(options, name)) for name in _OPTIONS}

    def _contents(self) -> list[bytes]:
        return list(map(np.ndarray.tobytes, self._fields().values()))
