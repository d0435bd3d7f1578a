"""A planar chain of links in a viscous fluid."""

import numpy as np

from sb3_mujoco.envs.batch.simulations import Simulations
from sb3_mujoco.envs.batch.task import Task
from sb3_mujoco.envs.tasks.features import flat, in_frame, join, length
from sb3_mujoco.envs.tasks.shaping import above, long_tail

_FIRST_HINGE = 3  # in `qpos`, after the head's place and heading
_FIRST_LINK_SENSOR = 12  # From there, each link has a velocimeter and a gyro.
_IN_THE_PLANE = (0, 1, 5)  # of those six values


class Swim(Task):
    def observe(self, sim: Simulations) -> np.ndarray:
        links = sim.sensordata[:, _FIRST_LINK_SENSOR:].reshape(len(sim.qpos), -1, 6)
        velocities = flat(links.take(_IN_THE_PLANE, axis=2))
        return join(sim.qpos[:, _FIRST_HINGE:], self._target(sim), velocities)

    def reward(self, sim: Simulations) -> np.ndarray:
        radius = sim.geom("target").size[:, 0]
        return long_tail(above(length(self._target(sim)), radius, 5 * radius))

    def _target(self, sim: Simulations) -> np.ndarray:
        offset = sim.geom("target").xpos - sim.geom("nose").xpos
        return in_frame(offset, sim.body("head").xmat)[:, :2]


TASKS = {"swimmer6": Swim, "swimmer15": Swim}
