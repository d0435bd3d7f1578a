"""A maker's robot works as it comes: its controls, its start, and the task that `new` writes."""

import json
import sysconfig
from pathlib import Path

import mujoco
import numpy as np
import pytest

import sb3_mujoco as sm
from sb3_mujoco.errors import ConfigError
from sb3_mujoco.export.description import describe
from tests.support import assert_equal, needs, tiny

pytestmark = pytest.mark.usefixtures("own_modules")
LEG = """<mujoco><compiler angle="radian"/><option gravity="0 0 0"/><worldbody><body>
<joint name="knee" damping="2" armature=".05" {joint}/><geom size=".1"/></body></worldbody>
<actuator>{actuator}</actuator>{rest}</mujoco>"""
SERVO = '<position joint="knee" kp="100" ctrlrange="0 3"/>'
HOME = '<keyframe><key qpos=".3" ctrl=".3"/></keyframe>'


class Plain(sm.Task):
    def __init__(self, text: str, noise: float = 0.05):
        self.text, self.reset_noise = text, noise

    def build(self):
        return mujoco.MjSpec.from_string(self.text)

    def reward(self, sim):
        return sim.qvel[:, 0]


def leg(joint="", actuator=SERVO, rest="", noise=0.05, **options):
    text = LEG.format(joint=joint, actuator=actuator, rest=rest)
    return sm.make_env(Plain, seed=0, env_kwargs={"text": text, "noise": noise}, **options)


@pytest.mark.parametrize(
    ("joint", "actuator", "controls"),
    [
        ('actuatorfrcrange="-200 200"', '<motor joint="knee"/>', [-200, 200]),
        ('actuatorfrcrange="-200 200"', '<motor joint="knee" gear="50"/>', [-4, 4]),
        ('actuatorfrcrange="-200 200"', '<motor joint="knee" forcerange="-30 40"/>', [-30, 40]),
        ('actuatorfrcrange="-200 200"', '<motor joint="knee" ctrlrange="-5 5"/>', [-5, 5]),
        ('range="-.2 2.5"', '<position joint="knee" kp="9"/>', [-0.2, 2.5]),
        ("", '<position joint="knee"/>', [-np.pi, np.pi]),
        ("", '<motor joint="knee"/>', [-1, 1]),
    ],
)
def test_the_ends_of_an_action_are_the_limits_that_the_model_states(joint, actuator, controls):
    env = leg(joint, actuator)
    for action, control in zip((-1, 1), controls, strict=True):
        env.step(np.float32([action]))
        assert env.unwrapped.data.ctrl[0] == pytest.approx(control)


def test_a_start_is_within_the_limits_and_still_varies():
    env = leg('range="0 .04"')
    angles = np.array([env.reset()[0][0] for _ in range(50)])
    assert 0 <= angles.min() < 0.01 < 0.03 < angles.max() <= 0.04


def test_a_start_meets_the_equalities():
    twin = '<worldbody><body><joint name="twin"/><geom size=".1" contype="0"/></body></worldbody>'
    env = leg(
        rest=twin + '<equality><joint joint1="twin" joint2="knee" polycoef="0 2"/></equality>'
    )
    knee, other, knee_rate, other_rate = np.transpose([env.reset()[0] for _ in range(9)])
    assert knee.std() > 0.005
    np.testing.assert_allclose([other, other_rate], [2 * knee, 2 * knee_rate], atol=1e-6)


def test_a_servo_holds_its_pose_until_a_delayed_action_arrives():
    env = leg(rest=HOME, noise=0, randomize={"action_delay": 3})
    angles = [env.step(np.ones(1))[0][0] for _ in range(4)]
    assert angles[:3] == pytest.approx([0.3] * 3)
    assert angles[3] > 0.4


SLEEPY = """<mujoco><option><flag sleep="enable"/></option><worldbody>
<geom type="plane" size="5 5 .1"/><body pos="-1 0 .1"><geom size=".08"/>
<joint name="x" type="slide" axis="1 0 0" damping="5"/></body>
<body pos="0 0 .15"><freejoint/><geom type="box" size=".1 .1 .1"/></body></worldbody>
<actuator><motor joint="x" gear="20"/></actuator></mujoco>"""


@pytest.mark.parametrize("back_end", ["batch", "dummy"])
@pytest.mark.parametrize("steps", [8, 100])
def test_a_snapshot_has_the_bodies_that_sleep_or_are_about_to(back_end, steps):
    one, two = (
        sm.make_vec_env(Plain, 2, seed=0, vec_env=back_end, env_kwargs={"text": SLEEPY})
        for _ in range(2)
    )
    one.reset(), two.reset()
    for _ in range(steps):
        one.step(np.zeros((2, 1)))
    sm.set_state(two, sm.get_state(one))
    for _ in range(100):
        assert_equal(one.step(np.ones((2, 1)))[0], two.step(np.ones((2, 1)))[0])


