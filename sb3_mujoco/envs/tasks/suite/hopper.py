"""A planar body on one leg."""

import numpy as np

from sb3_mujoco.envs.batch.simulations import Simulations
from sb3_mujoco.envs.batch.task import Task
from sb3_mujoco.envs.tasks.features import join, sensor_columns
from sb3_mujoco.envs.tasks.shaping import below, between, ramp, thrift

_STANDING = (0.6, 2.0)  # the torso's height over the foot
_FULL_SPEED = 2.0


class Stand(Task):
    def setup(self, sim: Simulations) -> None:
        self._touch = sensor_columns(sim.model, ("touch_toe", "touch_heel"))

    def observe(self, sim: Simulations) -> np.ndarray:
        return join(sim.qpos[:, 1:], sim.qvel, np.log1p(sim.sensordata[:, self._touch]))

    def reward(self, sim: Simulations) -> np.ndarray:
        return self._standing(sim) * thrift(sim.ctrl)

    def _standing(self, sim: Simulations) -> np.ndarray:
        return between(sim.body("torso").xipos[:, 2] - sim.body("foot").xipos[:, 2], *_STANDING)


class Hop(Stand):
    def reward(self, sim: Simulations) -> np.ndarray:
        speed = sim.sensor("torso_subtreelinvel").data[:, 0]
        return self._standing(sim) * ramp(below(speed, _FULL_SPEED, _FULL_SPEED / 2), 0.5)


TASKS = {"stand": Stand, "hop": Hop}
