"""The model of each simulation in a batch, for tasks whose resets move a target or a terrain."""

import copy

import mujoco
import numpy as np

from sb3_mujoco.envs.snapshots.simulation import MODEL_FIELDS
from sb3_mujoco.envs.tasks.simulations import Simulations


class EpisodeModels:
    """Copies between `sim.model`, which resets change, and the values of one simulation.

    The simulations share a field until a reset has changed it.
    """

    def __init__(self, sim: Simulations) -> None:
        self._sim = sim
        self._fields = {name: getattr(sim.model, name) for name in MODEL_FIELDS}
        self._shared = {name: values.tobytes() for name, values in self._fields.items()}
        self._own: dict[str, list[np.ndarray]] = {}
        # A Batch cannot expand a terrain, so there each simulation gets a whole model.
        self._models: list[mujoco.MjModel] = []
        if sim.model.nhfield:
            self._models = [copy.copy(sim.model) for _ in range(sim.nsim)]
            sim.set_models(self._models)

    def take(self, index: int) -> None:
        """Simulation `index` gets the present values of `sim.model`."""
        changed = [
            name for name, shared in self._shared.items() if self._fields[name].tobytes() != shared
        ]
        for name in changed:
            del self._shared[name]
            copies = [getattr(model, name) for model in self._models]
            self._own[name] = copies or list(self._sim.expand(name))
        for name, rows in self._own.items():
            rows[index][...] = self._fields[name]
        if self._models:
            self._sim.set_models(self._models)

    def give(self, index: int) -> None:
        """`sim.model` gets the values of simulation `index`."""
        for name, rows in self._own.items():
            self._fields[name][...] = rows[index]
