"""A finger that flicks a body on a free hinge."""

import numpy as np

from sb3_mujoco.envs.batch.simulations import Simulations
from sb3_mujoco.envs.batch.task import Task
from sb3_mujoco.envs.tasks.features import PLANE, join, length, sensor_columns

_SPIN_RATE = -15.0  # radians per second


class Spin(Task):
    def setup(self, sim: Simulations) -> None:
        model = sim.model
        self._angles = sensor_columns(model, ("proximal", "distal"))
        rates = ("proximal_velocity", "distal_velocity", "hinge_velocity")
        self._rates = sensor_columns(model, rates)
        self._touch = sensor_columns(model, ("touchtop", "touchbottom"))

    def observe(self, sim: Simulations) -> np.ndarray:
        sensors = sim.sensordata
        return join(
            sensors[:, self._angles],
            _from_hinge(sim, "tip"),
            sensors[:, self._rates],
            np.log1p(sensors[:, self._touch]),
        )

    def reward(self, sim: Simulations) -> np.ndarray:
        return (sim.sensor("hinge_velocity").data[:, 0] <= _SPIN_RATE).astype(float)


class Turn(Spin):
    def observe(self, sim: Simulations) -> np.ndarray:
        return join(super().observe(sim), _from_hinge(sim, "target"), self._gap(sim)[:, None])

    def reward(self, sim: Simulations) -> np.ndarray:
        return (self._gap(sim) <= 0).astype(float)

    def _gap(self, sim: Simulations) -> np.ndarray:
        """From the tip to the target's surface."""
        offset = _from_hinge(sim, "target") - _from_hinge(sim, "tip")
        return length(offset) - sim.site("target").size[:, 0]


def _from_hinge(sim: Simulations, sensor: str) -> np.ndarray:
    return sim.sensor(sensor).data[:, PLANE] - sim.sensor("spinner").data[:, PLANE]


TASKS = {"spin": Spin, "turn_easy": Turn, "turn_hard": Turn}
