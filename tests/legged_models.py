"""Small legged models, whose right answers follow from their numbers."""

from pathlib import Path

THIGH = SHIN = 0.2
FOOT_RADIUS = 0.02


def _link(name, pos, axis, limits, inside="", length=0.0):
    shape = (
        f'<geom type="capsule" fromto="0 0 0 0 0 {0.04 - length}" size="0.012" mass="0.3"/>'
        if length
        else '<inertial pos="0 0 0" mass="0.2" diaginertia="1e-4 1e-4 1e-4"/>'
    )
    joint = f'<joint name="{name}" axis="{axis}" range="{limits}"/>'
    return f'<body name="{name}" pos="{pos}">{joint}{shape}{inside}</body>'


def _model(trunk, joints, euler, actuator, extra):
    motors = "".join(f'<{actuator} name="{name}" joint="{name}"/>' for name in joints)
    return f"""<mujoco><compiler angle="radian"/>
    <default><joint armature="0.01" damping="0.1"/></default>
    <worldbody><body name="trunk" pos="0 0 1" euler="0 0 {euler}"><freejoint/>{trunk}</body>
    </worldbody><actuator>{motors}</actuator>{extra}</mujoco>"""


def quadruped(euler=0.0, actuator='motor gear="2" ctrlrange="-10 10"', extra="", rows=(0.2, -0.2)):
    """Straight legs, no floor and no keyframe. Its right knees have their axes the other way."""
    legs, joints = "", []
    for row, x in enumerate(rows):
        for side, y in (("right", -0.12), ("left", 0.12)):
            name = f"{side}{row}"
            foot = f'<geom name="{name}_foot" pos="0 0 {-SHIN}" size="{FOOT_RADIUS}" mass="0.05"/>'
            knee = ("0 1 0", "-2.6 0") if y > 0 else ("0 -1 0", "0 2.6")
            leg = _link(f"{name}_knee", f"0 0 {-THIGH}", *knee, foot, SHIN)
            leg = _link(f"{name}_pitch", "0 0 0", "0 1 0", "-2 2", leg, THIGH)
            legs += _link(f"{name}_roll", f"{x} {y} 0", "1 0 0", "-0.7 0.7", leg)
            joints += [f"{name}_{part}" for part in ("roll", "pitch", "knee")]
    body = '<geom type="box" size="0.22 0.07 0.04" mass="6"/>'
    tail = _link("tail", "-0.3 0 0.2", "0 0 1", "-1 1", "", 0.1)
    return _model(body + legs + tail, [*joints, "tail"], euler, actuator, extra)


def biped(euler=0.0):
    """Its legs hang from a waist, and its hands reach below its hips."""
    legs, arms, joints = "", "", ["waist"]
    for side, y in (("left", 0.08), ("right", -0.08)):
        leg = '<geom type="box" pos="0.02 0 -0.03" size="0.07 0.03 0.01" mass="0.2"/>'
        for part, z, axis, limits, length in (
            ("ankle_roll", 0, "1 0 0", "-0.5 0.5", 0),
            ("ankle", -SHIN, "0 1 0", "-1 1", 0),
            ("knee", -THIGH, "0 1 0", "0 2.4", SHIN),
            ("pitch", 0, "0 1 0", "-2 2", THIGH),
            ("roll", 0, "1 0 0", "-0.7 0.7", 0),
        ):
            leg = _link(
                f"{side}_{part}", f"0 {y * (part == 'roll')} {z}", axis, limits, leg, length
            )
            joints.append(f"{side}_{part}")
        legs += leg
        arms += _link(f"{side}_arm", f"0 {2.2 * y} 0.1", "0 1 0", "-2 2", "", 0.35)
        joints.append(f"{side}_arm")
    trunk = '<geom type="box" size="0.05 0.1 0.08" mass="4"/>'
    trunk += arms + _link("waist", "0 0 -0.15", "0 0 1", "-1 1", legs)
    return _model(trunk, joints, euler, 'position kp="60" kv="1" forcerange="-30 30"', "")


def write_task(xml, body="", name="Walker"):
    """Gives the env's id."""
    Path(f"{name}.xml").write_text(xml)
    code = (
        f"import sb3_mujoco as sm\nclass {name}(sm.Locomotion):\n    xml = '{name}.xml'\n{body}\n"
    )
    Path(f"{name.lower()}.py").write_text(code)
    return f"{name.lower()}.py:{name}"
