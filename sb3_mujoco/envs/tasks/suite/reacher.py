"""An arm with two links. `easy` and `hard` differ in the target's size."""

import numpy as np

from sb3_mujoco.envs.batch.simulations import Simulations
from sb3_mujoco.envs.batch.task import Task
from sb3_mujoco.envs.tasks.features import join, length


class Reach(Task):
    def observe(self, sim: Simulations) -> np.ndarray:
        return join(sim.qpos, self._offset(sim), sim.qvel)

    def reward(self, sim: Simulations) -> np.ndarray:
        touching = sim.geom("target").size[:, 0] + sim.geom("finger").size[:, 0]
        return (length(self._offset(sim)) <= touching).astype(float)

    def _offset(self, sim: Simulations) -> np.ndarray:
        return sim.geom("target").xpos[:, :2] - sim.geom("finger").xpos[:, :2]


TASKS = {"easy": Reach, "hard": Reach}
