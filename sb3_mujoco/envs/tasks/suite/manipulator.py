"""A planar arm that brings a ball or a peg to a target, which may lie in a receptacle."""

import numpy as np

from sb3_mujoco.envs.batch.simulations import Simulations
from sb3_mujoco.envs.batch.task import Task
from sb3_mujoco.envs.tasks.features import PLANE, flat, join, joint_columns, length, sensor_columns
from sb3_mujoco.envs.tasks.shaping import above, bell

_ARM = "arm_root arm_shoulder arm_elbow arm_wrist finger fingertip thumb thumbtip".split()
_PADS = ("palm", "finger", "thumb", "fingertip", "thumbtip")
_CLOSE_ENOUGH = 0.01


class BringBall(Task):
    prop = "ball"

    def setup(self, sim: Simulations) -> None:
        model = sim.model
        self._angles, self._rates = joint_columns(model, _ARM)
        _, self._prop_rates = joint_columns(model, (f"{self.prop}_{axis}" for axis in "xzy"))
        self._touch = sensor_columns(model, (f"{pad}_touch" for pad in _PADS))

    def observe(self, sim: Simulations) -> np.ndarray:
        angles = sim.qpos[:, self._angles]
        return join(
            flat(np.stack((np.sin(angles), np.cos(angles)), axis=2)),
            sim.qvel[:, self._rates],
            np.log1p(sim.sensordata[:, self._touch]),
            *_pose(sim, "hand"),
            *_pose(sim, self.prop),
            sim.qvel[:, self._prop_rates],
            *_pose(sim, f"target_{self.prop}"),
        )

    def reward(self, sim: Simulations) -> np.ndarray:
        return _closeness(sim, "ball", "target_ball")


class BringPeg(BringBall):
    prop = "peg"

    def reward(self, sim: Simulations) -> np.ndarray:
        held = _closeness(sim, "peg_grasp", "grasp") + _closeness(sim, "peg_pinch", "pinch")
        placed = _closeness(sim, "peg", "target_peg") + _closeness(sim, "peg_tip", "target_peg_tip")
        return np.maximum(placed / 2, held / 2 / 3)


def _pose(sim: Simulations, name: str) -> tuple[np.ndarray, np.ndarray]:
    """A body's x and z, and the w and y of its quaternion."""
    body = sim.body(name)
    return body.xpos[:, PLANE], body.xquat[:, ::2]


def _closeness(sim: Simulations, site: str, other: str) -> np.ndarray:
    distance = length(sim.site(site).xpos - sim.site(other).xpos)
    return bell(above(distance, _CLOSE_ENOUGH, 2 * _CLOSE_ENOUGH))


TASKS = {
    **dict.fromkeys(("bring_ball", "insert_ball"), BringBall),
    **dict.fromkeys(("bring_peg", "insert_peg"), BringPeg),
}
