"""From a URDF to a MuJoCo model that can be trained.

MuJoCo reads the links and the joints. It finds no `package://` mesh, adds no actuator, and welds
the base to the world.
"""

import math
import re
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import mujoco
import numpy as np

from sb3_mujoco.envs.actuators import SPEED_LIMIT
from sb3_mujoco.envs.batch.poses import scalar_joints, start_pose
from sb3_mujoco.envs.bodies import is_free, lowest_point
from sb3_mujoco.envs.tasks.locomotion.legs import find_legs
from sb3_mujoco.envs.templates.meshes import converted, find_mesh
from sb3_mujoco.envs.templates.robots import seen_from
from sb3_mujoco.errors import ConfigError

#: A servo gives its full force at this distance from its target: in radians, or a share of a slide.
_ERROR_AT_FULL_FORCE = 0.25
#: In the time of so many physics steps, a servo's swing advances by a radian at most.
_STEPS_FOR_A_RADIAN = 5
_WHEEL_SPEED = 10.0  # rad/s, where the file gives none
_MOBILE_PARTS = re.compile(
    "wheel|caster|foot|ankle|knee|(?<![a-z])leg|rotor|propeller", re.IGNORECASE
)


class Converted(NamedTuple):
    spec: mujoco.MjSpec
    xml: str
    #: The meshes that had to be converted.
    files: dict[Path, bytes]
    #: What was chosen, in sentences.
    choices: list[str]


def read_robot(file: Path) -> ElementTree.Element | None:
    """None unless `file` is a URDF, whatever its name ends with."""
    try:
        root = ElementTree.parse(file).getroot()
    except ElementTree.ParseError:
        return None  # MuJoCo's own reader is less strict, and says what is wrong.
    return root if root.tag == "robot" else None


def convert(robot: ElementTree.Element, urdf: Path, xml: Path, base: str | None) -> Converted:
    """`xml` is where the model will be written. `base` is `free`, `fixed`, or None to guess."""
    if any("xacro}" in each.tag for each in robot.iter()) or "${" in str(_attributes(robot)):
        raise ConfigError("it still has xacro's macros. Run `xacro` on it first.")
    if not robot.findall("link"):
        raise ConfigError("it has no links.")
    choices: list[str] = []
    if not robot.findall("link/collision") and robot.findall("link/visual"):
        choices.append("It has no collision shapes, so its visual ones collide.")
        for visual in robot.findall("link/visual"):
            visual.tag = "collision"
    meshes, files = _take_meshes(robot, urdf, xml.with_name(f"{xml.stem}_meshes"))
    if files:
        choices.append(f"MuJoCo cannot read {len(files)} of its meshes, so they became STL hulls.")
    spec = _load(robot, {name: files.get(x) or x.read_bytes() for name, x in meshes.items()})
    choices += _place_base(spec, robot, base)
    choices += _add_actuators(spec, robot, _walking_load(spec.compile()))
    choices += _exclude_overlaps(spec)
    spec.compile()
    return Converted(spec, _written(spec, meshes, xml.parent), files, choices)


def _attributes(robot: ElementTree.Element) -> list[dict[str, str]]:
    return [each.attrib for joint in robot.findall("joint") for each in joint.iter()]


def _take_meshes(
    robot: ElementTree.Element, urdf: Path, folder: Path
) -> tuple[dict[str, Path], dict[Path, bytes]]:
    """Gives each collision mesh a short name. Returns the file of each name, and the new files."""
    compiler = robot.find("mujoco/compiler")
    meshdir = "" if compiler is None else compiler.get("meshdir", "")
    names: dict[Path, str] = {}
    meshes, files = {}, dict[Path, bytes]()
    for mesh in robot.findall("link/collision/geometry/mesh"):
        if (file := find_mesh(mesh.get("filename", ""), urdf, meshdir)) not in names:
            content = converted(file)
            suffix = file.suffix.lower() if content is None else ".stl"
            names[file] = name = f"{len(names)}_{re.sub('[^A-Za-z0-9]', '_', file.stem)}{suffix}"
            meshes[name] = file if content is None else folder / name
            files |= {} if content is None else {folder / name: content}
        mesh.set("filename", names[file])
    return meshes, files


