"""A planar runner on two legs."""

import numpy as np

from sb3_mujoco.envs.tasks.features import join
from sb3_mujoco.envs.tasks.shaping import below, ramp
from sb3_mujoco.envs.tasks.simulations import Simulations
from sb3_mujoco.envs.tasks.task import Task

_FULL_SPEED = 10.0


class Run(Task):
    def observe(self, sim: Simulations) -> np.ndarray:
        return join(sim.qpos[:, 1:], sim.qvel)

    def reward(self, sim: Simulations) -> np.ndarray:
        speed = sim.sensor("torso_subtreelinvel").data[:, 0]
        return ramp(below(speed, _FULL_SPEED, _FULL_SPEED))


TASKS = {"run": Run}
