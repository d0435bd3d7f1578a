"""What a model says about its controls: how far each can go, and which of them hold a pose."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import mujoco
import numpy as np

#: MJCF has no limit for a joint's speed. So it is a `<numeric>`, named as the joint and then this.
SPEED_LIMIT = "/top_speed"
_UNIT = (-1.0, 1.0)
_ON_A_JOINT = (mujoco.mjtTrn.mjTRN_JOINT.value, mujoco.mjtTrn.mjTRN_JOINTINPARENT.value)
_ON_A_TENDON = mujoco.mjtTrn.mjTRN_TENDON.value
_FIXED_GAIN, _AFFINE_BIAS = mujoco.mjtGain.mjGAIN_FIXED.value, mujoco.mjtBias.mjBIAS_AFFINE.value
_INTEGRATOR = mujoco.mjtDyn.mjDYN_INTEGRATOR.value
_HINGE, _SLIDE = mujoco.mjtJoint.mjJNT_HINGE.value, mujoco.mjtJoint.mjJNT_SLIDE.value


class _Control(NamedTuple):
    """It is `offset + slope * x`, for a length that it asks of `actuator`, or a force."""

    index: int  # type: ignore[assignment]
    actuator: int
    is_servo: bool
    slope: float
    offset: float = 0.0


def control_ranges(model: mujoco.MjModel, *, from_limits: bool = True) -> np.ndarray:
    """[controls, 2]: each `ctrlrange`. Without one, what its limits allow, or else -1 and 1."""
    is_given = model.actuator_ctrllimited.astype(bool)
    if from_limits:
        is_given |= model.actuator_ctrlrange[:, 0] < model.actuator_ctrlrange[:, 1]
    ranges = np.where(is_given[:, None], model.actuator_ctrlrange, _UNIT)
    for control in _linear_controls(model) if from_limits else ():
        limits = (_length_limits if control.is_servo else _force_limits)(model, control.actuator)
        if not is_given[control.index] and limits is not None:
            ranges[control.index] = np.sort(control.offset + control.slope * limits)
    return ranges


def holding_controls(model: mujoco.MjModel, data: mujoco.MjData) -> np.ndarray:
    """Each servo's target is where it is. The other controls are as `data` has them."""
    controls = data.ctrl.copy()
    for control in _linear_controls(model):
        if control.is_servo:
            length = data.actuator_length[model.actuator_outadr[control.actuator]]
            controls[control.index] = control.offset + control.slope * length
    return controls


def has_only_servos(model: mujoco.MjModel) -> bool:
    return sum(control.is_servo for control in _linear_controls(model)) == model.nu


class Law(NamedTuple):
    """The joint's torque is `gain * control + offset - stiffness * angle - damping * speed`."""

    gain: float
    offset: float
    stiffness: float
    damping: float


def linear_law(model: mujoco.MjModel, actuator: int) -> Law | None:
    """None unless it is a motor or a servo on one hinge or slider."""
    is_on_one = model.actuator_trntype[actuator] in _ON_A_JOINT and model.jnt_type[
        model.actuator_trnid[actuator, 0]
    ] in (_HINGE, _SLIDE)
    is_plain = (
        model.actuator_gaintype[actuator] == _FIXED_GAIN and not model.actuator_actnum[actuator]
    )
    gear, gain = _gear(model, actuator), model.actuator_gainprm[actuator, 0]
    if not (is_on_one and is_plain and gear * gain):
        return None
    is_affine = model.actuator_biastype[actuator] == _AFFINE_BIAS
    offset, by_length, by_speed = model.actuator_biasprm[actuator, :3] * is_affine
    return Law(
        *map(float, (gear * gain, gear * offset, -(gear**2) * by_length, -(gear**2) * by_speed))
    )


