"""Ant and Humanoid, which have a free joint, and feel and pay for their contact forces."""

from abc import abstractmethod

import numpy as np

from sb3_mujoco.envs.batch.simulations import Simulations
from sb3_mujoco.envs.tasks.features import flat, join, length
from sb3_mujoco.envs.tasks.gymnasium_v5.locomotion import Falling


class _Spatial(Falling):
    substeps = 5
    speed_weight: float

    @abstractmethod
    def contact_cost(self) -> np.ndarray: ...

    def setup(self, sim: Simulations) -> None:
        super().setup(sim)
        #: The wrench of the contacts on each body.
        self.forces = sim.cfrc_ext

    def after_step(self, sim: Simulations) -> None:
        super().after_step(sim)
        self._progress = self.speed_weight * self.velocity[:, 0]
        self._contact_cost = self.contact_cost()

    def reward(self, sim: Simulations) -> np.ndarray:
        return self._progress + self.survival - (self.control_cost + self._contact_cost)

    def info(self, sim: Simulations) -> dict[str, np.ndarray]:
        return {
            **super().info(sim),
            "y_position": sim.qpos[:, 1],
            "distance_from_origin": length(sim.qpos[:, :2]),
            "y_velocity": self.velocity[:, 1],
            "reward_forward": self._progress,
            "reward_contact": -self._contact_cost,
        }


class Ant(_Spatial):
    speed_weight = 1.0
    control_weight = 0.5

    def position(self, sim: Simulations) -> np.ndarray:
        return sim.body("torso").xpos[:, :2].copy()

    def observe(self, sim: Simulations) -> np.ndarray:
        return join(sim.qpos[:, 2:], sim.qvel, flat(self.forces[:, 1:].clip(-1, 1)))

    def is_up(self, sim: Simulations) -> np.ndarray:
        height = sim.qpos[:, 2]
        return (height >= 0.2) & (height <= 1)

    def contact_cost(self) -> np.ndarray:
        return 5e-4 * np.square(flat(self.forces).clip(-1, 1)).sum(axis=1)


class Humanoid(_Spatial):
    speed_weight = 1.25
    control_weight = 0.1
    survival_reward = 5.0

    def position(self, sim: Simulations) -> np.ndarray:
        """Of the centre of mass."""
        masses = sim.expand("body_mass")
        return np.einsum("nb,nbj->nj", masses, sim.xipos)[:, :2] / masses.sum(1, keepdims=True)

    def act(self, sim: Simulations, controls: np.ndarray) -> None:
        super().act(sim, controls.astype(float))  # This task takes the cost from `ctrl`.

    def observe(self, sim: Simulations) -> np.ndarray:
        return join(
            sim.qpos[:, 2:],
            sim.qvel,
            flat(sim.cinert[:, 1:]),
            flat(sim.cvel[:, 1:]),
            sim.qfrc_actuator[:, 6:],
            flat(self.forces[:, 1:]),
        )

    def is_up(self, sim: Simulations) -> np.ndarray:
        height = sim.qpos[:, 2]
        return (height > 1) & (height < 2)

    def contact_cost(self) -> np.ndarray:
        return np.minimum(5e-7 * np.square(flat(self.forces)).sum(axis=1), 10.0)

    def info(self, sim: Simulations) -> dict[str, np.ndarray]:
        tendons = {"tendon_length": sim.ten_length, "tendon_velocity": sim.ten_velocity}
        return {**super().info(sim), **tendons}
