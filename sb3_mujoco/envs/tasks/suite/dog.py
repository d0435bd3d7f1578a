"""A dog with 38 motors."""

import math
from functools import partial

import numpy as np

from sb3_mujoco.envs.batch.simulations import Simulations
from sb3_mujoco.envs.batch.task import Task, Tasks
from sb3_mujoco.envs.tasks.features import (
    ZX,
    ZZ,
    flat,
    hinges,
    in_frame,
    join,
    joint_columns,
    length,
    sensor_columns,
)
from sb3_mujoco.envs.tasks.shaping import above, bell, below, ramp, reciprocal

_UPRIGHT_COSINE = math.cos(math.radians(30))
_SOLES = ("palm_L", "palm_R", "sole_L", "sole_R")
_SENSES = ("accelerometer", "velocimeter", "gyro", "foot_L", "foot_R", "hand_L", "hand_R", *_SOLES)


class Stand(Task):
    def setup(self, sim: Simulations) -> None:
        model = sim.model
        self._angles, self._rates = joint_columns(model, hinges(model))
        self._senses, self._soles = sensor_columns(model, _SENSES), sensor_columns(model, _SOLES)
        self._spine = np.array([model.body(name).id for name in ("skull", "torso", "pelvis")])
        self._standing_heights, self._weight = np.ones((sim.nsim, 2)), np.ones(sim.nsim)

    def adopt(self, index: int, original: object) -> None:
        """dm_control's task measures these in each episode's model."""
        self._standing_heights[index] = getattr(original, "_stand_height", 1)
        self._weight[index] = getattr(original, "_body_weight", 1)

    def observe(self, sim: Simulations) -> np.ndarray:
        return join(
            sim.qpos[:, self._angles],
            sim.qvel[:, self._rates],
            self._heights(sim),
            flat(sim.xmat[:, self._spine, ZX:]),
            self._own_velocity(sim),
            sim.sensordata[:, self._senses],
            sim.act,
        )

    def reward(self, sim: Simulations) -> np.ndarray:
        tall = bell(below(self._heights(sim), self._standing_heights, self._standing_heights))
        level = ramp(below(sim.xmat[:, self._spine, ZZ], _UPRIGHT_COSINE, _UPRIGHT_COSINE + 1))
        load = sim.sensordata[:, self._soles].sum(axis=1)
        grounded = ramp(below(load, self._weight, self._weight), 0.9)
        return join(tall, level).prod(axis=1) * grounded

    def _heights(self, sim: Simulations) -> np.ndarray:
        """Of the torso and the pelvis."""
        return sim.xpos[:, self._spine[1:], 2]

    def _own_velocity(self, sim: Simulations) -> np.ndarray:
        return in_frame(sim.sensor("torso_linvel").data, sim.body("torso").xmat)


class Move(Stand):
    """At between `speed` and twice that."""

    def __init__(self, speed: float) -> None:
        self._speed = speed

    def reward(self, sim: Simulations) -> np.ndarray:
        speed, goal = self._own_velocity(sim)[:, 0], self._speed
        pace = ramp(below(speed, goal, goal) + above(speed, 2 * goal, goal))
        return super().reward(sim) * ((4 * pace + 1) / 5)


class Fetch(Stand):
    def observe(self, sim: Simulations) -> np.ndarray:
        head, ball = sim.site("head"), sim.geom("ball")
        ball_velocity = _velocity(sim, ball.xpos, sim.model.geom("ball").bodyid[0])
        head_velocity = _velocity(sim, head.xpos, sim.model.site("head").bodyid[0])
        vectors = join(
            ball.xpos - head.xpos,
            ball_velocity - head_velocity,
            sim.geom("target").xpos - head.xpos,
        )
        return join(super().observe(sim), in_frame(vectors, head.xmat))

    def reward(self, sim: Simulations) -> np.ndarray:
        ball, target, upper_jaw = sim.geom("ball").xpos, sim.geom("target"), sim.site("upper_bite")
        to_mouth = (length(ball - upper_jaw.xpos) + length(ball - sim.site("lower_bite").xpos)) / 2
        to_target, radius = length(ball - target.xpos), target.size[:, 0]
        bitten = (6 * reciprocal(above(to_mouth, upper_jaw.size[:, 0], 2)) + 1) / 7
        bitten[to_target < 2 * radius] = 1  # There the dog may let go.
        brought = (reciprocal(above(to_target, radius, sim.geom("floor").size[:, 0])) + 1) / 2
        return super().reward(sim) * bitten * brought


def _velocity(sim: Simulations, point: np.ndarray, body: int) -> np.ndarray:
    """Of a point that is fixed to `body`. `cvel` is given at the centre of mass of its tree."""
    spin, drift = sim.cvel[:, body, :3], sim.cvel[:, body, 3:]
    return drift + np.cross(spin, point - sim.subtree_com[:, sim.model.body_rootid[body]])


TASKS: Tasks = {
    "stand": Stand,
    "walk": partial(Move, 1),
    "trot": partial(Move, 3),
    "run": partial(Move, 9),
    "fetch": Fetch,
}
