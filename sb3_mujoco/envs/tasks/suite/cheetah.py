"""A planar runner on two legs."""

import numpy as np

from sb3_mujoco.envs.batch.simulations import Simulations
from sb3_mujoco.envs.batch.task import Task
from sb3_mujoco.envs.tasks.features import join
from sb3_mujoco.envs.tasks.shaping import below, ramp

_FULL_SPEED = 10.0


class Run(Task):
    def observe(self, sim: Simulations) -> np.ndarray:
        return join(sim.qpos[:, 1:], sim.qvel)

    def reward(self, sim: Simulations) -> np.ndarray:
        speed = sim.sensor("torso_subtreelinvel").data[:, 0]
        return ramp(below(speed, _FULL_SPEED, _FULL_SPEED))


TASKS = {"run": Run}
