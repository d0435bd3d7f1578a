"""From `sb3-mujoco new` to an exported policy: runs of a user's task."""

import hashlib
import json
import os
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import sb3_mujoco as sm
from sb3_mujoco.errors import Interrupted
from tests.support import ROOT, assert_same_run, needs, python, table, tiny, tiny_words
from tests.user_code import HOOK
from tests.user_tasks import XML, Busy, Cart

pytestmark = pytest.mark.usefixtures("own_modules")
POGO = tiny_words(env="pogo.py:Pogo")
RANDOMIZE = {"body_mass": {"scale": [0.5, 2]}, "action_delay": [0, 2], "observation_noise": 0.1}
TETRAHEDRON = "v 0 0 0\nv .1 0 0\nv 0 .1 0\nv 0 0 .1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"


def edit(file, old, new):
    text = Path(file).read_text()
    assert old in text
    Path(file).write_text(text.replace(old, new))
    for module in (Path(file).stem, "bot"):  # as in a new process
        sys.modules.pop(module, None)


def write_robot(joint):
    """With an include and a mesh, in a folder of its own."""
    Path("robot/meshes").mkdir(parents=True)
    Path("robot/meshes/tip.obj").write_text(TETRAHEDRON)
    Path("robot/scene.xml").write_text('<mujoco><include file="arm.xml"/></mujoco>')
    Path("robot/arm.xml").write_text(f"""<mujoco><compiler meshdir="meshes"/>
        <asset><mesh file="tip.obj"/></asset><worldbody><body name="it's &quot;A&quot;">{joint}
        <geom type="box" size=".2 .2 .05"/><body pos=".3 0 0"><joint name="j" damping=".1"/>
        <geom type="mesh" mesh="tip"/></body></body></worldbody>
        <actuator><motor joint="j" ctrlrange="-.1 .1"/></actuator></mujoco>""")


@pytest.mark.parametrize("algo", ["sac", "ppo", "xqc"])
def test_a_resume_is_exact_with_no_code_from_the_user(hook, algo):
    keys = {"n_envs": 3, "n_timesteps": 288, "randomize": RANDOMIZE, "callback": HOOK}
    config = tiny(algo, Busy, action_repeat=2, **keys)
    hook()
    whole = sm.train(config)
    hook(lambda model: model.num_timesteps == 75 and signal.raise_signal(signal.SIGINT))
    with pytest.raises(Interrupted) as stop:
        sm.train(config)
    hook()
    assert_same_run(sm.resume(stop.value.path, trust=True), whole)
    assert (whole.metadata["vec_env"], whole.metadata["update"]) == ("batch", "compiled")
    scores = sm.load_agent(whole, trust=True).evaluate()
    assert scores.mean_return == whole.evaluations[-1]["mean_return"]


def test_terms_and_successes_are_logged_and_add_up():
    run = sm.train(tiny(env=Busy, n_timesteps=400, eval_episodes=6, log_interval=1))
    episodes, last = table(run, "episodes"), run.evaluations[-1]
    for row in (*episodes, last):
        total = float(row["reward_near"]) + float(row["reward_smooth"])
        assert total == pytest.approx(float(row.get("return") or row["mean_return"]), abs=1e-4)
    progress = table(run, "progress")[-2]
    for column, key in (("reward_near", "reward_near"), ("is_success", "success_rate")):
        so_far = [float(row[column]) for row in episodes[: int(progress["time/episodes"])]]
        assert float(progress[f"rollout/{key}"]) == pytest.approx(np.mean(so_far))
    successes = sm.load_agent(run, trust=True).evaluate().successes
    assert (len(successes), last["success_rate"]) == (6, np.mean(successes))
    tags = EventAccumulator(str(run.path / "tensorboard")).Reload().Tags()["scalars"]
    assert {"rollout/reward_near", "eval/reward_smooth", "eval/success_rate"} <= set(tags)


def test_gymnasiums_terms_are_logged_too():
    (row, *_) = table(sm.train(tiny(env="Reacher-v5")), "episodes")
    total = float(row["reward_dist"]) + float(row["reward_ctrl"])
    assert total == pytest.approx(float(row["return"]), abs=1e-4)


