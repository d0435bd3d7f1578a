"""What must work on Linux, macOS and Windows alike. It uses nothing that only one of them has."""

import json
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import imageio.v3 as imageio
import psutil
import pytest

import sb3_mujoco as sm
from sb3_mujoco.errors import Interrupted, RunError
from sb3_mujoco.runs.files import write_file
from sb3_mujoco.runs.folder import all_runs
from sb3_mujoco.runs.lock import acquire_lock
from sb3_mujoco.workers import start_workers
from tests.support import (
    assert_equal,
    assert_same_run,
    is_alive,
    random_actions,
    rollout,
    start_python,
    tiny,
    tiny_words,
    wait_until,
)
from tests.user_code import HOOK

pytestmark = [pytest.mark.slow, pytest.mark.fresh]
KEYS = [getattr(signal, name) for name in ("SIGINT", "SIGBREAK") if hasattr(signal, name)]


def test_a_killed_run_leaves_no_worker_resumes_to_the_same_weights_and_replays(cli):
    words = f"{tiny_words(n_timesteps=3000, n_envs=2)} --seed 1 --eval-freq 500 --vec-env shmem"
    with start_python("-m", "sb3_mujoco", "train", *words.split(), stderr=None) as process:
        trainer = process
        try:
            saves = "logs/sac/*/checkpoints/[0-9]*"
            wait_until(lambda: list(Path().glob(saves)) or process.poll() is not None, 300)
            family = pythons_under(psutil.Process(process.pid))
            (run,) = all_runs(Path("logs"))
            assert run.status == "running"
            trainer = next(p for p in [psutil.Process(process.pid), *family] if is_trainer(p))
        finally:
            trainer.kill()
    assert family
    wait_until(lambda: not any(is_alive(each.pid) for each in family))
    assert run.status == "killed"
    cli("train --resume", run.path)
    cli("train -f whole", words.replace("shmem", "batch"))
    assert_same_run(run, *all_runs(Path("whole")))
    score = json.loads(cli("enjoy --json", run.path).out)["mean_return"]
    assert score == run.evaluations[-1]["mean_return"]


def pythons_under(process):
    """A system may start helpers of its own under it, as Wine does."""
    return [x for x in process.children(recursive=True) if "python" in x.cmdline()[0].lower()]


def is_trainer(process):
    """And not the launcher of a virtual environment on Windows."""
    return all("sb3_mujoco.workers" in " ".join(x.cmdline()) for x in pythons_under(process))


@pytest.mark.parametrize("number", KEYS)
def test_a_key_saves_the_run(hook, number):
    hook(lambda model: model.num_timesteps == 50 and signal.raise_signal(number))
    with pytest.raises(Interrupted) as stop:
        sm.train(tiny(env="Hopper-v5", callback=HOOK))
    assert (stop.value.exit_status, sm.Run(stop.value.path).checkpoints) == (128 + number, [50])


def test_two_workers_run_a_study_and_a_sweep_stops_when_asked(cli):
    cli("tune --n-trials 3 --n-jobs 2 --confirm-seeds 0 --no-optim-plots", tiny_words("ppo"))
    trials = Path("logs/studies/ppo_dmc-cartpole-swingup/trials.csv").read_text(encoding="utf-8")
    assert trials.count("COMPLETE") == 3

    def interrupt():
        wait_until(lambda: len(list(Path().glob("logs/ppo/*/episodes.csv"))) == 2, 300)
        signal.raise_signal(signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    cli("sweep --seeds 1 2 --n-jobs 2", tiny_words("ppo", n_timesteps=10**8), status=130)
    assert [run.status for run in all_runs(Path("logs"))] == ["interrupted"] * 2


@pytest.mark.parametrize("back_end", ["shmem", "subproc"])
def test_workers_give_the_steps_of_this_process(back_end):
    results = []
    for name in ("dummy", back_end):
        venv = sm.make_vec_env("Hopper-v5", 2, seed=0, vec_env=name)
        results.append([venv.reset(), rollout(venv, random_actions(venv, 30))])
        venv.close()
    assert_equal(*results)


def test_a_key_that_only_asks_to_stop_leaves_a_wait_for_a_worker_alone():
    (worker,) = start_workers([lambda pipe: (time.sleep(2), pipe.send("late"))])
    before = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
        assert worker.recv() == "late"
    finally:
        signal.signal(signal.SIGINT, before)
        worker.kill()


@pytest.mark.gl
def test_a_bundled_agent_is_filmed(cli):
    cli("enjoy --algo sac --env cheetah-run --video clip.gif -params episode_length:20")
    assert imageio.imread("clip.gif").std() > 10


def test_a_task_in_a_folder_with_any_letters_trains_is_shared_and_reported(cli, own_modules):
    folder = Path("mes essais \u00e9\u65e5\u672c").absolute()
    cli("new", folder / "pogo")
    env, logs = Path(f"{folder / 'pogo.py'}:Pogo"), folder / "logs"
    words = tiny_words("xqc").replace("--env dmc-cartpole-swingup", "--label \u00fc\u65e5")
    cli("train", words, "--env", env, "-f", logs)
    (run,) = all_runs(logs)
    assert (run.path.name, run.metadata["label"]) == ("Pogo_1", "\u00fc\u65e5")
    cli("export --trust", run.path, "-o", folder / "a.agent")
    assert sm.load_agent(folder / "a.agent", env=str(env)).timesteps == 128
    cli("report --no-video", logs)
    assert "\u00fc\u65e5" in Path("report/report.html").read_text(encoding="utf-8")


def test_a_file_that_a_reader_has_open_is_replaced():
    write_file(file := Path("run.json"), b"old")
    reader = file.open("rb")
    threading.Timer(0.3, reader.close).start()
    write_file(file, b"new")
    assert file.read_bytes() == b"new"


def test_a_lock_ends_with_its_process():
    program = (
        "import pathlib, time; from sb3_mujoco.runs.lock import acquire_lock; "
        "lock = acquire_lock(pathlib.Path()); print(flush=True); time.sleep(300)"
    )
    with start_python("-c", program, stderr=subprocess.STDOUT) as process:
        try:
            process.stdout.readline()
            with pytest.raises(RunError, match="in use"):
                acquire_lock(Path())
        finally:
            process.kill()
    time.sleep(0.2 * (sys.platform == "win32"))  # Windows frees it a moment later.
    acquire_lock(Path()).close()
