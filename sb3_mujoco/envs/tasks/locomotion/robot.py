"""All that `Locomotion` finds in a model. A setting of the task takes the place of a finding."""

import math
from collections.abc import Mapping, Sequence
from typing import Protocol

import mujoco
import numpy as np

from sb3_mujoco.config.arguments import error_prefix
from sb3_mujoco.config.values import to_float, to_mapping
from sb3_mujoco.envs.batch.poses import start_pose
from sb3_mujoco.envs.bodies import is_free, robot_bodies
from sb3_mujoco.envs.object_names import find_object, find_objects
from sb3_mujoco.envs.tasks.locomotion.legs import SET_FEET, Leg, ancestry, find_legs
from sb3_mujoco.envs.tasks.locomotion.motors import Motors, find_motors, motorized
from sb3_mujoco.envs.tasks.locomotion.shapes import lowest
from sb3_mujoco.envs.tasks.locomotion.stance import Sole, bend_knees, can_bend_towards, sole_of
from sb3_mujoco.errors import ConfigError

#: By the name of a joint, or by a glob.
ByJoint = Mapping[str, float]
_MOST_OVERSIZE = 5


class Settings(Protocol):
    trunk: str | None
    feet: Sequence[str] | None
    heading: float | None
    pose: ByJoint | None
    size: float | None
    also_moves: Sequence[str]
    stiffness: ByJoint | None
    damping: ByJoint | None
    speed_limits: ByJoint | None


class Robot:
    """`data` has it standing on a floor at z = 0. Its legs go from the front, left first."""

    is_saved_elsewhere = True

    def __init__(self, model: mujoco.MjModel, settings: Settings) -> None:
        self.model, self.data = model, start_pose(model)
        self.trunk = _trunk(model, settings.trunk)
        self.root = int(model.body_rootid[self.trunk])
        self._set_pose(settings.pose)
        with error_prefix("feet"):
            legs = find_legs(model, self.data, self.root, _names(settings.feet))
        with error_prefix("heading"):
            given = settings.heading
            self.heading = _heading(model, self.data, legs) if given is None else to_float(given)
        cos, sin = math.cos(math.radians(self.heading)), math.sin(math.radians(self.heading))
        #: Its columns point forward, to the left and up.
        self.axes = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]]).round(12)
        self.legs = _in_rows(model, self.data, legs, self.axes)
        self.moving = self._moving_joints(settings.also_moves)
        #: False for legs with springs or linkages, whose joints cannot be posed one by one.
        self.has_plain_legs = all(set(leg.chain) <= set(self.moving) for leg in legs)
        joints = [x for leg in legs for x in leg.chain]
        if self.has_plain_legs and not by_joint(model, settings.pose).keys() >= set(joints):
            places = model.jnt_qposadr[joints]
            self.data.qpos[places] = start_pose(model).qpos[places]
            mujoco.mj_fwdPosition(model, self.data)
            bend_knees(model, self.data, self.legs, self.axes[:, 0], is_posed=model.nkey > 0)
            self._set_pose(settings.pose)
        self._stand_on_the_floor()
        self.soles: list[Sole] = [sole_of(model, self.data, leg) for leg in self.legs]
        self.mass = float(model.body_subtreemass[self.root])
        #: Of its trunk, and the widths between the feet of each row.
        self.height = float(self.data.xpos[self.trunk, 2])
        self.gaps = -np.diff([sole.point @ self.axes[:, 1] for sole in self.soles])[::2]
        with error_prefix("size"):
            hips = self.data.xanchor[[leg.chain[0] for leg in legs], 2].mean()
            self.size = round(hips, 3) if settings.size is None else to_float(settings.size)
            if not self.size > 0:
                raise ConfigError(f"its hips must be above the ground, and are at {self.size} m.")
            if self.size > _MOST_OVERSIZE * hips > 0:
                raise ConfigError(
                    f"expected metres. Its hips are at {hips:.3g}, not {self.size:g}."
                )
        #: Its weight times its size, which is the scale of its torques.
        self.load = self.mass * float(np.linalg.norm(model.opt.gravity)) * self.size
        self.motors = self._find_motors(settings)

    def _set_pose(self, pose: ByJoint | None) -> None:
        model, data = self.model, self.data
        with error_prefix("pose"):
            for joint, angle in by_joint(model, pose).items():
                low, high = model.jnt_range[joint]
                if model.jnt_limited[joint] and not low - 1e-3 <= angle <= high + 1e-3:
                    name = model.joint(joint).name
                    raise ConfigError(f"'{name}' goes from {low:g} to {high:g}, not to {angle:g}.")
                data.qpos[model.jnt_qposadr[joint]] = angle
        mujoco.mj_fwdPosition(model, data)

    def _moving_joints(self, others: Sequence[str]) -> list[int]:
        """In the order of their actuators. A leg's include those of its side branches."""
        model, motors, joints = self.model, motorized(self.model), set()
        for leg in self.legs:
            hip = model.jnt_bodyid[leg.chain[0]]
            own = {x for x in motors if hip in ancestry(model, model.jnt_bodyid[x])}
            if len(own) < 2:
                raise ConfigError(
                    f"the leg of '{model.body(leg.foot).name}' needs a <motor> or a <position> "
                    f"servo on at least two joints, and has {len(own)}. Add them. Or: {SET_FEET}"
                )
            joints |= own
        with error_prefix("also_moves"):
            for pattern in _names(others) or ():
                if not (found := motors.keys() & find_objects(model, "joint", pattern)):
                    raise ConfigError(f"'{pattern}' has no <motor> and no <position> servo.")
                joints |= found
        return [joint for joint in motors if joint in joints]

    def _stand_on_the_floor(self) -> None:
        model, data = self.model, self.data
        height = model.jnt_qposadr[model.body_jntadr[self.root]] + 2
        data.qpos[height] -= min(lowest(leg.outline(model, data)) for leg in self.legs)
        data.qvel[:] = 0
        mujoco.mj_fwdPosition(model, data)

    def _find_motors(self, settings: Settings) -> Motors:
        motors = find_motors(self.model, self.data, self.moving, self.load)
        changes = {"stiffness": "stiffness", "damping": "damping", "speed_limits": "top_speed"}
        for setting, field in changes.items():
            with error_prefix(setting):
                for joint, value in by_joint(self.model, getattr(settings, setting)).items():
                    if value < 0 or not (value or setting == "damping"):
                        raise ConfigError(f"expected a number above 0, got {value:g}.")
                    getattr(motors, field)[motors.joints == joint] = value
        return motors

    def angles(self, joints: Sequence[int] | np.ndarray) -> np.ndarray:
        """Where it stands."""
        return self.data.qpos[self.model.jnt_qposadr[joints]]


