"""Poses of the legs: one to stand in, and the moves that make a step."""

import copy
from typing import NamedTuple

import mujoco
import numpy as np
from scipy.optimize import least_squares

from sb3_mujoco.envs.tasks.locomotion.legs import Leg
from sb3_mujoco.envs.tasks.locomotion.shapes import lowest

#: Of a leg's length. A sole is what lies so near the lowest point, and a flat one is so long.
_SOLE_DEPTH, _FLAT_SOLE = 0.015, 0.08
#: The height of the hips, as a share of that on straight legs. Over the last, no knee is bent.
_BIPED_HEIGHT, _QUADRUPED_HEIGHT, _STRAIGHT = 0.95, 0.7, 0.97
_FIRST_BEND = 0.6  # radians
_PULL_TO_THE_START = 0.01


class Sole(NamedTuple):
    """Where a foot meets the ground, in one pose."""

    #: Its middle. That of a round foot is the centre, which lies `radius` above the ground.
    point: np.ndarray
    radius: float
    is_flat: bool
    geoms: list[int]


def sole_of(model: mujoco.MjModel, data: mujoco.MjData, leg: Leg) -> Sole:
    spheres = leg.outline(model, data)
    length = data.xanchor[leg.chain[0], 2] - (ground := lowest(spheres))
    level = ground + _SOLE_DEPTH * abs(length)
    low = spheres[spheres[:, 2] - spheres[:, 3] <= level]
    *point, radius = (low.min(axis=0) + low.max(axis=0)) / 2
    geoms = [x for x in leg.geoms if lowest(leg._replace(geoms=[x]).outline(model, data)) <= level]
    is_flat = len(leg.chain) > 3 and np.ptp(low[:, :2], axis=0).max() > _FLAT_SOLE * length
    return Sole(np.array(point), radius, bool(is_flat), geoms)


class Reach:
    """The inverse kinematics of one leg, from the pose in `data`. A flat sole stays level."""

    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData, leg: Leg) -> None:
        self._model, self._data, self._leg = model, copy.copy(data), leg
        self.sole, self.places = sole_of(model, data, leg), model.jnt_qposadr[leg.chain]
        self.start, self.hip = data.qpos[self.places], data.xanchor[leg.chain[0]].copy()
        self._turn = data.xmat[leg.foot].reshape(3, 3).copy()
        self._offset = (self.sole.point - data.xpos[leg.foot]) @ self._turn
        self._length = float(np.linalg.norm(self.sole.point - self.hip))
        self._limits = np.where(
            model.jnt_limited[leg.chain, None], model.jnt_range[leg.chain], [-np.inf, np.inf]
        ).T

    def to(self, goal: np.ndarray, first: np.ndarray | None = None) -> tuple[np.ndarray, float]:
        """The angles that bring the sole nearest to `goal`, and by how many lengths it misses."""
        first = (self.start if first is None else first).clip(*self._limits)

        def errors(angles: np.ndarray) -> np.ndarray:
            return np.append(self._errors(angles, goal), _PULL_TO_THE_START * (angles - first))

        angles = least_squares(errors, first, bounds=self._limits, method="dogbox").x
        return angles, float(np.linalg.norm(self._errors(angles, goal)))

    def jacobian(self) -> np.ndarray:
        """[6, joints]: how the sole moves and turns with each."""
        model, data, leg = self._model, self._data, self._leg
        self._errors(self.start, self.sole.point)
        mujoco.mj_comPos(model, data)
        rows = np.empty((6, model.nv))
        mujoco.mj_jac(model, data, rows[:3], rows[3:], self.sole.point, leg.foot)
        return rows[:, model.jnt_dofadr[leg.chain]]

    def slope(self, move: np.ndarray, turn: float) -> np.ndarray:
        """How fast the joints must go, for the sole to move so and to turn about the vertical."""
        weights = np.repeat([1 / self._length, self.sole.is_flat], 3)
        matrix = weights[:, None] * self.jacobian()
        return np.linalg.lstsq(matrix, weights * [*move, 0, 0, turn], rcond=0.02)[0]

    def _errors(self, angles: np.ndarray, goal: np.ndarray) -> np.ndarray:
        data, foot = self._data, self._leg.foot
        data.qpos[self.places] = angles
        mujoco.mj_kinematics(self._model, data)
        turn = data.xmat[foot].reshape(3, 3)
        distance = (data.xpos[foot] + turn @ self._offset - goal) / self._length
        return np.append(distance, 0.3 * self.sole.is_flat * (turn - self._turn))


