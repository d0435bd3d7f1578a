"""What a first task needs to know about a model: which part is the robot, and what it stands on."""

import copy
import math
import os
from pathlib import Path

import mujoco
import numpy as np

from sb3_mujoco.envs.batch.poses import start_pose
from sb3_mujoco.envs.randomization.contacts import can_move, contact_partners

_PLANE = mujoco.mjtGeom.mjGEOM_PLANE.value
_TRIALS, _CONTROLS_IN_A_TRIAL, _SECONDS_FOR_A_CONTROL = 4, 12, 0.1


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


def last_body(model: mujoco.MjModel, bodies: np.ndarray) -> int:
    """The one with the most joints between it and the world, and of several such the last."""
    depths = model.body_dofnum.copy()
    for body in bodies.tolist():
        depths[body] += depths[model.body_parentid[body]]
    return int(bodies[::-1][depths[bodies[::-1]].argmax()])


def is_free(model: mujoco.MjModel, body: int) -> bool:
    joint = model.body_jntadr[body]
    return bool(joint >= 0 and model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_FREE.value)


def falls_for_ever(model: mujoco.MjModel) -> np.ndarray:
    """[geoms]: those of each tree that gravity can pull down, with no ground beneath it."""
    data, found = start_pose(model), np.zeros(model.ngeom, bool)
    partners = contact_partners(model)
    partners[model.pair_geom1, model.pair_geom2] = True
    partners[model.pair_geom2, model.pair_geom1] = True
    centres, halves = _boxes(model, data)
    for tree, body in enumerate(model.tree_bodyadr.tolist()):
        if model.opt.gravity[2] < 0 and _can_fall(model, data, body):
            own, middle = model.body_treeid[model.geom_bodyid] == tree, data.subtree_com[body]
            is_around = (abs(centres - middle) <= halves)[:, :2].all(axis=1)
            is_below = is_around & (centres[:, 2] - halves[:, 2] < middle[2])
            is_ground = np.where(model.geom_type == _PLANE, data.geom_xmat[:, 8] > 0.5, is_below)
            if not (is_ground & partners[own].any(axis=0) & ~can_move(model)).any():
                found |= own
    return found


def _can_fall(model: mujoco.MjModel, data: mujoco.MjData, body: int) -> bool:
    slides = (model.jnt_bodyid == body) & (model.jnt_type == mujoco.mjtJoint.mjJNT_SLIDE.value)
    is_loose = slides & ~model.jnt_limited & (model.jnt_stiffness == 0)
    return is_free(model, body) or bool(data.xaxis[is_loose, 2].any())


def steady_physics(model: mujoco.MjModel, ranges: np.ndarray) -> tuple[bool, float] | None:
    """Whether to integrate implicitly, and the timestep, so that random controls do no harm."""
    model, timestep = copy.copy(model), model.opt.timestep
    for attempt, divisor in enumerate((1, 1, 2, 4)):
        if attempt:
            model.opt.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        model.opt.timestep = timestep / divisor
        if not any(_diverges(model, ranges, seed) for seed in range(_TRIALS)):
            return attempt > 0, model.opt.timestep
    return None


def _diverges(model: mujoco.MjModel, ranges: np.ndarray, seed: int) -> bool:
    data, rng = start_pose(model), np.random.default_rng(seed)
    for _ in range(_CONTROLS_IN_A_TRIAL):
        data.ctrl = rng.uniform(*ranges.T)
        mujoco.mj_step(model, data, math.ceil(_SECONDS_FOR_A_CONTROL / model.opt.timestep))
    return bool(data.warning.number.any())


def lowest_point(model: mujoco.MjModel, data: mujoco.MjData, geoms: np.ndarray) -> float:
    """Of the boxes around `geoms`, or 0 if there is none."""
    centres, halves = _boxes(model, data)
    return float(min((centres - halves)[geoms & (model.geom_type != _PLANE), 2], default=0))


def _boxes(model: mujoco.MjModel, data: mujoco.MjData) -> tuple[np.ndarray, np.ndarray]:
    """The centre and the half sizes of an upright box around each geom."""
    turns = data.geom_xmat.reshape(-1, 3, 3)
    centres = data.geom_xpos + np.matvec(turns, model.geom_aabb[:, :3])
    return centres, np.matvec(abs(turns), model.geom_aabb[:, 3:])


def seen_from(folder: Path, file: Path) -> str:
    """A relative path if the two lie close together, and so will be moved together."""
    folder, file = folder.resolve(), file.resolve()
    is_near = any(file.is_relative_to(each) for each in (folder, folder.parent))
    return Path(os.path.relpath(file, folder) if is_near else file).as_posix()