def test_a_new_task_trains_with_the_printed_command_and_is_never_overwritten(cli):
    command = cli("new pogo").out.splitlines()[-1].partition(" train ")[2]
    assert sorted(os.listdir()) == ["pogo.py", "pogo.xml", "pogo.yml"]
    assert "Warning" not in cli("train", command, "-n 64 -params learning_starts:32").err.replace(
        "Warning: Compiling", ""
    )
    settings = sm.Run(Path("logs/xqc/Pogo_1")).metadata["hyperparameters"]
    assert settings["hold_noise"] == sm.load_config("xqc", Cart).algo_kwargs["hold_noise"]
    assert "body_mass" in settings["randomize"]
    assert "Score" in cli("enjoy --algo xqc --env pogo.py:Pogo --no-render").out
    assert "--trust" in cli("enjoy logs/xqc/Pogo_1", status=2).err
    assert "pogo.xml exists" in cli("new pogo", status=2).err
    assert "cannot name a class" in cli("new 3d", status=2).err


@pytest.mark.parametrize(("joint", "term"), [("<freejoint/>", "forward"), ("", "near")])
def test_a_new_task_starts_from_the_users_model(cli, joint, term):
    write_robot(joint)
    cli("new tasks/my-bot --xml robot/scene.xml")
    cli("train", tiny_words(env="tasks/my-bot.py:MyBot"), "--conf-file tasks/my-bot.yml")
    run = sm.Run(Path("logs/sac/MyBot_1"))
    assert f"reward_{term}" in run.evaluations[-1]
    files = ["robot/arm.xml", "robot/meshes/tip.obj", "robot/scene.xml", "tasks/my-bot.py"]
    hashes = {name: hashlib.sha256(Path(name).read_bytes()).hexdigest() for name in files}
    assert run.metadata["sources"] == hashes
    assert all((run.path / "sources" / x).read_bytes() == Path(x).read_bytes() for x in files)


def test_new_names_what_is_wrong_with_a_model(cli):
    Path("passive.xml").write_text(XML.partition("<actuator>")[0] + "</mujoco>")
    Path("broken.xml").write_text("<mujoco>")
    for file, message in (("passive", "no actuators"), ("broken", "cannot load"), ("x", "no file")):
        assert message in cli(f"new bot --xml {file}.xml", status=2).err
    assert not Path("bot.py").exists()


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("robot/arm.xml", 'damping=".1"', 'damping=".3"'),
        ("robot/meshes/tip.obj", "v 0 0 .1", "v 0 0 .2"),
        ("bot.py", "distance / 10", "distance / 5"),
        ("numbers_of_mine.py", "1", "2"),
    ],
)
def test_a_changed_source_is_named_and_a_resume_needs_a_flag(cli, file, old, new):
    write_robot("")
    cli("new bot --xml robot/scene.xml")
    Path("numbers_of_mine.py").write_text("GAIN = 1")
    edit("bot.py", "import numpy", "from numbers_of_mine import GAIN\nimport numpy")
    cli("train", tiny_words(env="bot.py:Bot"))
    run = sm.Run(Path("logs/sac/Bot_1"))
    assert "changed" not in cli("enjoy --trust --no-render", run.path).err
    edit(file, old, new)
    named = f"{Path(file).resolve()} changed since"
    assert named in cli("enjoy --trust --no-render", run.path).err
    assert named in cli("train --trust -n 200 --resume", run.path, status=2).err
    assert run.metadata["timesteps"] == 128
    cli("train --trust -n 200 --allow-changed-sources --resume", run.path)
    assert old in (run.path / "sources" / file).read_text()
    assert new in (run.path / "sources-from-128" / file).read_text()
    cli("train --trust -n 250 --resume", run.path)


def test_a_resume_with_the_flag_simulates_the_edited_model(cli, hook):
    cli("new pogo")
    hook()
    cli("train", POGO, f"callback:{HOOK}")
    edit("pogo.xml", 'mass="4"', 'mass="9"')
    masses = set()
    hook(
        lambda model: masses.add(
            model.env.unwrapped.episodes.simulator.sim.body("torso").mass.item()
        )
    )
    sm.resume("logs/sac/Pogo_1", trust=True, n_timesteps=130, allow_changed_sources=True)
    assert masses == {9}