def _load(robot: ElementTree.Element, assets: dict[str, bytes]) -> mujoco.MjSpec:
    """Links may lack a mass or have an inertia that no body has, and those are mended."""
    for link in robot.findall("link"):
        for part in (*link.findall("visual"), *link.findall("collision/material")):
            for owner in (x for x in (link, *link) if part in x):
                owner.remove(part)
        for collision in link.findall("collision"):
            collision.attrib.pop("name", None)  # They need not be unique in a URDF.
    for extra in (*robot.findall("mujoco"), *robot.findall("material")):
        robot.remove(extra)
    spec = mujoco.MjSpec.from_string(ElementTree.tostring(robot, "unicode"), assets=assets)
    spec.compiler.balanceinertia, spec.compiler.fusestatic = True, False
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    for body in spec.bodies[1:]:
        _mend_inertia(body)
    for mesh in spec.meshes:
        mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_CONVEX
    spec.compiler.boundmass, spec.compiler.boundinertia = 1e-4, 1e-8
    return spec


def _mend_inertia(body: mujoco.MjsBody) -> None:
    if not math.isnan(body.fullinertia[0]):
        xx, yy, zz, xy, xz, yz = body.fullinertia
        if (least := np.linalg.eigvalsh([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])[0]) < 1e-9:
            body.fullinertia[:3] += 1e-8 - least


def _place_base(spec: mujoco.MjSpec, robot: ElementTree.Element, base: str | None) -> list[str]:
    root, *others = spec.worldbody.bodies
    floating = [x for x in spec.joints if x.type == mujoco.mjtJoint.mjJNT_FREE]
    is_tied = robot.find("link[@name='world']") is not None
    for joint in floating:
        root = joint.parent
        spec.delete(joint)
    reason = "as --base says"
    if base is None:
        sign = "a floating joint" if floating else _sign_of_moving_about(spec.compile())
        base = "free" if sign and (floating or not is_tied) else "fixed"
        reason = f"since it has {sign}" if sign else "since it has no legs or wheels"
        reason = "since the file ties it to the world" if sign and base == "fixed" else reason
        reason += f". --base {'fixed' if base == 'free' else 'free'} changes that"
    if base == "free":
        if root.joints or others or root.parent != spec.worldbody:
            raise ConfigError("its base is joined to the world, and so cannot be freed.")
        root.add_freejoint(name=f"{root.name}_floating")
        model = spec.compile()
        root.pos[2] -= lowest_point(model, start_pose(model), model.geom_bodyid > 0)
    return [f"Its base is {base}, {reason}."]


def _sign_of_moving_about(model: mujoco.MjModel) -> str:
    """Parts with such names, or several limbs that hang far below the base."""
    if model.njnt < 2 or not model.ngeom:
        return ""
    moving = [model.body(body).name for body in np.flatnonzero(model.body_treeid >= 0)]
    joints = [model.joint(joint).name for joint in range(model.njnt)]
    if found := _MOBILE_PARTS.search(" ".join(moving + joints)):
        return f"a part named '{found[0]}'"
    heights = start_pose(model).xpos[:, 2]
    lowest = [heights[model.body_treeid == tree].min() for tree in range(model.ntree)]
    hanging = (np.array(lowest) < -0.5 * np.ptp(heights)) & (model.tree_dofnum > 1)
    is_hand = any(re.search("finger|thumb", name, re.IGNORECASE) for name in moving)
    return "legs" if hanging.sum() > 1 and not is_hand else ""


def _walking_load(model: mujoco.MjModel) -> float | None:
    """The weight times the height of a robot that stands on legs. None for any other."""
    if not (model.njnt and is_free(model, root := int(model.jnt_bodyid[0]))):
        return None
    try:
        find_legs(model, data := start_pose(model), root, None)
    except ConfigError:
        return None
    return model.body_subtreemass[root] * -model.opt.gravity[2] * data.subtree_com[root, 2]


