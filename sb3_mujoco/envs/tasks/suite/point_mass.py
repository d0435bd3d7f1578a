"""A mass on a plane. In `hard`, each episode has its own directions for the two motors."""

import numpy as np

from sb3_mujoco.envs.batch.simulations import Simulations
from sb3_mujoco.envs.batch.task import Task
from sb3_mujoco.envs.tasks.features import join, length
from sb3_mujoco.envs.tasks.shaping import above, bell, thrift


class Reach(Task):
    def observe(self, sim: Simulations) -> np.ndarray:
        return join(sim.qpos, sim.qvel)

    def reward(self, sim: Simulations) -> np.ndarray:
        target = sim.geom("target")
        distance, radius = length(target.xpos - sim.geom("pointmass").xpos), target.size[:, 0]
        return bell(above(distance, radius, radius)) * thrift(sim.ctrl)


TASKS = {"easy": Reach, "hard": Reach}
