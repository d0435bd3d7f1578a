"""What the five tasks share: a reward for speed along x, less the cost of the controls."""

from abc import abstractmethod

import mujoco
import numpy as np

from sb3_mujoco.envs.batch.simulations import Simulations
from sb3_mujoco.envs.batch.task import Task


class Locomotion(Task):
    stage = mujoco.mjtStage.mjSTAGE_NONE
    #: Physics steps in a frame.
    substeps: int
    control_weight: float

    def setup(self, sim: Simulations) -> None:
        self._frame_seconds = sim.model.opt.timestep * self.substeps
        self._position = self.position(sim)

    def position(self, sim: Simulations) -> np.ndarray:
        """A new array with x, or x and y."""
        return sim.qpos[:, :1].copy()

    def act(self, sim: Simulations, controls: np.ndarray) -> None:
        super().act(sim, controls)
        self._position = self.position(sim)
        # In the precision of the actions, as in Gymnasium.
        self.control_cost = self.control_weight * np.add.reduce(np.square(controls), axis=1)

    def after_step(self, sim: Simulations) -> None:
        before, self._position = self._position, self.position(sim)
        self.velocity = (self._position - before) / self._frame_seconds

    def reward(self, sim: Simulations) -> np.ndarray:
        return self.velocity[:, 0] - self.control_cost

    def info(self, sim: Simulations) -> dict[str, np.ndarray]:
        speed = self.velocity[:, 0]
        return {
            "x_position": sim.qpos[:, 0],
            "x_velocity": speed,
            "reward_forward": speed,
            "reward_ctrl": -self.control_cost,
        }


class Falling(Locomotion):
    """A body that is paid for each frame in which it stays up, and whose fall ends the episode."""

    survival_reward = 1.0

    @abstractmethod
    def is_up(self, sim: Simulations) -> np.ndarray: ...

    def after_step(self, sim: Simulations) -> None:
        super().after_step(sim)
        self._is_up = self.is_up(sim)
        self.survival = self._is_up * self.survival_reward

    def reward(self, sim: Simulations) -> np.ndarray:
        return self.velocity[:, 0] + self.survival - self.control_cost

    def terminated(self, sim: Simulations) -> np.ndarray:
        return ~self._is_up

    def info(self, sim: Simulations) -> dict[str, np.ndarray]:
        return {**super().info(sim), "reward_survive": self.survival}
