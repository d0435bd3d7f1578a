"""The changes that `Locomotion` makes to a maker's model."""

import math

import mujoco
import numpy as np

from sb3_mujoco.envs.bodies import floor_under
from sb3_mujoco.envs.tasks.locomotion import motors
from sb3_mujoco.envs.tasks.locomotion.robot import Robot
from sb3_mujoco.envs.tasks.locomotion.shapes import solid_geoms
from sb3_mujoco.errors import ConfigError

#: The names of what is added. Each foot has a site too.
TRUNK, GYRO, VELOCITY = "locomotion_trunk", "locomotion_gyro", "locomotion_velocity"
SOLE = "locomotion_sole_{}"
#: The bit of contype and conaffinity with which the ground that is added collides.
GROUND = 1 << 30
CHEAP_TIMESTEP = 0.005
_FEWEST_ITERATIONS = 10  # A model for MJX may have 1, which holds only at its own timestep.
_HIDDEN_GROUP = 5
_HEAVY = 0.2  # as a share of the whole robot
_Obj = mujoco.mjtObj


def name_everything(spec: mujoco.MjSpec) -> None:
    """Ids change as parts go, and names do not."""
    for kind, objects in (("body", spec.bodies), ("joint", spec.joints)):
        for index, each in enumerate(objects):
            each.name = each.name or f"unnamed_{kind}_{index}"


def compiled(spec: mujoco.MjSpec, *, with_looks: bool) -> mujoco.MjModel:
    """Without looks, `spec` loses the geoms that only serve the eye, and keeps their masses.

    A maker's meshes take up to hundreds of MB, and an env has several copies of its model.
    """
    collides = any(x.contype | x.conaffinity for x in spec.geoms if x.parent != spec.worldbody)
    before = spec.compiler.discardvisual
    spec.compiler.discardvisual = before or (not with_looks and bool(collides or spec.pairs))
    model = spec.compile()
    spec.compiler.discardvisual = before
    return model


def equip(spec: mujoco.MjSpec, robot: Robot) -> None:
    """With PD loops, sensors and a floor. `spec` is what the robot's model was compiled from."""
    motors.install(spec, robot.motors)
    _add_site(spec, robot, TRUNK, robot.trunk, robot.data.xpos[robot.trunk])
    for index, (leg, sole) in enumerate(zip(robot.legs, robot.soles, strict=True)):
        _add_site(spec, robot, SOLE.format(index), leg.foot, sole.point)
    kinds = {GYRO: mujoco.mjtSensor.mjSENS_GYRO, VELOCITY: mujoco.mjtSensor.mjSENS_VELOCIMETER}
    for name, kind in kinds.items():
        spec.add_sensor(name=name, type=kind, objtype=_Obj.mjOBJ_SITE, objname=TRUNK)
    geoms, model = spec.geoms, robot.model
    for geom in solid_geoms(model, np.flatnonzero(model.body_rootid == robot.root)):
        geoms[geom].conaffinity |= GROUND
    # The scale of the view. A terrain would make it far too wide, and some makers' is too near.
    spec.stat.extent, spec.stat.center = 3 * robot.size, robot.data.subtree_com[robot.root]
    spec.visual.global_.azimuth, spec.visual.global_.elevation = robot.heading + 120, -15
    for key in spec.keys:
        spec.delete(key)


def _add_site(spec: mujoco.MjSpec, robot: Robot, name: str, body: int, point: np.ndarray) -> None:
    """While the robot stands, the site's axes point forward, to the left and up."""
    turn, quat = robot.data.xmat[body].reshape(3, 3), np.empty(4)
    mujoco.mju_mat2Quat(quat, (turn.T @ robot.axes).ravel())
    place = (point - robot.data.xpos[body]) @ turn
    spec.bodies[body].add_site(
        name=name, pos=place, quat=quat, group=_HIDDEN_GROUP, size=[1e-3] * 3
    )


def joint_limits(model: mujoco.MjModel, joints: list[int]) -> np.ndarray:
    return np.where(model.jnt_limited[joints, None], model.jnt_range[joints], [-np.inf, np.inf]).T


def floor_height(robot: Robot) -> float | None:
    """Of the model's own floor."""
    model = robot.model
    is_field = model.geom_type == mujoco.mjtGeom.mjGEOM_HFIELD.value
    if (model.geom_contype | model.geom_conaffinity)[is_field].any():
        raise ConfigError(
            "the model has a height field, and the task knows the heights only of its own ground. "
            "Take a scene with a flat floor, and set `terrain` to rough."
        )
    return floor_under(robot.model, robot.data, [x for sole in robot.soles for x in sole.geoms])


