"""A cart with one or more poles. Balancing and swinging up differ only in how they start."""

import numpy as np

from sb3_mujoco.envs.batch.simulations import Simulations
from sb3_mujoco.envs.batch.task import Task
from sb3_mujoco.envs.tasks.features import XZ, ZZ, flat, join
from sb3_mujoco.envs.tasks.shaping import bell, between, mean, thrift

_FIRST_POLE = 2  # among the bodies, after the world and the cart
_CENTER = 0.25
_UPRIGHT_COSINE = 0.995


class Dense(Task):
    def observe(self, sim: Simulations) -> np.ndarray:
        poles = sim.xmat[:, _FIRST_POLE:].take((ZZ, XZ), axis=2)
        return join(sim.qpos[:, :1], flat(poles), sim.qvel)

    def reward(self, sim: Simulations) -> np.ndarray:
        upright = mean((sim.xmat[:, _FIRST_POLE:, ZZ] + 1) / 2)
        calm = (1 + bell(sim.qvel[:, 1:] / 5).min(axis=1)) / 2
        centered = (1 + bell(sim.qpos[:, 0] / 2)) / 2
        return upright * thrift(sim.ctrl) * calm * centered


class Sparse(Dense):
    def reward(self, sim: Simulations) -> np.ndarray:
        upright = between(sim.xmat[:, _FIRST_POLE, ZZ], _UPRIGHT_COSINE, 1)
        return upright * between(sim.qpos[:, 0], -_CENTER, _CENTER)


TASKS = {
    **dict.fromkeys(("balance", "swingup", "two_poles", "three_poles"), Dense),
    **dict.fromkeys(("balance_sparse", "swingup_sparse"), Sparse),
}
