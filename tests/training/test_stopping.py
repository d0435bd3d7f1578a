"""A signal stops a run within seconds, whatever it is doing, and the resume is exact."""

import os
import signal
import subprocess
import time
from pathlib import Path

import gymnasium
import psutil
import pytest

import sb3_mujoco as sm
from sb3_mujoco.errors import Interrupted
from sb3_mujoco.training import session, signals
from tests.support import ROOT, assert_same_run, needs, python, tiny
from tests.training.test_resume import interrupt
from tests.user_code import HOOK


class Trap(gymnasium.Wrapper):
    """Springs once, in the second evaluation episode or video that it sees."""

    spring, n_seeded = None, 0

    def reset(self, *, seed=None, options=None):
        Trap.n_seeded += (seed or 0) >= 1_000_000
        self.steps = 0
        return self.env.reset(seed=seed, options=options)

    def step(self, action):
        self.steps += 1
        if Trap.spring and Trap.n_seeded == 2 and self.steps == 10:
            spring, Trap.spring = Trap.spring, None
            spring()
        return self.env.step(action)


def stop_and_dawdle():
    signal.raise_signal(signal.SIGTERM)
    time.sleep(0.3)


@pytest.fixture(autouse=True)
def _little_grace(monkeypatch):
    monkeypatch.setattr(signals, "GRACE_SECONDS", 0.2)
    monkeypatch.setattr(Trap, "n_seeded", 0)


@pytest.mark.parametrize(
    ("keys", "timesteps"),
    [
        ({"eval_freq": 32}, 64),
        ({}, 128),
        pytest.param({"video_freq": 64}, 64, marks=pytest.mark.gl),
    ],
    ids=["evaluation", "last evaluation", "video"],
)
def test_what_follows_an_iteration_is_cut_short_and_made_up_for(keys, timesteps):
    config = tiny(env_wrapper=Trap, **keys)
    Trap.spring = stop_and_dawdle
    with pytest.raises(Interrupted) as stop:
        sm.train(config)
    run = sm.Run(stop.value.path)
    assert (run.status, run.checkpoints[-1], len(run.evaluations)) == ("interrupted", timesteps, 1)
    assert not list(run.path.glob("videos/*"))
    sm.resume(run, trust=True)
    unbroken = sm.train(config)
    assert_same_run(run, unbroken)
    assert len(list(run.path.glob("videos/*"))) == len(list(unbroken.path.glob("videos/*")))
    best = [sm.load_agent(each, "best", trust=True).timesteps for each in (run, unbroken)]
    assert best[0] == best[1]


def test_a_long_rollout_is_given_up_and_slow_ones_are_saved_one_by_one(hook, messages, monkeypatch):
    def hang(model):
        if model.num_timesteps == 100:
            signal.raise_signal(signal.SIGTERM)
            time.sleep(60)

    monkeypatch.setattr(session, "GRACE_SECONDS", 0)
    monkeypatch.setattr(session, "_SHARE_FOR_SAVING", 1e6)
    config = tiny("ppo", callback=HOOK, eval_freq=0)
    hook(hang)
    with pytest.raises(Interrupted) as stop:
        sm.train(config)
    hook()
    assert any("goes on from timestep 96" in text for text in messages())
    assert_same_run(sm.resume(stop.value.path, trust=True), sm.train(config))


def test_sighup_saves_unless_nohup_ignores_it(hook, monkeypatch):
    monkeypatch.setattr(signals, "GRACE_SECONDS", 60)
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    try:
        run = interrupt(tiny(callback=HOOK), hook, 70, signal.SIGHUP)
        assert run.checkpoints[-1] == 70
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        hook(lambda _: signal.raise_signal(signal.SIGHUP))
        assert sm.resume(run, trust=True).status == "finished"
    finally:
        signal.signal(signal.SIGHUP, before)


@pytest.mark.gl
def test_a_video_that_fails_is_a_warning(messages):
    def kill_ffmpeg():
        (encoder,) = (p for p in psutil.Process().children() if "ffmpeg" in p.name())
        encoder.kill()

    Trap.spring = kill_ffmpeg
    run = sm.train(tiny(env_wrapper=Trap, video_freq=64))
    assert any("goes on without" in text for text in messages())
    assert [file.name for file in run.path.glob("videos/*")] == ["128.mp4"]


@pytest.mark.slow
def test_weights_and_biases_gets_no_password_and_may_die():
    needs("wandb")
    program = """
import os, psutil, signal, sys, sb3_mujoco as sm
from tests import support, user_code
def act(model):
    if model.num_timesteps == 70:
        for process in [*psutil.Process().children(recursive=True), psutil.Process()]:
            process.terminate()
user_code.Hook.action = act
try:
    sm.train(support.tiny(callback=user_code.HOOK, track=True, log_interval=1))
except sm.errors.Interrupted as stop:
    sys.exit(stop.exit_status)
"""
    offline = {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "HOME": str(Path.cwd())}
    python("-c", program, "postgresql://me:s3cret@127.0.0.1/db", env=offline, status=143)
    assert sm.Run(Path("logs/sac/dmc-cartpole-swingup_1")).checkpoints[-1] == 70
    assert not any(b"s3cret" in f.read_bytes() for f in Path().rglob("*") if f.is_file())


@pytest.mark.parametrize(
    ("status", "requeued"), [(0, ""), (1, ""), (2, ""), (143, "requeue 7_2\n")]
)
def test_the_manuals_slurm_script_has_the_status_of_training(status, requeued):
    script = (ROOT / "docs/tuning.md").read_text().split("## SLURM")[1].split("```")[1][3:]
    stand_ins = f'srun() {{ return {status}; }}\nscontrol() {{ echo "$@"; }}\n'
    env = {"SLURM_ARRAY_JOB_ID": "7", "SLURM_ARRAY_TASK_ID": "2", "PATH": os.environ["PATH"]}
    job = subprocess.run(
        ["bash", "-c", stand_ins + script], env=env, capture_output=True, text=True, check=False
    )
    assert (job.returncode, job.stdout) == (status, requeued)