def _add_actuators(
    spec: mujoco.MjSpec, robot: ElementTree.Element, load: float | None
) -> list[str]:
    """A joint that mimics another is driven through that one.

    With the `load` of legs it gets plain motors, around which `Locomotion` closes its own loops.
    """
    model, entries = spec.compile(), {x.get("name"): x for x in robot.findall("joint")}
    counts = dict.fromkeys(("position servo", "velocity servo", "motor"), 0)
    guessed = []
    for index in scalar_joints(model).tolist():
        joint = spec.joint(model.joint(index).name)
        if (entry := entries.get(joint.name)) is None:  # a part of a planar joint
            continue
        limit = entry.find("limit")
        effort, speed = (
            0 if limit is None else abs(float(limit.get(key, 0))) for key in ("effort", "velocity")
        )
        if not effort:
            guessed.append(joint.name)
            effort = _force_to_carry(model, index)
            joint.actfrcrange, joint.actfrclimited = [-effort, effort], True
        low, high = model.jnt_range[index]
        is_slide = joint.type == mujoco.mjtJoint.mjJNT_SLIDE
        stiffness = effort / _ERROR_AT_FULL_FORCE / (high - low if is_slide and low < high else 1)
        # A motor's rotor, which a URDF leaves out. Without one, light links make the servo shake.
        joint.armature = (
            min(stiffness, load or math.inf) * (_STEPS_FOR_A_RADIAN * model.opt.timestep) ** 2
        )
        if entry.find("mimic") is not None:
            continue
        if speed:
            spec.add_numeric(name=joint.name + SPEED_LIMIT, data=[speed], size=1)
        actuator = spec.add_actuator(name=joint.name, target=joint.name)
        actuator.trntype, actuator.forcerange = mujoco.mjtTrn.mjTRN_JOINT, [-effort, effort]
        if not model.jnt_limited[index] and (is_slide or _MOBILE_PARTS.search(joint.name)):
            speed = speed or (1 if is_slide else _WHEEL_SPEED)
            actuator.set_to_velocity(kv=effort / speed / _ERROR_AT_FULL_FORCE)
            actuator.ctrlrange = [-speed, speed]
            counts["velocity servo"] += 1
        elif load:
            actuator.ctrlrange = [-effort, effort]
            counts["motor"] += 1
        else:
            actuator.set_to_position(kp=stiffness, dampratio=1)
            actuator.ctrlrange = [low, high] if low < high else [-math.pi, math.pi]
            counts["position servo"] += 1
    if not spec.actuators:
        raise ConfigError("it has no joint that a motor could turn or slide.")
    kinds = " and ".join(f"{count} {kind}(s)" for kind, count in counts.items() if count)
    choices = [f"It got {kinds}, with the ranges and the efforts of its joints."]
    if guessed:
        some = ", ".join(guessed[:3]) + (f" and {len(guessed) - 3} more" if guessed[3:] else "")
        choices.append(f"It gives no effort for {some}. Each got enough to lift twice its load.")
    return choices


def _force_to_carry(model: mujoco.MjModel, joint: int) -> float:
    """Twice the weight of what hangs on it, held out straight."""
    body, data = model.jnt_bodyid[joint], start_pose(model)
    lever = np.linalg.norm(data.subtree_com[body] - data.xanchor[joint])
    is_slide = model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_SLIDE.value
    weight = model.body_subtreemass[body] * np.linalg.norm(model.opt.gravity)
    return float(f"{2 * weight * (1 if is_slide else max(lever, 0.05)):.2g}")


def _exclude_overlaps(spec: mujoco.MjSpec) -> list[str]:
    """Shapes that overlap at the start would push the robot apart, or jam its joints."""
    model = spec.compile()
    model.geom_margin[:] = 1e-3
    mujoco.mj_setConst(model, mujoco.MjData(model))
    touching = model.geom_bodyid[start_pose(model).contact.geom]
    pairs = sorted({tuple(sorted(pair)) for pair in touching.tolist()})
    for one, other in pairs:
        spec.add_exclude(bodyname1=model.body(one).name, bodyname2=model.body(other).name)
    return [f"{len(pairs)} pair(s) of its links overlap at the start, and never collide."][
        : len(pairs)
    ]


def _written(spec: mujoco.MjSpec, meshes: dict[str, Path], folder: Path) -> str:
    """`spec` must have been compiled since its last change."""
    root = ElementTree.fromstring(spec.to_xml())
    for compiler in root.iter("compiler"):  # The file's rounding can upset an inertia again.
        compiler.set("balanceinertia", "true")
    for mesh in root.iter("mesh"):
        mesh.set("file", seen_from(folder, meshes[mesh.attrib["file"]]))
    return ElementTree.tostring(root, "unicode") + "\n"
