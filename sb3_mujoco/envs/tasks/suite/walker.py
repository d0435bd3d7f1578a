"""A planar biped."""

from functools import partial

import numpy as np

from sb3_mujoco.envs.batch.simulations import Simulations
from sb3_mujoco.envs.batch.task import Task, Tasks
from sb3_mujoco.envs.tasks.features import XX, XZ, ZZ, flat, join
from sb3_mujoco.envs.tasks.shaping import bell, below, ramp

_TORSO_HEIGHT = 1.2


class Stand(Task):
    def observe(self, sim: Simulations) -> np.ndarray:
        orientations = flat(sim.xmat[:, 1:].take((XX, XZ), axis=2))
        return join(orientations, sim.body("torso").xpos[:, 2:], sim.qvel)

    def reward(self, sim: Simulations) -> np.ndarray:
        torso = sim.body("torso")
        tall = bell(below(torso.xpos[:, 2], _TORSO_HEIGHT, _TORSO_HEIGHT / 2))
        return (3 * tall + (1 + torso.xmat[:, ZZ]) / 2) / 4


class Move(Stand):
    def __init__(self, speed: float) -> None:
        self._speed = speed

    def reward(self, sim: Simulations) -> np.ndarray:
        speed = sim.sensor("torso_subtreelinvel").data[:, 0]
        pace = ramp(below(speed, self._speed, self._speed / 2), 0.5)
        return super().reward(sim) * (5 * pace + 1) / 6


TASKS: Tasks = {"stand": Stand, "walk": partial(Move, 1), "run": partial(Move, 8)}