def torque_limit(model: mujoco.MjModel, actuator: int) -> float:
    """At its joint, for one that has a `linear_law`. It may be infinite."""
    law, forces = linear_law(model, actuator), _force_limits(model, actuator)
    limit = np.inf if forces is None else abs(forces * _gear(model, actuator)).min()
    control = model.actuator_ctrladr[actuator]
    if law and not (law.stiffness or law.damping) and model.actuator_ctrllimited[control]:
        limit = min(limit, abs(law.gain * model.actuator_ctrlrange[control]).min())
    return float(limit)


def _linear_controls(model: mujoco.MjModel) -> Iterator[_Control]:
    for actuator, first in enumerate(model.actuator_ctrladr.tolist()):
        if model.actuator_gaintype[actuator] != _FIXED_GAIN:  # Its inputs are in its own units.
            for number in range(model.actuator_ctrlnum[actuator]):
                name = mujoco.mj_actuatorInputName(model, actuator, number)
                if name in ("pos", "ff"):
                    yield _Control(first + number, actuator, name == "pos", 1.0)
            continue
        gain, (constant, by_length) = model.actuator_gainprm[actuator, 0], (0.0, 0.0)
        if model.actuator_biastype[actuator] == _AFFINE_BIAS:
            constant, by_length = model.actuator_biasprm[actuator, :2]
        if gain and model.actuator_dyntype[actuator] != _INTEGRATOR:
            slope = -by_length if by_length else 1
            yield _Control(first, actuator, bool(by_length), slope / gain, -constant / gain)


def _gear(model: mujoco.MjModel, actuator: int) -> float:
    """The one of its six numbers that counts for a hinge, a slider or a tendon."""
    return float(model.actuator_gear[model.actuator_outadr[actuator], 0])


def _force_limits(model: mujoco.MjModel, actuator: int) -> np.ndarray | None:
    """The narrower of its own, and of those of what it drives."""
    limits = []
    if model.actuator_forcelimited[actuator]:
        limits.append(model.actuator_forcerange[actuator])
    kind, driven = model.actuator_trntype[actuator], model.actuator_trnid[actuator, 0]
    if kind in _ON_A_JOINT and model.jnt_actfrclimited[driven] and _gear(model, actuator):
        limits.append(np.sort(model.jnt_actfrcrange[driven] / _gear(model, actuator)))
    if kind == _ON_A_TENDON and model.tendon_actfrclimited[driven]:
        limits.append(model.tendon_actfrcrange[driven])
    if not limits:
        return None
    lows, highs = np.transpose(limits)
    return np.array([lows.max(), highs.min()])


def _length_limits(model: mujoco.MjModel, actuator: int) -> np.ndarray | None:
    kind, driven = model.actuator_trntype[actuator], model.actuator_trnid[actuator, 0]
    limits = None
    if kind in _ON_A_JOINT:
        limits = _joint_limits(model, driven)
    elif kind == _ON_A_TENDON:
        limits = _tendon_limits(model, driven)
    if limits is not None:
        return _gear(model, actuator) * limits
    declared = model.actuator_lengthrange[model.actuator_outadr[actuator]]
    return declared if declared[0] < declared[1] else None


def _joint_limits(model: mujoco.MjModel, joint: int) -> np.ndarray | None:
    """A hinge without limits may make half a turn either way."""
    if model.jnt_type[joint] in (_HINGE, _SLIDE) and model.jnt_limited[joint]:
        return model.jnt_range[joint]
    if model.jnt_type[joint] == _HINGE:
        return model.qpos0[model.jnt_qposadr[joint]] + np.array([-math.pi, math.pi])
    return None


def _tendon_limits(model: mujoco.MjModel, tendon: int) -> np.ndarray | None:
    """Without limits of its own, a fixed tendon has those that follow from its joints'."""
    if model.tendon_limited[tendon]:
        return model.tendon_range[tendon]
    total, first = np.zeros(2), model.tendon_adr[tendon]
    for part in range(first, first + model.tendon_num[tendon]):
        is_joint = model.wrap_type[part] == mujoco.mjtWrap.mjWRAP_JOINT.value
        if not is_joint or (limits := _joint_limits(model, model.wrap_objid[part])) is None:
            return None
        total += np.sort(model.wrap_prm[part] * limits)
    return total
