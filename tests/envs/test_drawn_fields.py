"""Each draw has its effect. The truth is plain MuJoCo, on a model compiled with the drawn value."""

import functools

import gymnasium
import mujoco
import numpy as np
import pytest
from mujoco.batch import MODEL_FIELDS

import sb3_mujoco as sm
from sb3_mujoco.envs.randomization.model_fields import _can_be_drawn
from sb3_mujoco.errors import ConfigError
from tests.support import tiny

INERTIAL = '<inertial pos=".05 0 .01" quat="1 .1 0 0" mass="1" diaginertia=".02 .03 .04"/>'
XML = f"""<mujoco><compiler angle="radian"/><size nuser_body="1" nuser_jnt="1" nuser_geom="1"
 nuser_site="1" nuser_cam="1" nuser_tendon="1" nuser_actuator="1"/>
<option gravity="3 1 -9.81" density="50" viscosity=".1" cone="elliptic" tolerance="1e-14"/>
<asset><material name="paint"/></asset>
<worldbody><light name="lamp" pos="0 0 3"/><camera name="eye"/>
<geom name="floor" type="plane" size="9 9 .1" friction=".1"/>
<site name="hook" pos="0 0 2.5"/><site name="slider" pos=".3 0 2.3"/>
<body name="arm" pos="0 0 2">{INERTIAL}<site name="elbow" pos=".2 0 0"/>
 <joint name="hinge" axis="0 1 0" range="-.02 .02" damping=".1" stiffness="5" frictionloss=".1"
  springyield=".005" actuatorfrcrange="-3 3"/>
 <geom name="wing" size=".1 .2 .05" type="ellipsoid" fluidshape="ellipsoid" material="paint"/>
</body>
<body pos="1 0 2">{INERTIAL}<joint name="twin" axis="0 1 0"/></body>
<body pos="2 0 2">{INERTIAL}<joint name="rail" type="slide" axis="1 0 0"/></body>
<body name="crate" pos="0 2 .13">{INERTIAL}<freejoint/>
 <geom name="box" type="box" size=".1 .1 .1" friction=".2" margin=".002" gap=".001"
  adhesion="1"/></body>
<body pos="0 4 .13">{INERTIAL}<freejoint/>
 <geom name="foot" size=".1" contype="0" conaffinity="0"/></body>
</worldbody>
<contact><pair name="sole" geom1="floor" geom2="foot" friction=".05 .05" solreffriction=".03 1"
 margin=".002" gap=".001" adhesion="1"/></contact>
<equality><joint name="gears" joint1="twin" joint2="hinge"/></equality>
<tendon><spatial name="rope" range=".536 .542" stiffness="20" springlength=".5" damping="1"
 frictionloss=".3" springyield=".01" actuatorfrcrange="-.9 .9">
<site site="hook"/><site site="elbow"/></spatial></tendon>
<actuator><general name="servo" joint="rail" ctrlrange="-.5 .5" forcerange="-3 3" gainprm="20"
 biastype="affine" biasprm="0 -20" dyntype="filter" dynprm=".02" actrange="-.3 .3" nsample="30"
 delay=".004"/>
<motor joint="hinge" gear="2.5"/><motor tendon="rope" gear="5"/>
<general name="crank" cranksite="elbow" slidersite="slider" cranklength=".5"/>
<general name="jet" site="elbow" gear="0 0 1 0 0 0"/>
<muscle name="biceps" joint="twin" lengthrange="-1 1" force="5"/></actuator></mujoco>"""
#: Each field's object, what is added to it, and the column. Its name in an `MjSpec` may differ.
PHYSICS = """
    gravity - 1 0                       wind - 3 0
    body_mass arm .5 0                  body_inertia arm .005 1      body_gravcomp arm .5 0
    body_pos crate .2 2                 body_quat crate .2 1         body_ipos arm .05 0
    body_iquat arm .3 3
    jnt_pos hinge .05 0                 jnt_axis hinge .3 0          jnt_range hinge -.01 1
    jnt_margin hinge .01 0              jnt_stiffness hinge 9 0      jnt_stiffnesspoly hinge 50 0
    jnt_springyield hinge .2 0          jnt_actfrcrange hinge -2 1   jnt_solref hinge .05 0
    jnt_solimp hinge -.5 0
    dof_armature hinge .1 0             dof_damping hinge .5 0       dof_dampingpoly hinge .5 0
    dof_frictionloss hinge .5 0         dof_solref hinge .1 0        dof_solimp hinge -.85 0
    geom_size box .03 2                 geom_pos box .03 2           geom_quat box .1 1
    geom_friction box .3 0              geom_solref box .05 0        geom_solimp box -.5 0
    geom_margin box .01 0               geom_gap box .05 0           geom_adhesion box 5 0
    geom_surfacevel box 1 0             geom_fluid wing 9 3
    site_pos elbow .02 0                site_quat elbow .9 2
    pair_friction sole .3 0             pair_solref sole .05 0       pair_solreffriction sole .1 0
    pair_solimp sole -.5 0              pair_margin sole .01 0       pair_gap sole .05 0
    pair_adhesion sole 5 0
    eq_data gears .1 0                  eq_solref gears .1 0         eq_solimp gears -.5 0
    tendon_range rope .005 1            tendon_margin rope .003 0    tendon_stiffness rope -15 0
    tendon_stiffnesspoly rope -200 0    tendon_springyield rope .3 0 tendon_lengthspring rope .03 1
    tendon_damping rope 5 0             tendon_dampingpoly rope 50 0 tendon_armature rope 1 0
    tendon_frictionloss rope 1 0        tendon_actfrcrange rope -.4 1 tendon_solref_lim rope .05 0
    tendon_solimp_lim rope -.5 0        tendon_solref_fri rope .1 0  tendon_solimp_fri rope -.85 0
    actuator_gainprm servo -15 0        actuator_biasprm servo -90 1 actuator_dynprm servo .1 0
    actuator_ctrlrange servo -.4 1      actuator_forcerange servo -2 1 actuator_actrange servo -.2 1
    actuator_gear servo 1 0             actuator_damping servo 2 0   actuator_dampingpoly servo 9 0
    actuator_armature servo 1 0         actuator_delay servo .02 0   actuator_cranklength crank .2 0
    actuator_lengthrange biceps 2 1
""".split()
ROWS = {PHYSICS[i]: PHYSICS[i + 1 : i + 4] for i in range(0, len(PHYSICS), 4)}
IN_A_SPEC = {
    "jnt_solref": "solref_limit",
    "jnt_solimp": "solimp_limit",
    "dof_solref": "solref_friction",
    "dof_solimp": "solimp_friction",
    "geom_fluid": "fluid_coefs",
    "tendon_lengthspring": "springlength",
    **{f"tendon_{x}_lim": f"{x}_limit" for x in ("solref", "solimp")},
    **{f"tendon_{x}_fri": f"{x}_friction" for x in ("solref", "solimp")},
}
KINDS = {"jnt": "joint", "dof": "joint", "eq": "equality"}
#: MuJoCo's physics reads none of these. A camera, a sensor or the user's own code does.
NOT_PHYSICS = ("light_", "cam_", "mat_", "_rgba", "_user", "site_size", "tendon_width")
REFUSED = ("body_margin", "dof_length")
ACTIONS = np.sign(np.sin(np.arange(25)[:, None] * [0.4, 0.5, 0.7, 0.3, 0.6, 0.2] + 1))