def test_a_model_that_build_loads_itself_or_a_keyword_names_is_a_source():
    import gymnasium

    Path("cart.xml").write_text(XML)
    Path("mine.py").write_text(
        "import mujoco\nfrom tests.user_tasks import Cart\nclass Mine(Cart):\n"
        "    def build(self): return mujoco.MjSpec.from_file('cart' + '.' + 'xml')\n"
    )
    assert any(
        x.endswith("/cart.xml") for x in sm.train(tiny(env="mine.py:Mine")).metadata["sources"]
    )
    shutil.copy(gymnasium.make("Hopper-v5").unwrapped.fullpath, "own.xml")
    run = sm.train(tiny(env="Hopper-v5", env_kwargs={"xml_file": "./own.xml"}))
    assert list(run.metadata["sources"]) == ["own.xml"]


def test_a_run_opens_from_its_own_copy_when_the_files_are_gone(cli):
    cli("new pogo")
    score = cli("train", POGO).out.partition("Score: ")[2].partition(" at ")[0]
    for file in ("pogo.py", "pogo.xml"):
        os.remove(file)
    assert "--env FILE:CLASS" in cli("enjoy logs/sac/Pogo_1 --trust", status=2).err
    outcome = cli("enjoy logs/sac/Pogo_1 --no-render --env logs/sac/Pogo_1/sources/pogo.py:Pogo")
    assert score in outcome.out
    assert "changed" not in outcome.err


@pytest.mark.slow
def test_the_example_runs_an_export_without_this_package_and_gets_the_same_return(cli):
    needs("onnxruntime")
    cli("new pogo")
    cli("train", POGO)
    cli("export --algo sac --env pogo.py:Pogo -o pogo.onnx")
    agent = sm.load_agent("logs/sac/Pogo_1", trust=True)
    program = (
        f"import runpy, sys; runpy.run_path({str(ROOT / 'examples/deploy.py')!r}); "
        "assert not {'torch', 'sb3_mujoco', 'gymnasium'} & set(sys.modules)"
    )
    total = float(python("-c", program)[0].split()[-1])
    assert total == pytest.approx(
        agent.evaluate(1, episode_length=500, reset_noise=0).mean_return, abs=0.01
    )


def test_an_export_takes_the_actors_observations_and_names_them():
    import torch

    agent = sm.load_agent(sm.train(tiny(env=Busy, action_repeat=2, normalize=True)), trust=True)
    sm.export_agent(agent, "busy.pt2", "torch")
    observation = sm.make_env(Busy).reset(seed=0)[0]
    action = torch.export.load("busy.pt2").module()(torch.tensor(observation[None]))[0]
    np.testing.assert_allclose(action.detach(), agent.predict(observation)[0], atol=1e-5)
    about = json.loads(Path("busy.pt2.json").read_text())
    assert (about["control_period"], about["physics_steps"]) == (0.04, 8)
    parts = [tuple(part.values()) for part in about["observations"]]
    assert parts == [("state", 0, 6), ("goal", 6, 2), ("memory", 8, 3)]
    actuators = [(each["name"], each["control_range"]) for each in about["actuators"]]
    assert actuators == [("push", [-4, 8]), ("twist", [-1, 1])]


@pytest.mark.parametrize(
    ("env", "parts", "first"),
    [
        ("dmc-cartpole-swingup", {"position": 3, "velocity": 2}, "slide"),
        ("HalfCheetah-v5", {"qpos": 8, "qvel": 9}, "bthigh"),
        (Cart, {"qpos": 3, "qvel": 3, "sensor:touch": 1}, "push"),
    ],
)
def test_every_kind_of_task_names_its_observations_and_actuators(env, parts, first):
    from sb3_mujoco.envs.interface import describe_task

    about = describe_task(sm.make_env(env))
    assert {part["name"]: part["size"] for part in about["observations"]} == parts
    assert about["actuators"][0]["name"] == first


@pytest.mark.gl
@pytest.mark.slow
def test_a_task_in_a_file_works_with_pixels_videos_sweeps_and_studies(cli):
    cli("new my-pogo")
    env = "my-pogo.py:MyPogo"
    cli("train", tiny_words("drqv2", env, n_envs=2), "--vec-env shmem --video-freq 128")
    assert Path("logs/drqv2/MyPogo_1/videos/128.mp4").stat().st_size > 1000
    cli("sweep --seeds 1 2 --n-jobs 2", tiny_words(env=env))
    cli("tune --n-trials 2 --n-evaluations 1", tiny_words(env=env))
    cli("report --trust")
    page = Path("report/report.html").read_text()
    assert page.count("<video") == 2
    assert "forward" in page