def bend_knees(
    model: mujoco.MjModel,
    data: mujoco.MjData,
    legs: list[Leg],
    forward: np.ndarray,
    *,
    is_posed: bool,
) -> None:
    """Change `data`, unless its legs sprawl, or its maker has posed it with bent knees."""
    reaches, is_biped = [Reach(model, data, leg) for leg in legs], len(legs) == 2
    spans = [_straight_length(data, leg, x.sole) for leg, x in zip(legs, reaches, strict=True)]
    offsets = np.array([x.sole.point - x.hip for x in reaches])
    drop, straight = -offsets[:, 2].mean(), np.mean(spans)
    if np.hypot(*offsets[:, :2].T).mean() > drop or (is_posed and drop < _STRAIGHT * straight):
        return
    goals = np.array([x.sole.point for x in reaches])
    goals[:, 2] += -offsets[:, 2] - straight * (_BIPED_HEIGHT if is_biped else _QUADRUPED_HEIGHT)
    if not is_biped:
        goals -= np.outer(offsets @ forward, forward)
    goals += forward * (
        (data.subtree_com[model.body_rootid[legs[0].foot]] - goals.mean(0)) @ forward
    )
    for leg, reach, goal in zip(legs, reaches, goals, strict=True):
        data.qpos[reach.places] = _bent(data, leg, reach, goal, forward if is_biped else -forward)
    mujoco.mj_kinematics(model, data)


def _knee(data: mujoco.MjData, leg: Leg, sole: Sole) -> int:
    """Its place in the chain. It is the joint that is furthest from both the hip and the sole."""
    anchors = data.xanchor[leg.chain]
    distances = [np.linalg.norm(anchors - end, axis=1) for end in (anchors[0], sole.point)]
    return int(np.minimum(*distances).argmax())


def _straight_length(data: mujoco.MjData, leg: Leg, sole: Sole) -> float:
    """How far below the hip the sole would be, if the thigh and the shin hung straight down."""
    place = _knee(data, leg, sole)
    anchors, axes = data.xanchor[leg.chain], data.xaxis[leg.chain]
    (alike,) = np.nonzero(abs(axes @ axes[place]) > 0.8)
    top = anchors[alike[0]] if alike[0] < place else anchors[0]
    bottom = anchors[alike[-1]] if alike[-1] > place else sole.point
    links = np.array([top, bottom]) - anchors[place]
    across = np.linalg.norm(links - np.outer(links @ axes[place], axes[place]), axis=1).sum()
    return float(anchors[0, 2] - top[2] + across + bottom[2] - sole.point[2])


def can_bend_towards(
    model: mujoco.MjModel, data: mujoco.MjData, leg: Leg, side: np.ndarray
) -> bool:
    """False if the knee's limits leave it far more room to point the other way."""
    sole = sole_of(model, data, leg)
    knee, sign = _knee(data, leg, sole), _bending_sign(data, leg, sole, side)
    room = sign * (
        model.jnt_range[leg.chain[knee]] - model.qpos0[model.jnt_qposadr[leg.chain[knee]]]
    )
    return bool(2 * room.max() >= -room.min())


def _bending_sign(data: mujoco.MjData, leg: Leg, sole: Sole, side: np.ndarray) -> float:
    knee = leg.chain[_knee(data, leg, sole)]
    return float(-np.sign(np.cross(data.xaxis[knee], sole.point - data.xanchor[knee]) @ side))


def _bent(
    data: mujoco.MjData, leg: Leg, reach: Reach, goal: np.ndarray, side: np.ndarray
) -> np.ndarray:
    """The knee points to that `side`, unless its limits allow only the other."""
    is_knee = np.arange(len(leg.chain)) == _knee(data, leg, reach.sole)
    bend = _FIRST_BEND * _bending_sign(data, leg, reach.sole, side) * is_knee
    (wanted, miss), (other, its_miss) = (reach.to(goal, reach.start + x) for x in (bend, -bend))
    return wanted if miss < its_miss + 0.01 else other
