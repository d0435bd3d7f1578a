"""A cup with a ball on a string."""

import numpy as np

from sb3_mujoco.envs.batch.simulations import Simulations
from sb3_mujoco.envs.batch.task import Task
from sb3_mujoco.envs.tasks.features import PLANE, join


class Catch(Task):
    def observe(self, sim: Simulations) -> np.ndarray:
        return join(sim.qpos, sim.qvel)

    def reward(self, sim: Simulations) -> np.ndarray:
        inside = sim.site("target")
        offset = inside.xpos[:, PLANE] - sim.body("ball").xpos[:, PLANE]
        clearance = inside.size[:, PLANE] - sim.geom("ball").size[:, :1]
        return (np.abs(offset) < clearance).all(axis=1).astype(float)


TASKS = {"catch": Catch}
