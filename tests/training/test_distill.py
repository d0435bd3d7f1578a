"""A student learns its teacher's actions from other observations, and is a run like any other."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import sb3_mujoco as sm
from sb3_mujoco.build.learner import build_learner
from sb3_mujoco.errors import ConfigError, InputError
from sb3_mujoco.resolve.plan import Plan
from sb3_mujoco.runs.pretrained import pretrained_path
from sb3_mujoco.training.teaching import load_teacher
from tests.legged_models import quadruped, write_task
from tests.support import assert_same_run, tiny

pytestmark = pytest.mark.slow
CARTPOLE = "dmc-cartpole-swingup"
SMALL = {"n_envs": 2, "learning_starts": 40, "batch_size": 16, "buffer_size": 1000, "verbose": 0}
SMALL |= {"episode_length": 50, "eval_episodes": 1, "seed": 3, "num_threads": 1, "vec_env": "batch"}


def student(teacher, env=CARTPOLE, **changes):
    return sm.load_config(
        "distill", env, teacher=teacher, **{"n_timesteps": 128, **SMALL, **changes}
    )


@pytest.mark.gl
def test_it_stores_what_the_teacher_would_do_in_the_states_behind_its_images():
    run = sm.train(tiny("sac", action_repeat=3, frame_stack=2, normalize=True))
    plan, agent = Plan.of(student(run.path, episode_length=12)), sm.load_agent(run)
    assert plan.config.action_repeat == 3
    twins = [sm.make_env(CARTPOLE, action_repeat=3, episode_length=12) for _ in range(2)]
    with build_learner(plan, load_teacher(plan)) as learner:
        env, model = learner.env, learner.model
        assert env.reset().shape == (2, 9, 32, 32)
        states, memories = [x.reset(seed=3 + i)[0] for i, x in enumerate(twins)], [None, None]
        for actions in np.random.default_rng(0).uniform(-1, 1, (9, 2, 1)).astype(np.float32):
            model.num_timesteps = 0
            stored = model._sample_action(1, None, 2)[1]
            for i, twin in enumerate(twins):
                wanted, memories[i] = agent.predict(states[i], memories[i])
                np.testing.assert_allclose(stored[i], wanted, atol=1e-6)
                states[i], *_, is_over, _ = twin.step(actions[i])
                if is_over:
                    states[i], memories[i] = twin.reset()[0], None
            env.step(actions)


def test_a_student_with_a_history_comes_close_to_its_teacher():
    teacher = pretrained_path("sac", CARTPOLE)
    settings = {"n_timesteps": 30_000, "episode_length": 1000, "n_envs": 16, "batch_size": 64}
    run = sm.train(student(teacher, preset="history", buffer_size=30_000, **settings))
    assert run.evaluations[-1]["mean_return"] > 0.9 * sm.load_agent(teacher).evaluate(1).mean_return


@pytest.mark.gl
def test_it_resumes_exactly_replays_exports_and_is_reported_without_its_teacher(cli):
    teacher = sm.train(tiny("sac", frame_stack=2, log_folder="teachers")).path
    settings = {"learning_rate": 1e-3, "teacher_fades": 0, "eval_freq": 64}
    whole = sm.train(student(teacher, log_folder="whole", **settings))
    part = sm.train(student(teacher, n_timesteps=64, **settings))
    shutil.rmtree("teachers")
    assert sm.train(student(teacher, n_timesteps=64, **settings), resume=True).path == part.path
    with pytest.raises(InputError, match="is not a run"):
        sm.train(student(teacher, **settings))
    assert_same_run(sm.resume(part, n_timesteps=128), whole, ("evaluations", "episodes"))
    assert (
        f"Score: {whole.evaluations[-1]['mean_return']:.1f}"
        in cli("enjoy --no-render", part.path).out
    )
    cli("export -o student.agent", part.path)
    cli("export -o student.pt2", part.path)
    assert b"teachers" not in Path("student.agent").read_bytes()
    cli("report logs -o report")
    assert "distill" in Path("report/report.html").read_text().lower()


def test_a_blind_student_learns_from_a_teacher_that_sees_the_terrain(own_modules):
    env, kwargs = write_task(quadruped()), {"terrain": "rough", "blind": True}
    run = sm.train(tiny("xqc", env, env_kwargs=kwargs, privileged="actor", n_timesteps=64))
    pupil = sm.load_agent(sm.train(student(run.path, env, preset="history")), env=env)
    teacher = sm.load_agent(run, env=env)
    assert teacher.model.policy.actor[1].in_features == 48 + 9 + 45
    with pytest.raises(ValueError, match="also needs privileged="):
        teacher.predict(np.zeros(48))
    assert pupil.model.observation_space.shape == (5 * 48,)
    assert pupil.config.env_kwargs == kwargs
    flat = student(run.path, env, preset="history", env_kwargs={"terrain": "flat"})
    with pytest.raises(ConfigError, match="terrain rough, and this run has"):
        sm.train(flat)


ARM = """<mujoco><worldbody><body><joint name="a"/><geom size=".1"/>
<body pos="0 0 .3"><joint name="b"/><geom size=".1"/></body></body></worldbody>
<actuator>{}</actuator></mujoco>"""
TASK = """
import sb3_mujoco as sm
class Arm(sm.Task):
    xml, control_timestep = "arm.xml", {}
    def reward(self, sim):
        return sim.qvel[:, 0]
