"""HalfCheetah, Hopper and Walker2d, whose `qpos` starts with x, the height and the pitch."""

import numpy as np

from sb3_mujoco.envs.batch.simulations import Simulations
from sb3_mujoco.envs.tasks.features import join
from sb3_mujoco.envs.tasks.gymnasium_v5.locomotion import Falling, Locomotion

_FASTEST_OBSERVED = 10.0


class HalfCheetah(Locomotion):
    substeps = 5
    control_weight = 0.1

    def observe(self, sim: Simulations) -> np.ndarray:
        return join(sim.qpos[:, 1:], sim.qvel)


class Walker2d(Falling):
    substeps = 4
    control_weight = 1e-3

    def observe(self, sim: Simulations) -> np.ndarray:
        rates = np.minimum(np.maximum(sim.qvel, -_FASTEST_OBSERVED), _FASTEST_OBSERVED)
        return join(sim.qpos[:, 1:], rates)

    def is_up(self, sim: Simulations) -> np.ndarray:
        height = sim.qpos[:, 1]
        return (height > 0.8) & (height < 2) & (np.abs(sim.qpos[:, 2]) < 1)

    def info(self, sim: Simulations) -> dict[str, np.ndarray]:
        rise = sim.qpos[:, 1] - sim.model.qpos0[1]
        return {**super().info(sim), "z_distance_from_origin": rise}


class Hopper(Walker2d):
    def is_up(self, sim: Simulations) -> np.ndarray:
        is_bounded = np.abs(join(sim.qpos[:, 2:], sim.qvel)).max(axis=1) < 100
        return (sim.qpos[:, 1] > 0.7) & (np.abs(sim.qpos[:, 2]) < 0.2) & is_bounded
