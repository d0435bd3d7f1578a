"""Which part of a model is the robot, and what it stands on."""

from typing import Any

import mujoco
import numpy as np

from sb3_mujoco.envs.batch.poses import start_pose
from sb3_mujoco.envs.randomization.contacts import can_move, contact_partners

_PLANE = mujoco.mjtGeom.mjGEOM_PLANE.value


def robot_bodies(model: mujoco.MjModel) -> np.ndarray:
    """Those of the tree that the most actuators drive. The others are objects around it."""
    data = start_pose(model)
    moments = np.zeros((model.nout, model.nv))
    layout = data.moment_rownnz, data.moment_rowadr, data.moment_colind
    mujoco.mju_sparse2dense(moments, data.actuator_moment, *layout)
    roots = model.body_rootid[model.dof_bodyid]
    driven = [
        (moments[:, roots == root].any(axis=1).sum(), (roots == root).sum()) for root in roots
    ]
    return np.flatnonzero(model.body_rootid == roots[driven.index(max(driven))])


def is_free(model: mujoco.MjModel, body: int) -> bool:
    joint = model.body_jntadr[body]
    return bool(joint >= 0 and model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_FREE.value)


def falls_for_ever(model: mujoco.MjModel) -> np.ndarray:
    """[geoms]: those of each tree that gravity can pull down, with no ground beneath it."""
    data, found = start_pose(model), np.zeros(model.ngeom, bool)
    for tree, body in enumerate(model.tree_bodyadr.tolist()):
        if model.opt.gravity[2] < 0 and _can_fall(model, data, body):
            own = model.body_treeid[model.geom_bodyid] == tree
            found |= own & (own.any() and floor_under(model, data, own) is None)
    return found


def floor_under(model: mujoco.MjModel, data: mujoco.MjData, geoms: Any) -> float | None:
    """The height of the ground on which these geoms of one tree can stand, if there is any."""
    partners = contact_partners(model)
    partners[model.pair_geom1, model.pair_geom2] = True
    partners[model.pair_geom2, model.pair_geom1] = True
    centres, halves = _boxes(model, data)
    middle = data.subtree_com[model.body_rootid[model.geom_bodyid[geoms][0]]]
    is_around = (abs(centres - middle) <= halves)[:, :2].all(axis=1)
    is_below = is_around & (centres[:, 2] - halves[:, 2] < middle[2])
    is_plane = model.geom_type == _PLANE
    is_ground = np.where(is_plane, data.geom_xmat[:, 8] > 0.5, is_below)
    is_ground &= partners[geoms].any(axis=0) & ~can_move(model)
    tops = np.where(is_plane, data.geom_xpos[:, 2], centres[:, 2] + halves[:, 2])
    return float(tops[is_ground].max()) if is_ground.any() else None


def _can_fall(model: mujoco.MjModel, data: mujoco.MjData, body: int) -> bool:
    slides = (model.jnt_bodyid == body) & (model.jnt_type == mujoco.mjtJoint.mjJNT_SLIDE.value)
    is_loose = slides & ~model.jnt_limited & (model.jnt_stiffness == 0)
    return is_free(model, body) or bool(data.xaxis[is_loose, 2].any())


def lowest_point(model: mujoco.MjModel, data: mujoco.MjData, geoms: np.ndarray) -> float:
    """Of the boxes around `geoms`, or 0 if there is none."""
    centres, halves = _boxes(model, data)
    return float(min((centres - halves)[geoms & (model.geom_type != _PLANE), 2], default=0))


def _boxes(model: mujoco.MjModel, data: mujoco.MjData) -> tuple[np.ndarray, np.ndarray]:
    """The centre and the half sizes of an upright box around each geom."""
    turns = data.geom_xmat.reshape(-1, 3, 3)
    centres = data.geom_xpos + np.matvec(turns, model.geom_aabb[:, :3])
    return centres, np.matvec(abs(turns), model.geom_aabb[:, 3:])
