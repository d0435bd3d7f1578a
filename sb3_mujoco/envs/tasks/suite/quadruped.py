"""A body on four legs that are driven by tendons."""

import math
from functools import partial

import mujoco
import numpy as np

from sb3_mujoco.envs.batch.simulations import Simulations
from sb3_mujoco.envs.batch.task import Task, Tasks
from sb3_mujoco.envs.tasks.features import (
    ZZ,
    hinges,
    in_frame,
    join,
    joint_columns,
    length,
    sensor_columns,
)
from sb3_mujoco.envs.tasks.shaping import above, below, ramp

_Sensor = mujoco.mjtSensor
_NO_HIT = -1.0  # of a rangefinder


class _Quadruped(Task):
    def setup(self, sim: Simulations) -> None:
        self._angles, self._rates = joint_columns(sim.model, hinges(sim.model))
        self._inertial = _of_types(sim.model, _Sensor.mjSENS_GYRO, _Sensor.mjSENS_ACCELEROMETER)
        self._loads = _of_types(sim.model, _Sensor.mjSENS_FORCE, _Sensor.mjSENS_TORQUE)

    def observe(self, sim: Simulations) -> np.ndarray:
        return join(
            sim.qpos[:, self._angles],
            sim.qvel[:, self._rates],
            sim.act,
            sim.sensor("velocimeter").data,
            sim.body("torso").xmat[:, ZZ:],
            sim.sensordata[:, self._inertial],
            np.arcsinh(sim.sensordata[:, self._loads]),
        )


class Move(_Quadruped):
    def __init__(self, speed: float) -> None:
        self._speed = speed

    def reward(self, sim: Simulations) -> np.ndarray:
        speed = sim.sensor("velocimeter").data[:, 0]
        return _upright(sim) * ramp(below(speed, self._speed, self._speed), 0.5)


class Escape(_Quadruped):
    """From the bottom of a bumpy bowl."""

    def setup(self, sim: Simulations) -> None:
        super().setup(sim)
        self._rays = _of_types(sim.model, _Sensor.mjSENS_RANGEFINDER)
        self._bowl_radius = sim.model.hfield_size[0, 0]

    def observe(self, sim: Simulations) -> np.ndarray:
        torso, ranges = sim.body("torso"), sim.sensordata[:, self._rays]
        openness = np.where(ranges == _NO_HIT, 1.0, np.tanh(ranges))
        return join(super().observe(sim), -in_frame(torso.xpos, torso.xmat), openness)

    def reward(self, sim: Simulations) -> np.ndarray:
        distance = length(sim.site("workspace").xpos)
        escaped = ramp(below(distance, self._bowl_radius, self._bowl_radius))
        return _upright(sim, free_degrees=20) * escaped


class Fetch(_Quadruped):
    """A ball, to the middle of an arena."""

    def observe(self, sim: Simulations) -> np.ndarray:
        torso, ball_rates = sim.body("torso"), sim.joint("ball_root").qvel
        vectors = join(
            sim.body("ball").xpos - torso.xpos,
            ball_rates[:, :3] - sim.joint("root").qvel[:, :3],
            ball_rates[:, 3:],
            sim.site("target").xpos - torso.xpos,
        )
        return join(super().observe(sim), in_frame(vectors, torso.xmat))

    def reward(self, sim: Simulations) -> np.ndarray:
        ball, front, target = sim.body("ball").xpos, sim.site("workspace"), sim.site("target")
        arena = sim.geom("floor").size[:, 0] * math.sqrt(2)
        reach = front.size[:, 0] + sim.geom("ball").size[:, 0]
        at_ball = ramp(above(length((front.xpos - ball)[:, :2]), reach, arena))
        at_target = ramp(above(length((target.xpos - ball)[:, :2]), target.size[:, 0], arena))
        return _upright(sim) * (at_ball * (0.5 + 0.5 * at_target))


def _upright(sim: Simulations, free_degrees: float = 0) -> np.ndarray:
    """1 within that tilt, and 0 upside down."""
    cosine = math.cos(math.radians(free_degrees))
    return ramp(below(sim.body("torso").xmat[:, ZZ], cosine, 1 + cosine))


def _of_types(model: mujoco.MjModel, *types: mujoco.mjtSensor) -> np.ndarray:
    is_wanted = np.isin(model.sensor_type, [int(kind) for kind in types])
    return sensor_columns(model, np.flatnonzero(is_wanted).tolist())


TASKS: Tasks = {
    "walk": partial(Move, 0.5),
    "run": partial(Move, 5),
    "escape": Escape,
    "fetch": Fetch,
}
