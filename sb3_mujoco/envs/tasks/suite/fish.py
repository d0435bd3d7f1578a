"""A fish in a viscous fluid."""

import numpy as np

from sb3_mujoco.envs.batch.simulations import Simulations
from sb3_mujoco.envs.batch.task import Task
from sb3_mujoco.envs.tasks.features import ZZ, in_frame, join, length
from sb3_mujoco.envs.tasks.shaping import above, bell

_FIRST_HINGE = 7  # in `qpos`, after the free joint


class Upright(Task):
    def observe(self, sim: Simulations) -> np.ndarray:
        return join(self._posture(sim), sim.qvel)

    def reward(self, sim: Simulations) -> np.ndarray:
        return bell(sim.body("torso").xmat[:, ZZ] - 1)

    def _posture(self, sim: Simulations) -> np.ndarray:
        return join(sim.qpos[:, _FIRST_HINGE:], sim.body("torso").xmat[:, ZZ:])


class Swim(Upright):
    def observe(self, sim: Simulations) -> np.ndarray:
        return join(self._posture(sim), self._target(sim), sim.qvel)

    def reward(self, sim: Simulations) -> np.ndarray:
        reach = sim.geom("mouth").size[:, 0] + sim.geom("target").size[:, 0]
        near = bell(above(length(self._target(sim)), reach, 2 * reach))
        return (7 * near + (sim.body("torso").xmat[:, ZZ] + 1) / 2) / 8

    def _target(self, sim: Simulations) -> np.ndarray:
        mouth = sim.geom("mouth")
        return in_frame(sim.geom("target").xpos - mouth.xpos, mouth.xmat)


TASKS = {"upright": Upright, "swim": Swim}
