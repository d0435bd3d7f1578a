"""The surroundings never cause a traceback."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

import sb3_mujoco as sm
from tests.support import ROOT, python, start_python, tiny, tiny_words

RUN = sm.Run(Path("logs/sac/dmc-cartpole-swingup_1"))
TRAIN = [ROOT / "train.py", *tiny_words().split(), "--eval-freq", 64]


@pytest.mark.slow
@pytest.mark.fresh
def test_training_outlives_its_reader_and_a_full_disk_under_its_output():
    with start_python(*TRAIN) as process:
        process.stdout.close()
        assert "Traceback" not in process.stderr.read()
    assert (process.returncode, RUN.status) == (0, "finished")
    with Path("/dev/full").open("w") as full:
        python(*TRAIN, "--resume", "-n", 200, stdout=full, stderr=subprocess.STDOUT)
        assert RUN.checkpoints[-1] == 200
        _, err = python("-m", "sb3_mujoco", "list", "runs", stdout=full, status=1)
    assert err == "Error: Cannot write the output: No space left on device.\n"


@pytest.mark.parametrize("flag", ["-f", "-tb", "--conf-file", "-i", "--resume"])
@pytest.mark.parametrize("name", ["~nouser-at-all/logs", "x" * 300, "new/" + "ü" * 150, "loop/x"])
def test_a_path_that_cannot_be_used_is_refused(flag, name, cli):
    Path("loop").symlink_to("loop")
    assert name in cli("train", tiny_words(), flag, name, status=2).err


def test_a_folders_name_need_not_be_utf_8(cli):
    folder = Path(os.fsdecode(b"caf\xe9"))
    cli("train", tiny_words(), "-f", folder)
    assert "finished" in cli("list runs -f", folder).out
    assert "Score" in cli("enjoy --no-render", folder / "sac/dmc-cartpole-swingup_1").out
    cli("report --no-video", folder)


@pytest.mark.slow
@pytest.mark.parametrize("seconds", [0.15, 0.3, 1.0])
def test_ctrl_c_during_the_imports_ends_the_command(seconds):
    program = """
import signal
from sb3_mujoco.cli import main
signal.signal(signal.SIGINT, signal.default_int_handler)  # A job in the background ignores it.
print(flush=True)
raise SystemExit(main())
"""
    with start_python("-c", program, "train", *TRAIN[1:], "-n", 10**7) as process:
        try:
            process.stdout.readline()
            time.sleep(seconds)
            process.send_signal(signal.SIGINT)
            _, err = process.communicate(timeout=30)
        finally:
            process.kill()
    assert (process.returncode, "Traceback" in err) == (130, False), err


@pytest.mark.parametrize("damage", ["column", "timesteps", "overrides", "hyperparameters"])
def test_one_damaged_run_does_not_hide_the_others(damage, cli):
    good, bad = (sm.train(tiny(n_timesteps=2, seed=seed)) for seed in (1, 2))
    if damage == "column":
        file = bad.path / "evaluations.csv"
        file.write_text(file.read_text().replace("mean_return", "score"))
    else:
        (bad.path / "run.json").write_text(json.dumps({**bad.metadata, damage: None}))
    statuses = [line.split()[:2] for line in cli("list runs").out.splitlines()[1:]]
    assert statuses == [[str(good.path), "finished"], [str(bad.path), "unreadable"]]
    cli("report --no-video")
    assert "Left out" in Path("report/report.md").read_text()


@pytest.mark.slow
def test_mujoco_leaves_no_log_file_and_says_nothing_of_its_own_models():
    program = """
import sb3_mujoco as sm
for env_id in ("HalfCheetah-v5", "dmc-cheetah-run", "HalfCheetah-v5"):
    sm.make_vec_env(env_id, 2, vec_env="dummy").reset()
"""
    assert python("-c", program) == ("", "")
    assert not list(Path().iterdir())
