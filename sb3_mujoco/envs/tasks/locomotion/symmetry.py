"""A robot's left and right. With them, one half of a stride teaches the other half too."""

from collections.abc import Mapping
from typing import NamedTuple

import mujoco
import numpy as np

from sb3_mujoco.envs.object_names import find_object
from sb3_mujoco.envs.tasks.locomotion.legs import ancestry
from sb3_mujoco.envs.tasks.locomotion.robot import Robot
from sb3_mujoco.errors import ConfigError

_TOLERANCE = 0.15  # for a joint's place as a share of the robot's size, plus that for its axis


class Mirror(NamedTuple):
    """In the mirror, number `i` of a row is `signs[i] * row[order[i]]`."""

    order: np.ndarray
    signs: np.ndarray

    @classmethod
    def of(cls, *signs: int) -> "Mirror":
        return cls(np.arange(len(signs)), np.array(signs))

    def where(self, is_mirrored: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return np.where(is_mirrored[:, None], rows[:, self.order] * self.signs, rows)


def find_twins(robot: Robot) -> dict[str, str] | None:
    """For one of each pair of moving joints the other, with a minus if that turns the other way.

    None if the robot is not symmetric as it stands.
    """
    model, joints, flip = robot.model, robot.moving, np.array([1, -1, 1])
    middle = np.mean([sole.point for sole in robot.soles], axis=0)
    places = (robot.data.xanchor[joints] - middle) @ robot.axes / robot.size
    axes = robot.data.xaxis[joints] @ robot.axes
    depths = np.array([len(ancestry(model, x)) for x in model.jnt_bodyid[joints]])
    alike = axes * flip @ axes.T
    costs = np.linalg.norm(places[:, None] * flip - places, axis=2) + 1 - abs(alike)
    order = (costs + 0.01 * abs(depths[:, None] - depths)).argmin(axis=1)
    own = np.arange(len(joints))
    if (order[order] != own).any() or costs[own, order].max() > _TOLERANCE:
        return None
    is_hinge = model.jnt_type[joints] == mujoco.mjtJoint.mjJNT_HINGE.value
    opposes, names = (alike[own, order] > 0) == is_hinge, [model.joint(x).name for x in joints]
    return {names[x]: "-" * int(opposes[x]) + names[order[x]] for x in own[own <= order]}


def joint_mirror(robot: Robot, twins: Mapping[str, object]) -> Mirror:
    order, signs = np.full(len(robot.moving), -1), np.ones(len(robot.moving), int)
    for one, other in twins.items():
        pair = [_place(robot, name) for name in (one, str(other).removeprefix("-"))]
        order[pair], signs[pair] = pair[::-1], -1 if str(other).startswith("-") else 1
    if len(lacking := np.flatnonzero((order < 0) | (order[order] != np.arange(len(order))))):
        raise ConfigError(
            f"'{robot.model.joint(robot.moving[lacking[0]]).name}' needs one twin, which may be "
            "itself. Add it, or set mirror = False."
        )
    return Mirror(order, signs)


def _place(robot: Robot, name: str) -> int:
    if (joint := find_object(robot.model, "joint", name)) not in robot.moving:
        raise ConfigError(f"'{name}' holds still. Leave it out, or add it to also_moves.")
    return robot.moving.index(joint)
