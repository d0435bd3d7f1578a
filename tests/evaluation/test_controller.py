"""A legged robot's run: its resume, and the controller that is exported from it."""

import json
import shutil
from pathlib import Path

import mujoco
import numpy as np
import pytest

import sb3_mujoco as sm
from sb3_mujoco.errors import InputError
from sb3_mujoco.evaluation.walking import SEEDS
from tests.legged_models import biped, quadruped, write_task
from tests.support import assert_same_run, needs, python, table, tiny

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("own_modules")]
SPEEDS = '<custom><numeric name="left0_knee/top_speed" data="3"/></custom>'
WEAK = 'position kp="1" ctrlrange="-2.6 2.6" forcerange="-20 20"'


def trained(env, **changes):
    return sm.load_agent(sm.train(tiny("xqc", env, n_timesteps=64, **changes)), env=env)


@pytest.mark.parametrize(
    ("xml", "changes"),
    [
        (quadruped(1.57, extra=SPEEDS), {"env_kwargs": {"terrain": "mixed"}, "frame_stack": 3}),
        (quadruped(actuator=WEAK), {"action_repeat": 2, "normalize": True}),
        (biped(3.14159), {"env_kwargs": {"also_moves": ["*_arm"]}}),
    ],
    ids=["motors on terrain", "weak servos", "biped"],
)
def test_the_controller_moves_the_makers_model_as_the_agent_moves_the_task(xml, changes):
    needs("onnxscript")
    from sb3_mujoco.export.controller_program import Simulation

    agent = trained(write_task(xml), **changes)
    sm.export_agent(agent, "folder", "controller")
    assert Path("folder/model/Walker.xml").read_text() == xml
    simulation, makers = Simulation(Path("folder")), mujoco.MjModel.from_xml_string(xml)
    for field in ("actuator_gainprm", "actuator_biasprm", "dof_armature", "dof_damping"):
        np.testing.assert_array_equal(getattr(simulation.model, field), getattr(makers, field))
    env = agent.make_env()
    rays, terrain = simulation._ground, env.get_attr("task")[0].ground

    def ground(points):
        """The task's own heights, which come from a grid. A millimetre would soon grow."""
        heights = terrain.heights(points[None], np.ones(1))[0]
        assert np.median(abs(rays(points) - heights)) < 0.005
        return heights

    simulation._ground = ground
    for seed, episode in zip(SEEDS[:3], simulation.setup["episodes"], strict=False):
        env.seed(seed)
        observations, dones, errors = env.reset(), [False], []
        while not dones[0]:
            observations, _, dones, (info,) = env.step(
                agent.model.predict(observations, deterministic=True)[0]
            )
            errors.append((info["velocity_error"], info["turn_error"]))
        played, _ = simulation.play(episode, lambda: True)
        assert len(played) >= 12
        np.testing.assert_allclose(played[:12], errors[:12], atol=0.02)


def test_a_makers_servo_gives_the_loops_torque_beyond_both_of_its_limits():
    needs("onnxscript")
    from sb3_mujoco.export.controller_program import Simulation

    damped = WEAK.replace('kp="1"', 'kp="20" kv="5"')
    sm.export_agent(trained(write_task(quadruped(actuator=damped))), "folder", "controller")
    simulation = Simulation(Path("folder"))
    data, controller = simulation.data, simulation.controller
    data.qvel[6:] = np.linspace(-30, 30, len(data.qvel) - 6)
    simulation._drive(targets := controller.joints["pose"])
    mujoco.mj_forward(simulation.model, data)
    torques = controller.torques(targets, data.qpos[7:], data.qvel[6:])
    np.testing.assert_allclose((data.qfrc_actuator + data.qfrc_applied)[6:], torques, atol=1e-9)


def test_the_folder_runs_elsewhere_without_this_package(cli):
    needs("onnxscript")
    Path("far").mkdir()
    Path("far/part.obj").write_text(
        "v 0 0 0\nv .1 0 0\nv 0 .1 0\nv 0 0 .1\nf 1 3 2\nf 1 2 4\nf 2 3 4\nf 1 4 3\n"
    )
    mesh = f'<asset><mesh name="part" file="{Path("far/part.obj").resolve().as_posix()}"/></asset>'
    env = write_task(
        quadruped(extra=mesh).replace("<freejoint/>", '<freejoint/><geom type="mesh" mesh="part"/>')
    )
    run = sm.train(tiny("xqc", env, n_timesteps=64))
    printed = cli("export --format controller -o folder --env", env, run.path).out
    shutil.move("folder", "moved")
    shutil.rmtree("far")
    blocked = "import sys, runpy; sys.modules.update(sb3_mujoco=None, torch=None, gymnasium=None)"
    out, _ = python("-c", f"{blocked}; runpy.run_path('moved/run.py', run_name='__main__')")
    row = next(line for line in printed.splitlines() if line.startswith("run.py")).split()
    assert (
        out == f"Velocity error {row[-5]} m/s, turning error {row[-3]} rad/s, {row[-1]} fall(s).\n"
    )
    assert json.loads(Path("moved/controller.json").read_text())["joints"][-1] == "tail"


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (
            "    def observe(self, sim): return super().observe(sim) | {'x': sim.qpos[:, :1]}",
            "as 'x'",
        ),
        ("    def act(self, sim, controls): super().act(sim, 0.5 * controls)", r"own act\(\)"),
        (None, "subclass of sm.Locomotion"),
    ],
)
def test_what_a_controller_cannot_repeat_is_refused(body, words):
    needs("onnxscript")
    agent = trained(write_task(quadruped(), body) if body else "dmc-cartpole-swingup")
    with pytest.raises(InputError, match=words):
        sm.export_agent(agent, "folder", "controller")
    assert not Path("folder").exists()


def test_a_run_on_terrain_follows_its_curriculum_and_resumes_exactly():
    env = write_task(quadruped(), "    terrain, episodes_per_level = 'mixed', 2")
    settings = {"n_envs": 2, "episode_length": 8, "learning_rate": 1e-3, "entropy_drop": 0}
    whole = sm.train(tiny("xqc", env, n_timesteps=128, log_folder="whole", **settings))
    parts = sm.train(tiny("xqc", env, n_timesteps=64, **settings))
    assert_same_run(
        sm.resume(parts, n_timesteps=128, trust=True), whole, logs=("evaluations", "episodes")
    )
    assert max(float(row["curriculum_level"]) for row in table(whole, "episodes")) >= 2
    assert sm.load_agent(whole, env=env).evaluate(1).level == 5
