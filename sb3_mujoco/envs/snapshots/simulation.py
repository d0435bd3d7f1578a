"""The state of a MuJoCo simulation, as named arrays."""

import copy
import functools
import operator
from collections.abc import Sequence
from typing import NotRequired, TypedDict

import mujoco
import numpy as np

from sb3_mujoco.errors import SnapshotError

# What MuJoCo integrates from (mjSTATE_INTEGRATION), by name, so that no version's packing matters.
_INTEGRATION_FIELDS = """
    qpos qvel act qacc_warmstart ctrl qfrc_applied xfrc_applied eq_active mocap_pos mocap_quat
    userdata plugin_state history plastic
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
# Arrays of these kinds are left out if they are large.
_ASSETS, _LARGE_BYTES = ("mesh_", "tex_", "skin_", "bvh_", "oct_"), 64_000
_SETTINGS = ("opt", "stat", "vis.headlight")
#: The engine skips each of these forces until `mj_setConst` has found a use of it.
_FLAGS = ("flg_adhesion", "flg_gravcomp", "flg_surfacevel")
_SLEEP_FIELDS = """
    tree_asleep tree_awake body_awake body_awake_ind parent_awake_ind dof_awake_ind
    ntree_awake nbody_awake nparent_awake nv_awake
""".split()


class RestOfModel(TypedDict):
    """All of a model beside `MODEL_FIELDS`. Only the same version of MuJoCo can read it."""

    version: str
    #: Its several hundred arrays, end to end, and the bytes of each.
    arrays: np.ndarray
    sizes: np.ndarray
    settings: dict[str, np.ndarray]


class Simulation(TypedDict):
    time: float
    warnings: np.ndarray
    model: dict[str, np.ndarray]
    rest_of_model: NotRequired[RestOfModel]
    data: dict[str, np.ndarray]
    flags: NotRequired[dict[str, bool]]
    #: Only if the model lets bodies sleep.
    sleep: NotRequired[dict[str, np.ndarray | int]]


def get_simulation(
    model: mujoco.MjModel,
    data: mujoco.MjData,
    fields: Sequence[str] | None = None,
    outputs: Sequence[str] = _DERIVED_FIELDS,
) -> Simulation:
    """:param fields: those of the model that can differ from the compiled one. By default, all.
    :param outputs: what is read of all that a step computes.
    """
    state: Simulation = {
        "time": data.time,
        "warnings": data.warning.number.copy(),
        "model": {
            x: field_of(model, x).copy() for x in (MODEL_FIELDS if fields is None else fields)
        },
        "data": {
            x: getattr(data, x).copy() for x in (*_INTEGRATION_FIELDS, *outputs) if hasattr(data, x)
        },
        "flags": {name: getattr(model, name) for name in _FLAGS},
    }
    if fields is None:
        state["rest_of_model"] = _get_rest_of_model(model)
    if model.opt.enableflags & mujoco.mjtEnableBit.mjENBL_SLEEP.value:
        state["sleep"] = {name: copy.copy(getattr(data, name)) for name in _SLEEP_FIELDS}
    return state


def set_simulation(model: mujoco.MjModel, data: mujoco.MjData, state: Simulation) -> None:
    if state["data"]["qpos"].shape != data.qpos.shape:
        raise SnapshotError("This snapshot is of another task's simulation.")
    if (rest := state.get("rest_of_model")) and rest["version"] == mujoco.__version__:
        _set_rest_of_model(model, rest)
    for name, values in state["model"].items():
        set_field(model, name, values)
    for name in _FLAGS:
        setattr(model, name, state.get("flags", {}).get(name, getattr(model, name)))
    if sleep := state.get("sleep"):
        _wake_all(model, data)
    _paste(data, state["data"])
    data.time = state["time"]
    mujoco.mj_forward(model, data)  # for contacts and constraints, which dm_control's step reuses
    _paste(data, state["data"])
    for name in _SLEEP_FIELDS if sleep else ():
        setattr(data, name, state["sleep"][name])
    data.warning.number[:] = 0
    if len(state["warnings"]) == len(data.warning.number):
        data.warning.number[:] = state["warnings"]


def _wake_all(model: mujoco.MjModel, data: mujoco.MjData) -> None:
    """MuJoCo computes nothing for a tree that sleeps, and static bodies only at a reset."""
    mujoco.mj_resetData(model, data)
    data.qvel[:] = 1
    mujoco.mj_kinematics(model, data)


def _get_rest_of_model(model: mujoco.MjModel) -> RestOfModel:
    arrays = _other_arrays(model)
    return {
        "version": mujoco.__version__,
        "arrays": np.frombuffer(b"".join(map(np.ndarray.tobytes, arrays)), np.uint8),
        "sizes": np.array([array.nbytes for array in arrays]),
        "settings": {name: np.array(get(model)) for name, get in _setting_getters().items()},
    }


def _set_rest_of_model(model: mujoco.MjModel, rest: RestOfModel) -> None:
    arrays = _other_arrays(model)
    if [array.nbytes for array in arrays] != rest["sizes"].tolist():
        raise SnapshotError("This snapshot is of a model with other parts.")
    for array, content in zip(
        arrays, np.split(rest["arrays"], rest["sizes"].cumsum()), strict=False
    ):
        if array.flags.writeable:
            array.reshape(-1).view(np.uint8)[:] = content
    for path, value in rest["settings"].items():
        group, _, name = path.rpartition(".")
        setattr(operator.attrgetter(group)(model), name, value if value.ndim else value.item())


def _other_arrays(model: mujoco.MjModel) -> list[np.ndarray]:
    named = ((name, getattr(model, name)) for name in _other_names())
    return [x for name, x in named if x.nbytes <= _LARGE_BYTES or not name.startswith(_ASSETS)]


@functools.cache
def _blank_model() -> mujoco.MjModel:
    return mujoco.MjModel.from_xml_string("<mujoco/>")


@functools.cache
def _other_names() -> list[str]:
    names = _fields_of(_blank_model(), np.ndarray)
    return [name for name in names if name not in MODEL_FIELDS]


@functools.cache
def _setting_getters() -> dict[str, "operator.attrgetter[object]"]:
    return {
        f"{group}.{name}": operator.attrgetter(f"{group}.{name}")
        for group in _SETTINGS
        for name in _fields_of(operator.attrgetter(group)(_blank_model()), np.ndarray, int, float)
    }


def _fields_of(struct: object, *kinds: type) -> list[str]:
    return [
        n for n in dir(struct) if not n.startswith("_") and isinstance(getattr(struct, n), kinds)
    ]


def field_of(model: mujoco.MjModel, name: str) -> np.ndarray:
    """As `mujoco.batch` names it. It is a view, but for options that are a single number."""
    if name.startswith("opt."):
        return np.asarray(getattr(model.opt, name[4:]))
    if name == "bvh_aabb":  # The meshes' bounding volumes, which are many, follow the bodies'.
        return model.bvh_aabb[: max(0, (model.body_bvhadr + model.body_bvhnum).max())]
    return getattr(model, name)


def set_field(model: mujoco.MjModel, name: str, values: np.ndarray) -> None:
    if name.startswith("opt."):
        setattr(model.opt, name[4:], values if values.ndim else values.item())
    else:
        getattr(model, name)[: len(values)] = values


def _paste(target: object, arrays: dict[str, np.ndarray]) -> None:
    for name, array in arrays.items():
        if hasattr(target, name):
            getattr(target, name)[...] = array