class Rig(sm.Task):
    control_timestep, reset_noise, text = 0.02, 0, XML

    def __init__(self, text: str = XML):
        self.text = text

    def build(self):
        return mujoco.MjSpec.from_string(self.text)

    def control_ranges(self, model):
        return np.tile([-1.0, 1.0], (model.nu, 1))

    def reset(self, sim, index, rng):
        pass

    def reward(self, sim):
        return sim.qvel[:, 0]


def ours(randomize, text=XML):
    env = sm.make_env(Rig, randomize=randomize, env_kwargs={"text": text})
    for seed in (0, 1):  # A draw does not add up over episodes.
        env.reset(seed=seed)
        states = []
        for action in ACTIONS:
            env.step(action[: env.action_space.shape[0]])
            states.append(env.unwrapped.data.qpos.copy())
    return np.array(states)


def plain(spec):
    data, states = mujoco.MjData(model := spec.compile()), []
    for action in ACTIONS:
        data.ctrl = action[: model.nu]
        mujoco.mj_step(model, data, 10)
        states.append(data.qpos.copy())
    return np.array(states)


@functools.cache
def undrawn():
    return plain(mujoco.MjSpec.from_string(XML))


def accepted_fields():
    model = mujoco.MjModel.from_xml_string(XML)
    return ["gravity", "wind", *sorted(x for x in MODEL_FIELDS if _can_be_drawn(model, x))]


def changed_spec(field, name, amount, column):
    spec, (kind, _, attribute) = mujoco.MjSpec.from_string(XML), field.partition("_")
    owner = spec.option if name == "-" else getattr(spec, KINDS.get(kind, kind))(name)
    column += attribute.endswith("poly") - (field == "geom_fluid")
    attribute = IN_A_SPEC.get(field, attribute.removesuffix("poly") or field)
    value = np.array(getattr(owner, attribute), float)
    if field.endswith("quat"):
        value /= np.linalg.norm(value)
    if field == "tendon_lengthspring":
        value[1] = value[0]
    value.reshape(-1)[column] += amount
    setattr(owner, attribute, value if value.ndim else float(value))
    return spec


