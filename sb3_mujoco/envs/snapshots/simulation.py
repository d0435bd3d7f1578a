"""The state of a MuJoCo simulation, as named arrays."""

from typing import TypedDict

import mujoco
import numpy as np

from sb3_mujoco.errors import SnapshotError

# What MuJoCo integrates from (mjSTATE_INTEGRATION), by name, so that no version's packing matters.
_INTEGRATION_FIELDS = """
    qpos qvel act qacc_warmstart ctrl qfrc_applied xfrc_applied eq_active mocap_pos mocap_quat
    userdata plugin_state history
""".split()
# What rewards, observations and cameras read. After `mj_step` these are one substep old, so
# recomputing them would change the next reward of Ant and Humanoid.
_DERIVED_FIELDS = """
    qacc act_dot sensordata xpos xquat xmat xipos ximat xanchor xaxis geom_xpos geom_xmat site_xpos
    site_xmat cam_xpos cam_xmat light_xpos light_xdir subtree_com subtree_linvel subtree_angmom
    cinert cvel cacc cfrc_int cfrc_ext ten_length ten_velocity actuator_length actuator_velocity
    actuator_force qfrc_actuator qfrc_constraint
""".split()
#: What tasks change at reset, and what domain randomization commonly does.
MODEL_FIELDS = """
    body_pos body_quat body_mass body_inertia dof_damping geom_pos geom_size geom_friction geom_rgba
    site_pos site_size site_rgba light_pos mat_rgba wrap_prm hfield_data actuator_gear
""".split()


class Simulation(TypedDict):
    time: float
    warnings: np.ndarray
    model: dict[str, np.ndarray]
    data: dict[str, np.ndarray]


def get_simulation(model: mujoco.MjModel, data: mujoco.MjData) -> Simulation:
    return {
        "time": data.time,
        "warnings": data.warning.number.copy(),
        "model": _copy(model, MODEL_FIELDS),
        "data": _copy(data, _INTEGRATION_FIELDS + _DERIVED_FIELDS),
    }


def set_simulation(model: mujoco.MjModel, data: mujoco.MjData, state: Simulation) -> None:
    if state["data"]["qpos"].shape != data.qpos.shape:
        raise SnapshotError("This snapshot is of another task's simulation.")
    _paste(model, state["model"])
    _paste(data, state["data"])
    data.time = state["time"]
    mujoco.mj_forward(model, data)  # for contacts and constraints, which dm_control's step reuses
    _paste(data, state["data"])
    data.warning.number[:] = 0
    if len(state["warnings"]) == len(data.warning.number):
        data.warning.number[:] = state["warnings"]


def _copy(source: object, fields: list[str]) -> dict[str, np.ndarray]:
    return {name: getattr(source, name).copy() for name in fields if hasattr(source, name)}


def _paste(target: object, arrays: dict[str, np.ndarray]) -> None:
    for name, array in arrays.items():
        if hasattr(target, name):
            getattr(target, name)[...] = array