def add_floor(spec: mujoco.MjSpec) -> None:
    tiles = spec.add_texture(name="locomotion_floor", width=64, height=64)
    tiles.type, tiles.builtin = mujoco.mjtTexture.mjTEXTURE_2D, mujoco.mjtBuiltin.mjBUILTIN_CHECKER
    tiles.rgb1, tiles.rgb2 = [0.2, 0.3, 0.4], [0.3, 0.4, 0.5]
    material = spec.add_material(name=tiles.name, texuniform=True, texrepeat=[2, 2])
    material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = tiles.name
    floor = spec.worldbody.add_geom(name=tiles.name, material=tiles.name, condim=3, group=0)
    floor.type, floor.size = mujoco.mjtGeom.mjGEOM_PLANE, [0, 0, 0.1]
    floor.contype, floor.conaffinity, floor.rgba = GROUND, 0, [0.5, 0.5, 0.5, 1]
    spec.worldbody.add_light(pos=[0, 0, 4], type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL)


def simplify(spec: mujoco.MjSpec, robot: Robot, frame: float, *, whole_feet: bool) -> None:
    """Only the soles collide, and not with each other. What the robot holds still becomes rigid.

    The friction keeps its maker's form: with another, what is learned is worse on the full model.

    :param frame: the seconds of one.
    :param whole_feet: all that moves with a foot collides, as the edges of stairs need.
    """
    model, option = robot.model, spec.option
    option.timestep = max(option.timestep, frame / math.ceil(frame / CHEAP_TIMESTEP - 1e-9))
    option.integrator, option.noslip_iterations = mujoco.mjtIntegrator.mjINT_IMPLICITFAST, 0
    option.iterations = max(option.iterations, _FEWEST_ITERATIONS)
    touching = [x for part in (robot.legs if whole_feet else robot.soles) for x in part.geoms]
    is_own = model.body_rootid[model.geom_bodyid] == robot.root
    kept = ~is_own | np.isin(np.arange(model.ngeom), touching)
    for pair in spec.pairs:
        geoms = [model.geom(x).id for x in (pair.geomname1, pair.geomname2)]
        if is_own[geoms].all() or not kept[geoms].all():
            spec.delete(pair)
    for geom, is_robots, is_kept in zip(spec.geoms, is_own, kept, strict=True):
        if is_robots:
            geom.conaffinity = (geom.conaffinity | geom.contype) * int(is_kept)
            geom.contype, geom.condim = 0, min(geom.condim, 3)
    _weld_held_joints(spec, robot)


def _weld_held_joints(spec: mujoco.MjSpec, robot: Robot) -> None:
    """But not those that a tendon or an equality needs, nor a waist: a torso makes it give way."""
    model, data = robot.model, robot.data
    held = np.setdiff1d(robot.motors.joints, robot.moving)
    needed = [*model.wrap_objid[model.wrap_type == mujoco.mjtWrap.mjWRAP_JOINT.value]]
    needed += [*held[model.body_subtreemass[model.jnt_bodyid[held]] > _HEAVY * robot.mass]]
    is_of_joints = model.eq_type == mujoco.mjtEq.mjEQ_JOINT.value
    needed += [*model.eq_obj1id[is_of_joints], *model.eq_obj2id[is_of_joints]]
    loose = np.setdiff1d(np.arange(model.njnt), np.setdiff1d(held, needed))
    gone = set()
    for body in np.setdiff1d(model.jnt_bodyid[held], model.jnt_bodyid[loose]).tolist():
        link, parent = spec.body(model.body(body).name), model.body_parentid[body]
        turn = data.xmat[parent].reshape(3, 3)
        link.set_frame(link.parent.add_frame())
        link.pos = (data.xpos[body] - data.xpos[parent]) @ turn
        link.alt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
        mujoco.mju_mat2Quat(link.quat, (turn.T @ data.xmat[body].reshape(3, 3)).ravel())
        gone |= {(_Obj.mjOBJ_JOINT, joint.name) for joint in link.joints}
    drives = [x for x in spec.actuators if (_Obj.mjOBJ_JOINT, x.target) in gone]
    joints = [spec.joint(name) for _, name in gone]
    gone |= {(_Obj.mjOBJ_ACTUATOR, x.name) for x in drives}
    sensors = [x for x in spec.sensors if (x.objtype, x.objname) in gone]
    for each in (*sensors, *drives, *joints):
        spec.delete(each)
