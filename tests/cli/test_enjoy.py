import json
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

import sb3_mujoco as sm
from tests.support import ROOT, missing, python, start_python, tiny, wait_until

SELECT = "enjoy --algo sac --env cartpole_swingup --json -f"


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    """A folder with two runs. The second one's episodes last 2.5 seconds."""
    folder = tmp_path_factory.mktemp("logs")
    sm.train(tiny(log_folder=folder, save_freq=64))
    sm.train(tiny(log_folder=folder, n_timesteps=50, episode_length=250))
    return folder


@pytest.mark.slow
def test_the_newest_run_a_numbered_one_and_a_checkpoint_are_found(cli, logs):
    def play(*words):
        return json.loads(cli(SELECT, logs, *words).out)

    first = sm.Run(logs / "sac/dmc-cartpole-swingup_1")
    score = first.evaluations[0]["mean_return"]
    assert play()["timesteps"] == play("--exp-id 0")["timesteps"] == 50
    assert play("--exp-id 1 --load-checkpoint 64") == {
        "mean_return": score,
        "std_return": 0,
        "returns": [score],
        "lengths": [25],
        "timesteps": 64,
    }
    best = max(row["mean_return"] for row in first.evaluations)
    assert play("--exp-id 1 --load-best")["mean_return"] == best
    assert play("--n-episodes 2 --seed 4")["returns"][1:] == play("--seed 5")["returns"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--exp-id 3", "There are: [1, 2]"),
        ("--load-checkpoint 7", "It has 'last', 'best' and: 50"),
        ("--n-episodes 0", "at least 1"),
        ("--video clip.avi", ".mp4 or .gif"),
        ("--env cartpole-balance", "Train one with"),
    ],
)
def test_bad_input_exits_2_with_the_fix(words, message, cli, logs):
    _, out, err = cli(SELECT, logs, words, status=2)
    assert out == ""
    assert message in err


@pytest.mark.slow
def test_a_headless_machine_gets_a_score_and_a_hint(logs):
    run, env = logs / "sac/dmc-cartpole-swingup_1", {"DISPLAY": None, "MUJOCO_GL": "off"}
    out, err = python(ROOT / "enjoy.py", run, env=env)
    assert "Score:" in out
    assert "--video" in err
    out, err = python(ROOT / "enjoy.py", run, "--video", "clip.mp4", env=env, status=2)
    assert "Score:" in out
    assert "apt install" in err
    assert "Traceback" not in err
    assert list(Path().iterdir()) == []


@pytest.mark.gl
def test_a_display_gets_a_window_that_shows_the_task(logs):
    if not shutil.which("Xvfb"):
        missing("Xvfb")
    command = "Xvfb -displayfd 1 -nolisten tcp -screen 0 1024x768x24 -fbdir ."
    with subprocess.Popen(command.split(), stdout=subprocess.PIPE, text=True) as server:
        try:
            env = {"DISPLAY": f":{server.stdout.readline().strip()}", "MUJOCO_GL": None}
            run = logs / "sac/dmc-cartpole-swingup_2"
            with start_python(ROOT / "enjoy.py", run, env=env) as player:
                screen = Path("Xvfb_screen0")
                wait_until(lambda: len(set(screen.read_bytes()[500_000:2_000_000:7])) > 50)
                out, err = player.communicate(timeout=60)
        finally:
            server.terminate()
    assert (player.returncode, len(err.splitlines())) == (0, 1), err
    assert f"Score: {sm.Run(run).evaluations[-1]['mean_return']:.1f}" in out


def test_list_shows_envs_algorithms_and_runs(cli, logs):
    out = cli("list -f", logs).out
    for word in ("dmc-dog-run", "Ant-v5", "ppo_lstm", "swingup_2"):
        assert word in out
    assert cli("list runs -f", logs).out.splitlines()[1].split()[1:4] == ["finished", "3", "128"]


@pytest.mark.gl
def test_doctor_shows_versions_hardware_and_rendering(cli):
    out = cli("doctor").out
    for word in ("torch", "CPU features", "OpenGL platform", "drawn"):
        assert word in out


def test_without_an_algorithm_the_one_that_has_a_run_is_played(cli):
    words = "enjoy --env cartpole_swingup --json --n-episodes 1"
    assert "bundled" in cli(words).err
    sm.train(tiny("td3", n_timesteps=2))
    assert "logs/td3/" in cli(words).err
    sm.train(tiny("sac", n_timesteps=2))
    assert "runs of sac and td3" in cli(words, status=2).err
    sm.train(tiny("ppo", n_timesteps=2))
    assert "logs/ppo/" in cli(words).err


def test_a_zip_of_sbx_is_named_as_such(cli):
    """SBX saves through SB3's own code, which notes the module of the policy's class."""
    policy = {
        ":type:": "<class 'abc.ABCMeta'>",
        ":serialized:": "",
        "__module__": "sbx.sac.policies",
    }
    with zipfile.ZipFile("model.zip", "w") as archive:
        archive.writestr("data", json.dumps({"policy_class": policy}))
    assert "was saved by SBX" in cli("enjoy model.zip --trust --env Hopper-v5", status=2).err
