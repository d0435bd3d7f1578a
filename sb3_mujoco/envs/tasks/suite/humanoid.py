"""A humanoid with 21 motors."""

from functools import partial

import numpy as np

from sb3_mujoco.envs.batch.simulations import Simulations
from sb3_mujoco.envs.batch.task import Task, Tasks
from sb3_mujoco.envs.tasks.features import ZX, ZZ, in_frame, join, length
from sb3_mujoco.envs.tasks.shaping import bell, below, mean, ramp, thrift

_HEAD_HEIGHT = 1.4
_UPRIGHT_COSINE = 0.9
_FIRST_HINGE = 7  # in `qpos`, after the free joint
_LIMBS = ("left_hand", "left_foot", "right_hand", "right_foot")


class Move(Task):
    """In any direction, or not at all for a `speed` of 0."""

    def __init__(self, speed: float) -> None:
        self._speed = speed

    def setup(self, sim: Simulations) -> None:
        self._limbs = np.array([sim.model.body(name).id for name in _LIMBS])

    def observe(self, sim: Simulations) -> np.ndarray:
        torso = sim.body("torso")
        return join(
            sim.qpos[:, _FIRST_HINGE:],
            sim.body("head").xpos[:, 2:],
            in_frame(sim.xpos[:, self._limbs] - torso.xpos[:, None], torso.xmat),
            torso.xmat[:, ZX:],
            sim.sensor("torso_subtreelinvel").data,
            sim.qvel,
        )

    def reward(self, sim: Simulations) -> np.ndarray:
        tall = bell(below(sim.body("head").xpos[:, 2], _HEAD_HEIGHT, _HEAD_HEIGHT / 4))
        upright = ramp(below(sim.body("torso").xmat[:, ZZ], _UPRIGHT_COSINE, 1 + _UPRIGHT_COSINE))
        velocity = sim.sensor("torso_subtreelinvel").data[:, :2]
        if self._speed:
            pace = (5 * ramp(below(length(velocity), self._speed, self._speed)) + 1) / 6
        else:
            pace = mean(bell(velocity / 2))
        return thrift(sim.ctrl) * (tall * upright) * pace


class MoveFromState(Move):
    def observe(self, sim: Simulations) -> np.ndarray:
        return join(sim.qpos, sim.qvel)


TASKS: Tasks = {
    "stand": partial(Move, 0),
    "walk": partial(Move, 1),
    "run": partial(Move, 10),
    "run_pure_state": partial(MoveFromState, 10),
}
