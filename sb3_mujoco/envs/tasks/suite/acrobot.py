"""A double pendulum with a motor at the elbow only."""

from functools import partial

import numpy as np

from sb3_mujoco.envs.batch.simulations import Simulations
from sb3_mujoco.envs.batch.task import Task
from sb3_mujoco.envs.tasks.features import XZ, ZZ, join, length
from sb3_mujoco.envs.tasks.shaping import above, bell, between


class Swingup(Task):
    def __init__(self, *, sparse: bool) -> None:
        self._sparse = sparse

    def observe(self, sim: Simulations) -> np.ndarray:
        arms = sim.xmat[:, 1:]
        return join(arms[:, :, XZ], arms[:, :, ZZ], sim.qvel)

    def reward(self, sim: Simulations) -> np.ndarray:
        target = sim.site("target")
        distance, radius = length(target.xpos - sim.site("tip").xpos), target.size[:, 0]
        return between(distance, 0, radius) if self._sparse else bell(above(distance, radius, 1))


TASKS = {
    "swingup": partial(Swingup, sparse=False),
    "swingup_sparse": partial(Swingup, sparse=True),
}
