"""A task, written once over all its simulations.

    class Run(Task):
        def observe(self, sim):
            return join(sim.qpos[:, 1:], sim.qvel)

        def reward(self, sim):
            return sim.qvel[:, 0] - 0.1 * (sim.ctrl**2).sum(axis=1)

`sim` is a `mujoco.batch.Batch`, and every array has one row for each simulation.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping

import mujoco
import numpy as np

from sb3_mujoco.envs.tasks.simulations import Simulations


class Task(ABC):
    """In each frame the physics steps, and then `after_step`, `reward` and `terminated` run.

    `act` comes before the first frame of a timestep, and `observe` and `info` after the last.
    """

    #: What is computed again after the last substep. With `mjSTAGE_VEL`, the positions and
    #: velocities of bodies and sensors belong to the new state, and not to the one before it.
    stage = mujoco.mjtStage.mjSTAGE_VEL

    @abstractmethod
    def observe(self, sim: Simulations) -> np.ndarray:
        """A new array of shape [simulations, features]."""

    @abstractmethod
    def reward(self, sim: Simulations) -> np.ndarray: ...

    def terminated(self, sim: Simulations) -> np.ndarray | None:
        """None for a task that only the time limit ends."""
        return None

    @property
    def can_terminate(self) -> bool:
        return type(self).terminated is not Task.terminated

    def info(self, sim: Simulations) -> Mapping[str, np.ndarray]:
        return {}

    def act(self, sim: Simulations, controls: np.ndarray) -> None:
        sim.ctrl[:] = controls

    def setup(self, sim: Simulations) -> None:  # noqa: B027
        """Called once, with every simulation in the model's default pose."""

    def adopt(self, index: int, data: mujoco.MjData) -> None:  # noqa: B027
        """Simulation `index` goes on from `data`, after a reset or from a snapshot."""

    def after_step(self, sim: Simulations) -> None:  # noqa: B027
        """Compute what several of the other methods need."""


#: The tasks of one domain, by name.
Tasks = Mapping[str, Callable[[], Task]]
