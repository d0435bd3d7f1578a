"""Poses that a robot can really be in: within its limits, and with its equalities met."""

import mujoco
import numpy as np

from sb3_mujoco.envs.actuators import holding_controls

_SCALAR_JOINTS = (int(mujoco.mjtJoint.mjJNT_HINGE), int(mujoco.mjtJoint.mjJNT_SLIDE))
_EQUALITY = mujoco.mjtConstraint.mjCNSTR_EQUALITY.value
_LIMITS = (
    mujoco.mjtConstraint.mjCNSTR_LIMIT_JOINT.value,
    mujoco.mjtConstraint.mjCNSTR_LIMIT_TENDON.value,
)
_LAST_RIGID_EQUALITY = mujoco.mjtEq.mjEQ_TENDON.value  # Those after it keep a flex's shape.
_MOST_STEPS, _TOLERANCE = 30, 1e-9
#: A planar linkage has equations that are nearly, and not exactly, empty.
_SMALLEST_SINGULAR_VALUE = 1e-6


def scalar_joints(model: mujoco.MjModel) -> np.ndarray:
    return np.flatnonzero(np.isin(model.jnt_type, _SCALAR_JOINTS))


def add_noise(
    model: mujoco.MjModel,
    qpos: np.ndarray,
    qvel: np.ndarray,
    noise: float,
    rng: np.random.Generator,
) -> None:
    """Evenly over what its limits leave each joint. Cloth and other flexes keep their shape."""
    joints = scalar_joints(model)
    if model.nflex:
        joints = joints[~np.isin(model.jnt_bodyid[joints], model.flex_vertbodyid)]
    places, is_limited = model.jnt_qposadr[joints], model.jnt_limited[joints, None]
    low, high = np.where(is_limited, model.jnt_range[joints], [-np.inf, np.inf]).T
    start = qpos[places].clip(low, high)
    moves = rng.uniform(np.maximum(-noise, low - start), np.minimum(noise, high - start))
    qpos[places] = start + moves
    qvel += rng.uniform(-noise, noise, model.nv)


def meet_constraints(
    model: mujoco.MjModel,
    scratch: mujoco.MjData,
    state: np.ndarray,
    qpos: np.ndarray,
    qvel: np.ndarray,
) -> None:
    """Move `qpos` and `qvel`, which are parts of `state`, to the nearest that break none.

    Where the constraints contradict each other, they get the best that was found.
    """
    if not (model.neq or model.tendon_limited.any()):
        return
    mujoco.mj_setState(model, scratch, state, mujoco.mjtState.mjSTATE_INTEGRATION)
    joints = scalar_joints(model)
    joints = joints[model.jnt_limited[joints]]
    places, dofs = model.jnt_qposadr[joints], model.jnt_dofadr[joints]
    low, high = model.jnt_range[joints].T
    is_free, least = np.ones(model.nv, bool), np.inf
    for _ in range(_MOST_STEPS):
        jacobian, errors, is_equality = _violations(model, scratch)
        if (worst := abs(errors).max(initial=0)) < least:
            least, qpos[:], kept = worst, scratch.qpos, jacobian[is_equality]
        if worst < _TOLERANCE:
            break
        mujoco.mj_integratePos(model, scratch.qpos, -_solve(jacobian * is_free, errors), 1)
        clipped = scratch.qpos[places].clip(low, high)
        is_free[dofs] &= (
            clipped == scratch.qpos[places]
        )  # A joint that meets its limit stays there.
        scratch.qpos[places] = clipped
    if least < np.inf:
        qvel -= _solve(kept, kept @ qvel)


def _violations(
    model: mujoco.MjModel, data: mujoco.MjData
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The Jacobian and the error of each equality and of each limit that is passed."""
    mujoco.mj_fwdPosition(model, data)
    is_equality = data.efc_type == _EQUALITY
    is_equality[is_equality] = model.eq_type[data.efc_id[is_equality]] <= _LAST_RIGID_EQUALITY
    (rows,) = np.nonzero(is_equality | (np.isin(data.efc_type, _LIMITS) & (data.efc_pos < 0)))
    jacobian = np.zeros((len(rows), model.nv))
    for row, gradient in zip(rows, jacobian, strict=True):
        mujoco.mj_mulJacTVec(model, data, gradient, (np.arange(data.nefc) == row).astype(float))
    return jacobian, data.efc_pos[rows], is_equality[rows]


def _solve(matrix: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.linalg.lstsq(matrix, values, rcond=_SMALLEST_SINGULAR_VALUE)[0]


def start_pose(model: mujoco.MjModel) -> mujoco.MjData:
    """The first keyframe, or else the default pose, made valid and without noise."""
    data, state = mujoco.MjData(model), mujoco.mjtState.mjSTATE_INTEGRATION
    mujoco.mj_resetDataKeyframe(model, data, 0)
    add_noise(model, data.qpos, data.qvel, 0, np.random.default_rng(0))
    mujoco.mj_getState(model, data, row := np.empty(mujoco.mj_stateSize(model, state)), state)
    meet_constraints(model, mujoco.MjData(model), row, data.qpos, data.qvel)
    mujoco.mj_fwdPosition(model, data)
    return data


def around_start(model: mujoco.MjModel, ranges: np.ndarray) -> np.ndarray:
    """Ranges of controls whose middles hold the start pose, and which cover `ranges`."""
    start = start_pose(model)
    # A keyframe's own controls may allow for gravity.
    controls = start.ctrl if start.ctrl.any() else holding_controls(model, start)
    middles = controls.clip(*ranges.T)[:, None]
    return middles + abs(ranges - middles).max(axis=1, keepdims=True) * [-1, 1]