def by_joint(model: mujoco.MjModel, values: ByJoint | None) -> dict[int, float]:
    """A later entry overrides an earlier one."""
    entries = to_mapping(values or {}).items()
    return {x: to_float(value) for key, value in entries for x in find_objects(model, "joint", key)}


def _names(names: Sequence[str] | None) -> list[str] | None:
    if names is not None and not isinstance(names, str | list | tuple):
        raise ConfigError(f"expected a list of names, got {names!r}.")
    return None if names is None else [names] if isinstance(names, str) else list(map(str, names))


def _trunk(model: mujoco.MjModel, name: str | None) -> int:
    if not (model.nu and model.njnt):
        raise ConfigError("the model needs joints with actuators.")
    with error_prefix("trunk"):
        trunk = int(robot_bodies(model)[0]) if name is None else find_object(model, "body", name)
        if not is_free(model, model.body_rootid[trunk]):
            raise ConfigError(
                f"'{model.body(trunk).name}' is not free to walk. Add <freejoint/> to the robot's "
                'first body, or name a body of the robot, as in trunk = "pelvis".'
            )
    return trunk


def _heading(model: mujoco.MjModel, data: mujoco.MjData, legs: list[Leg]) -> float:
    """In degrees from x. A biped faces where its knees bend, and any other along its length."""
    soles = np.array([sole_of(model, data, leg).point[:2] for leg in legs])
    if len(legs) > 2:
        hips = data.xanchor[[leg.chain[0] for leg in legs], :2]
        return 90 if np.ptp(hips[:, 1]) > 1.2 * np.ptp(hips[:, 0]) else 0
    axis, foot = int(np.ptp(soles, axis=0).argmin()), sole_of(model, data, legs[0])
    bends_back = foot.is_flat and not can_bend_towards(model, data, legs[0], np.eye(3)[axis])
    return 90 * axis + 180 * int(bends_back)


def _in_rows(
    model: mujoco.MjModel, data: mujoco.MjData, legs: list[Leg], axes: np.ndarray
) -> list[Leg]:
    places = np.array([sole_of(model, data, leg).point for leg in legs]) @ axes
    is_left = places[:, 1] > places[:, 1].mean()
    if 2 * is_left.sum() != len(legs):
        raise ConfigError("it needs as many feet on its left as on its right. Set `heading`.")
    order = np.argsort(-places[:, 0]).tolist()
    sides = [[legs[x] for x in order if is_left[x] == side] for side in (True, False)]
    return [leg for row in zip(*sides, strict=True) for leg in row]
