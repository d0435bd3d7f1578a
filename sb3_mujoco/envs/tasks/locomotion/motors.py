"""The PD loop of each joint: torque = stiffness (target - angle) - damping speed, within limits."""

from typing import NamedTuple

import mujoco
import numpy as np

from sb3_mujoco.envs.actuators import SPEED_LIMIT, linear_law, torque_limit

#: A motor gives its full torque up to this share of its top speed, and none at that speed.
FULL_TORQUE_UNTIL = 0.5
#: A leg's joint needs an error of so many radians for its full torque, and a held one of so many.
_LEG_ERROR, _HELD_ERROR = 0.5, 0.2
#: Damping over stiffness, in seconds: the usual one, and the most that a joint's own may cause.
_LAG, _LONGEST_LAG = 0.025, 0.05


class Motors(NamedTuple):
    """An entry for each actuator that pulls on one joint. Torques and angles are the joint's."""

    actuators: np.ndarray
    joints: np.ndarray
    stiffness: np.ndarray
    damping: np.ndarray
    top_torque: np.ndarray
    top_speed: np.ndarray


def motorized(model: mujoco.MjModel) -> dict[int, int]:
    """By joint, its motor or servo."""
    actuators = [x for x in range(model.nactuator) if linear_law(model, x)]
    return {int(model.actuator_trnid[x, 0]): x for x in actuators}


def find_motors(
    model: mujoco.MjModel, data: mujoco.MjData, moving: list[int], load: float
) -> Motors:
    """:param load: the robot's weight times its size. A leg must be about that stiff."""
    inertias = np.empty((model.nv, model.nv))
    mujoco.mj_fullM(model, data, inertias)
    # What each joint feels while all others give way. A loop with too much gain for it diverges.
    inertias, step = 1 / np.linalg.inv(inertias).diagonal(), model.opt.timestep
    rows = []
    for joint, actuator in motorized(model).items():
        dof, top_torque = model.jnt_dofadr[joint], torque_limit(model, actuator)
        *_, own_stiffness, own_damping = linear_law(model, actuator) or (0.0, 0.0)
        passive, is_held = model.dof_damping[dof], joint not in moving
        wanted = min(load, top_torque / (_HELD_ERROR if is_held else _LEG_ERROR))
        damping = max(min(_LAG * wanted - passive, inertias[dof] / step + passive), 0.0)
        stiffness = min(wanted, (damping + passive) / (2 * step))
        if is_held and own_stiffness > stiffness:
            stiffness, damping = own_stiffness, own_damping
        # Most makers' servos are too stiff for legs, which then skid. A sluggish joint needs that.
        stiffness = max(stiffness, min(own_stiffness, passive / _LONGEST_LAG))
        rows.append((actuator, joint, stiffness, damping, top_torque, _top_speed(model, joint)))
    motors = Motors(*map(np.array, zip(*rows, strict=True)))
    return motors._replace(stiffness=_rounded(motors.stiffness), damping=_rounded(motors.damping))


def _top_speed(model: mujoco.MjModel, joint: int) -> float:
    name = model.joint(joint).name + SPEED_LIMIT
    found = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_NUMERIC, name)
    return np.inf if found < 0 else float(model.numeric(found).data[0])


def _rounded(values: np.ndarray) -> np.ndarray:
    return np.array([float(f"{x:.3g}") for x in values])


def install(spec: mujoco.MjSpec, motors: Motors) -> None:
    """Each of those actuators becomes the loop, which MuJoCo then runs at each physics step."""
    actuators = spec.actuators
    for index, _, stiffness, damping, top_torque, top_speed in zip(*motors, strict=True):
        actuator = actuators[index]
        actuator.gear, actuator.inheritrange = np.eye(6)[0], 0
        actuator.gainprm[:], actuator.biasprm[:], actuator.ctrlspec = 0, 0, 0
        if np.isfinite(top_torque * top_speed):  # With a constant of 1, volts are rad/s.
            resistance = (1 - FULL_TORQUE_UNTIL) * top_speed / top_torque
            gains = [stiffness, 0, damping, 0, 0, top_speed]
            actuator.set_to_dcmotor([1, 1], resistance, controller=gains, ctrlspec=1)
        else:
            actuator.set_to_position(stiffness, damping)
        actuator.ctrllimited, actuator.ctrlrange = False, [0, 0]
        actuator.forcelimited = bool(np.isfinite(top_torque))
        actuator.forcerange = [-top_torque, top_torque] if actuator.forcelimited else [0, 0]