"""


def write_arm(motors="ab", period=0.02, limit=1):
    motor = '<motor name="{0}" joint="{0}" ctrlrange="-1 {1}"/>'
    Path("arm.xml").write_text(ARM.format("".join(motor.format(x, limit) for x in motors)))
    Path("arm.py").write_text(TASK.format(period))
    return "arm.py:Arm"


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        ({"period": 0.04}, "control period 0.02, and this run has 0.04"),
        ({"motors": "ba"}, r'actuators \["a", "b"\], and this run has \["b", "a"\]'),
        ({"motors": "a"}, r'actuators \["a", "b"\], and this run has \["a"\]'),
        ({"limit": 2}, "control ranges"),
    ],
)
def test_a_teacher_from_before_an_edit_of_the_actions_is_refused(edit, words, own_modules, cli):
    run = sm.train(tiny("sac", write_arm(), n_timesteps=2))
    cli("export -o arm.agent --trust", run.path)
    for teacher in (run.path, "arm.agent"):
        with pytest.raises(ConfigError, match=words):
            sm.train(student(teacher, write_arm(**edit), preset="history"))


@pytest.mark.gl
def test_a_camera_may_be_added_for_the_student_whose_export_gives_its_depth(own_modules, cli):
    teacher = sm.train(tiny("sac", env := write_arm(), n_timesteps=2)).path
    camera = '<statistic extent="0.5"/><worldbody><camera pos="0 0 2"/>'
    Path("arm.xml").write_text(Path("arm.xml").read_text().replace("<worldbody>", camera))
    run = sm.train(student(teacher, env, n_timesteps=2, **{"pixels.mode": "depth"}))
    cli("export -o student.pt2 --trust", run.path)
    description = json.loads(Path("student.pt2.json").read_text())
    assert description["max_depth"] == 4 * 0.5
    assert "observations" not in description


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        (
            {"env": "dmc-cartpole-balance"},
            "trained on dmc-cartpole-swingup, and not on dmc-cartpole-balance",
        ),
        ({"action_repeat": 5}, "trained with action_repeat 6, and this run has 5"),
        ({"discretize": 3}, "discretize"),
        ({"teacher": "nowhere"}, "nowhere"),
        ({"teacher": None}, "distill needs --teacher RUN"),
    ],
)
def test_a_teacher_of_another_task_is_refused_by_the_difference(changes, words):
    settings = {"teacher": pretrained_path("sac", CARTPOLE), "preset": "history", **changes}
    with pytest.raises(InputError, match=words):
        sm.train(student(**settings))
    assert not Path("logs").exists()


def test_another_algorithm_takes_no_teacher():
    with pytest.raises(ConfigError, match="A teacher is for --algo distill"):
        sm.train(tiny("sac", teacher=pretrained_path("sac", CARTPOLE)))