class Suicidal(Plain):
    def reward(self, sim):
        return {"forward": sim.qvel[:, 0], "cost": -5}

    def terminated(self, sim):
        return abs(sim.qpos[:, 0]) > 2


def test_the_check_names_a_reward_that_pays_for_falling(messages):
    text = LEG.format(joint="", actuator='<motor joint="knee"/>', rest="")
    sm.train(tiny(env=Suicidal, n_timesteps=1, eval_freq=0, env_kwargs={"text": text}))
    assert any("negative on average" in text and "'cost'" in text for text in messages())


def written(cli, file, *flags):
    """The env of the task that `new` writes, after a run has accepted it, and what `new` said."""
    _, out, err = cli("new mine --xml", Path(file), *flags)
    assert "Warning" not in cli("train --algo sac --env mine.py:Mine --dry-run").err
    return sm.make_env("mine.py:Mine", seed=0), out + err


def hold(env, frames=100):
    for _ in range(frames):
        env.unwrapped.step(np.zeros(env.action_space.shape))
    return env.unwrapped.data


HOPPER = """<mujoco><worldbody>{}<body name="torso" pos="0 0 .3"><freejoint/><geom size=".1"/>
<body><joint name="hip"/><geom size=".05"/></body></body></worldbody>
<actuator><motor joint="hip"/></actuator></mujoco>"""


@pytest.mark.parametrize(
    "scenery",
    [
        '<geom size=".05" pos="0 0 0" contype="0" conaffinity="0"/>',
        '<geom type="box" size=".1 2 2" pos="3 0 1"/>',
        '<geom type="plane" size="1 1 1" pos="3 0 0" zaxis="-1 0 0"/>',
    ],
)
def test_a_marker_or_a_wall_is_no_floor(cli, scenery):
    Path("robot.xml").write_text(HOPPER.format(scenery))
    assert hold(written(cli, "robot.xml")[0]).qpos[2] == pytest.approx(0.1, abs=0.01)


def test_the_robot_is_the_tree_with_the_actuators(cli):
    rope = '<body><joint/><geom size=".02" contype="0"/>' * 5 + "</body>" * 5
    Path("robot.xml").write_text(
        f"""<mujoco><worldbody><geom type="plane" size="3 3 1" pos="0 0 -1"/>
        <body name="cube" pos="1 0 0"><freejoint/><geom size=".1"/></body>
        <body name="hand" pos="0 1 0"><joint name="a"/><geom size=".1" pos=".3 0 0"/></body>
        {rope}</worldbody><actuator><motor joint="a"/></actuator></mujoco>"""
    )
    assert 'bring the body "hand" to a goal' in written(cli, "robot.xml")[1]


@pytest.mark.slow
def test_in_menageries_arm_the_action_0_holds_the_keyframe(cli):
    needs("envpool_assets_mujoco_large")
    name = "franka_emika_panda/panda.xml"
    libraries = Path(sysconfig.get_path("purelib"))
    env, _ = written(cli, next(libraries.glob(f"envpool_assets_*/mujoco/playground/*/*/{name}")))
    model, data = env.unwrapped.model, hold(env, 50)
    np.testing.assert_allclose(data.qpos, model.key_qpos[0], atol=0.08)
    reached = []
    for action in (-1, 1):
        env.step(np.full(model.nu, action))
        reached.append(data.ctrl.clip(*model.actuator_ctrlrange.T))
    np.testing.assert_allclose(np.transpose(reached), model.actuator_ctrlrange, atol=1e-6)


def test_a_free_robot_without_legs_moves_along_x_and_is_told_why(cli):
    Path("robot.xml").write_text(
        """<mujoco><worldbody><body pos="0 0 .1"><freejoint/><geom size=".1"/>
        <body pos=".2 0 0"><joint name="a" range="-40 40"/><geom size=".1"/></body></body>
        </worldbody><actuator><position joint="a"/></actuator></mujoco>"""
    )
    said = written(cli, "robot.xml")[1]
    assert all(words in said for words in ("not get sm.Locomotion", "feet = ", "along x"))
    run = sm.train(tiny(env="mine.py:Mine", n_timesteps=1))
    assert "then_act" in json.loads(describe(sm.load_agent(run, trust=True)))


TETRAHEDRON = "v 0 0 0\nv .1 0 0\nv 0 .1 0\nv 0 0 .1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
BALL = '<sphere radius=".05"/>'