@pytest.mark.parametrize("field", accepted_fields())
def test_a_draw_changes_the_trajectory_as_in_plain_mujoco(field):
    if field in REFUSED:
        with pytest.raises(ConfigError, match="computes it from other fields"):
            ours({field: {"add": 0.1}})
    elif any(part in field for part in NOT_PHYSICS):
        models = [sm.make_env(Rig, seed=0, randomize=x) for x in ({field: {"add": 0.1}}, None)]
        drawn, usual = (getattr(env.unwrapped.model, field) for env in models)
        assert (drawn != usual).any()
    else:
        name, amount, column = ROWS[field]
        change = {"add": float(amount), "columns": int(column), "names": name.strip("-") or None}
        truth = plain(changed_spec(field, name, float(amount), int(column)))
        assert abs(truth - undrawn()).max() > 1e-6
        np.testing.assert_allclose(ours({field: change}), truth, rtol=0, atol=1e-8)


SLIDER = """<mujoco><option gravity="4 4 -9.81"/><worldbody>
<geom name="floor" type="plane" size="9 9 .1" {floor}/>
<body name="sled" pos="0 0 .1"><joint name="x" type="slide" axis="1 0 0"/>
<joint type="slide" axis="0 1 0"/><joint type="slide"/><geom name="foot" size=".1" {foot}/></body>
</worldbody><contact>{pair}</contact><actuator><motor joint="x"/></actuator></mujoco>"""
PAIR = '<pair geom1="floor" geom2="foot" friction="{0} {0}"/>'
SLIPPERY = 'friction=".1"'


@pytest.mark.parametrize(
    ("draw", "before", "after"),
    [
        ({"geom_friction": {"range": 0.1}}, {"pair": PAIR.format(1)}, {"pair": PAIR.format(0.1)}),
        ({"pair_friction": {"range": 0.1}}, {"pair": PAIR.format(1)}, {"pair": PAIR.format(0.1)}),
        (
            {"geom_friction": {"scale": 0.1, "names": "foot", "columns": 0}},
            {},
            {"floor": SLIPPERY, "foot": SLIPPERY},
        ),
        (
            {"geom_friction": {"range": 0.1, "names": "floor"}},
            {"foot": 'priority="1"'},
            {"foot": f'priority="1" {SLIPPERY}'},
        ),
    ],
)
def test_a_drawn_friction_is_that_of_the_contact(draw, before, after):
    old, new = (SLIDER.format(**{"floor": "", "foot": "", "pair": ""} | x) for x in (before, after))
    truth = plain(mujoco.MjSpec.from_string(new))
    assert truth[-1, :2].min() > 0.3
    np.testing.assert_allclose(ours(draw, old), truth, atol=1e-7)


MESHED = SLIDER.format(floor="", foot='type="mesh" mesh="m"', pair="").replace(
    "<worldbody>", '<asset><mesh name="m" vertex="0 0 0 1 0 0 0 1 0 0 0 1"/></asset><worldbody>'
)


@pytest.mark.parametrize(
    ("env", "draw", "reason"),
    [
        (Rig, {"geom_size": {"scale": 2, "names": "foot"}}, "takes its size from its asset"),
        (Rig, {"dof_damping": {"scale": 2}}, "it is 0, and stays so"),
        (Rig, {"jnt_range": {"add": 1}}, "has no limits"),
        (Rig, {"wind": {"add": 1}}, "has no air"),
        ("dmc-reacher-easy", {"geom_pos": {"add": 1, "names": "target", "columns": 0}}, "reset"),
        ("dmc-walker-walk", {"pushes": {"body": "world", "force": 1, "every_seconds": 1}}, "fixed"),
    ],
)
def test_a_draw_without_an_effect_is_refused_before_a_run_is_made(env, draw, reason, tmp_path):
    keys = {"env_kwargs": {"text": MESHED}} if env is Rig else {}
    with pytest.raises(ConfigError, match=reason):
        sm.train(tiny(env=env, randomize=draw, **keys))
    assert not (tmp_path / "logs").exists()


class Goal(gymnasium.Env):
    """It owns `model` and `data`, and is no MujocoEnv."""

    observation_space = gymnasium.spaces.Dict(speed=gymnasium.spaces.Box(-9, 9, (1,), float))
    action_space = gymnasium.spaces.Box(-1, 1, (1,))

    def __init__(self):
        self.model = mujoco.MjModel.from_xml_string(
            """<mujoco><worldbody><body><joint name="x" type="slide" axis="1 0 0"/>
            <geom size=".1" mass="1"/></body></worldbody><actuator><motor joint="x"/></actuator>
            </mujoco>"""
        )
        self.data = mujoco.MjData(self.model)

    def reset(self, *, seed=None, options=None):
        mujoco.mj_resetData(self.model, self.data)
        return {"speed": self.data.qvel.copy()}, {}

    def step(self, action):
        self.data.ctrl = action
        mujoco.mj_step(self.model, self.data, 10)
        return {"speed": self.data.qvel.copy()}, 0.0, False, False, {}


def test_an_env_that_is_no_mujoco_env_takes_draws_too():
    env = sm.make_env(Goal, seed=0, episode_length=9, randomize={"body_mass": {"scale": 2}})
    assert env.step(np.ones(1))[0]["speed"] == pytest.approx(1 / 2 * 0.02)
