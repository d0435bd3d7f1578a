"""An env with an MjModel and an MjData, through which a simulation is seen, drawn and changed."""

import gymnasium
import mujoco
import numpy as np

from sb3_mujoco.envs.batch.simulations import Simulations
from sb3_mujoco.envs.batch.watched_model import WatchedModel
from sb3_mujoco.envs.protocols import require_scene

_STATE = mujoco.mjtState.mjSTATE_INTEGRATION


class Mirror:
    def __init__(self, sim: Simulations, env: gymnasium.Env) -> None:
        self.env, self.scene, self._sim = env, require_scene(env), sim
        self.model, self.data = self.scene.model, self.scene.data
        self._watched, self._models = WatchedModel(self.model), sim.per_simulation
        self._shown = np.empty(sim.nstate)

    def show_model(self, index: int) -> None:
        terrain = self.model.hfield_data.tobytes() if self._models.whole else None
        self._models.give(self._watched, index)
        if terrain is not None and terrain != self.model.hfield_data.tobytes():
            self.scene.reload_assets()

    def show(self, index: int) -> None:
        self.show_model(index)
        self._sim.get_data(index, self.data)
        self._shown[:] = self._sim.state[index]

    def take_model(self, index: int, *, constants: bool) -> None:
        """Simulation `index` gets what has changed in the model since it was shown."""
        self._models.take(self._watched, index, constants=constants)

    def take_state(self, index: int) -> None:
        mujoco.mj_getState(self.model, self.data, self._sim.state[index], _STATE)

    def take_changes(self, index: int) -> None:
        """Only what has been written here, so that it undoes no other write."""
        self.take_model(index, constants=True)
        mujoco.mj_getState(self.model, self.data, now := np.empty_like(self._shown), _STATE)
        np.copyto(self._sim.state[index], now, where=now != self._shown)
        self._shown = now