def urdf(joints, shape=BALL, base=BALL):
    def link(name, geometry):
        offset = 0.02 * (name == "knee")
        return f"""<link name="{name}"><inertial><origin xyz="{offset} 0 0"/><mass value="1"/>
        <inertia ixx=".01" iyy=".01" izz=".01" ixy="0" ixz="0" iyz="0"/></inertial>
        <collision><geometry>{geometry}</geometry></collision></link>"""

    parts = [
        f"""{link(name, shape)}<joint name="{name}_joint" type="{kind}"><parent link="base"/>
        <child link="{name}"/><origin xyz="{place}"/><axis xyz="0 1 0"/>
        <limit lower="-.5" upper="1.5" effort="20" velocity="5"/></joint>"""
        for name, kind, place in joints
    ]
    return f'<robot name="r">{link("base", base)}{"".join(parts)}</robot>'


@pytest.mark.parametrize("suffix", ["obj", "dae"])
def test_an_arm_from_a_urdf_gets_its_meshes_and_its_limits(cli, suffix):
    import trimesh

    Path("arm_description/urdf").mkdir(parents=True)
    Path("arm_description/tip.obj").write_text(TETRAHEDRON)
    trimesh.load("arm_description/tip.obj").export(f"arm_description/tip.{suffix}")
    mesh = f'<mesh filename="package://arm_description/tip.{suffix}"/>'
    Path("arm_description/urdf/arm.urdf").write_text(urdf([("knee", "revolute", ".3 0 0")], mesh))
    env, said = written(cli, "arm_description/urdf/arm.urdf")
    assert "base is fixed" in said
    assert "1 position servo" in said
    data, forces = env.unwrapped.data, []
    for action, limit in ((1, 1.5), (-1, -0.5)):
        for _ in range(60):
            env.step(np.float32([action]))
            forces.append(data.qfrc_actuator[0])
        assert data.qpos[0] == pytest.approx(limit, abs=0.03)
    assert max(np.abs(forces)) == pytest.approx(20)


def test_a_wheeled_urdf_is_freed_and_drives(cli):
    wheels = [(f"wheel{x}{y}", "continuous", f"{x} {y} 0") for x in (-1, 1) for y in (-1, 1)]
    text = urdf(wheels, base='<sphere radius=".01"/>').replace('lower="-.5" upper="1.5"', "")
    Path("car.urdf").write_text(text)
    env, said = written(cli, "car.urdf")
    assert "base is free" in said
    for _ in range(100):
        env.step(np.ones(4))
    assert env.unwrapped.data.qvel[0] == pytest.approx(5 * 0.05, rel=0.1)
    cli("new other --xml car.urdf --base fixed")
    assert sm.make_env("other.py:Other").unwrapped.model.nq == 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (urdf([("a", "fixed", "0 0 1")]), "no joint that a motor could turn"),
        (urdf([("a", "revolute", "${length} 0 0")]), "Run `xacro`"),
        (urdf([("a", "revolute", "1 0 0")], '<mesh filename="package://x/gone.stl"/>'), "gone.stl"),
    ],
    ids=["rigid", "macros", "mesh"],
)
def test_a_urdf_that_cannot_be_a_task_gets_one_sentence(cli, text, message):
    Path("r.urdf").write_text(text)
    assert message in (error := cli("new mine --xml r.urdf", status=2).err)
    assert len(error.splitlines()) == 1
    assert [path.name for path in Path().iterdir()] == ["r.urdf"]


def test_a_task_on_a_urdf_is_told_what_works():
    class Arm(sm.Task):
        xml, reward = Path("r.urdf").absolute(), Plain.reward

    Path("r.urdf").write_text(urdf([("a", "revolute", "1 0 0")]))
    with pytest.raises(ConfigError, match="sb3-mujoco new NAME --xml r"):
        sm.make_env(Arm)


SCALED = """
import gymnasium, numpy as np
from gymnasium.envs.mujoco import MujocoEnv

class Joint(MujocoEnv):
    def __init__(self):
        super().__init__("./joint.xml", 10, gymnasium.spaces.Box(-np.inf, np.inf, (2,), float))
        self.action_space = gymnasium.spaces.Box(-1, 1, (1,))

    def step(self, action):
        for _ in range(3):
            self.do_simulation(1.5 + 0.25 * action, self.frame_skip)
        return self.state_vector(), 0.0, False, False, {}

    def reset_model(self):
        return self.state_vector()
"""


@pytest.mark.slow
def test_an_export_states_the_controls_and_the_period_that_the_env_really_has():
    Path("joint.py").write_text(SCALED)
    Path("joint.xml").write_text(LEG.format(joint="", actuator=SERVO, rest=""))
    run = sm.train(tiny(env="joint.py:Joint", n_timesteps=1, action_repeat=2))
    sm.export_agent(sm.load_agent(run, trust=True), "joint.pt2", "torch")
    stated = json.loads(Path("joint.pt2.json").read_text())
    assert stated["actuators"][0]["control_range"] == pytest.approx([1.25, 1.75])
    assert stated["control_period"] == pytest.approx(2 * 3 * 10 * 0.002)
