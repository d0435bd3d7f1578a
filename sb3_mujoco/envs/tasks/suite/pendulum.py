"""A pendulum whose motor is too weak to lift it in one swing."""

import math

import numpy as np

from sb3_mujoco.envs.batch.simulations import Simulations
from sb3_mujoco.envs.batch.task import Task
from sb3_mujoco.envs.tasks.features import XZ, ZZ, join
from sb3_mujoco.envs.tasks.shaping import between

_UPRIGHT_COSINE = math.cos(math.radians(8))


class Swingup(Task):
    def observe(self, sim: Simulations) -> np.ndarray:
        return join(sim.body("pole").xmat.take((ZZ, XZ), axis=1), sim.qvel)

    def reward(self, sim: Simulations) -> np.ndarray:
        return between(sim.body("pole").xmat[:, ZZ], _UPRIGHT_COSINE, 1)


TASKS = {"swingup": Swingup}
