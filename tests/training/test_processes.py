"""Signals and locks, on real processes."""

import os
import signal
from pathlib import Path

import psutil
import pytest

import sb3_mujoco as sm
from sb3_mujoco.errors import RunError
from tests.support import ROOT, is_alive, python, start_python, tiny_words, wait_until

pytestmark = pytest.mark.slow
RUN = sm.Run(Path("logs/sac/dmc-cartpole-swingup_1"))


def test_a_live_run_can_be_read_but_not_written_and_sigterm_saves_it():
    words = f"{tiny_words(n_timesteps=1e7, n_envs=2)} --eval-freq 64 --vec-env subproc".split()
    with start_python(ROOT / "train.py", *words, start_new_session=True) as process:
        try:
            wait_until(lambda: RUN.checkpoints)
            assert RUN.status == "running"
            assert sm.load_agent(RUN).timesteps >= 64
            with pytest.raises(RunError, match="another process is training it"):
                sm.resume(RUN)
            workers = [child.pid for child in psutil.Process(process.pid).children()]
            for pid in (*workers, process.pid):  # as a cluster's scheduler does
                os.kill(pid, signal.SIGTERM)
            out, err = process.communicate(timeout=60)
        finally:
            process.kill()
    assert process.returncode == 143, err
    assert f"train.py --resume {RUN.path}" in out
    assert (RUN.status, len(workers)) == ("interrupted", 2)
    assert not any(map(is_alive, workers))


def test_a_second_signal_exits_at_once():
    program = """
import os, signal, sb3_mujoco as sm
from tests import support, user_code
user_code.Hook.action = lambda model: [signal.raise_signal(signal.SIGINT) for _ in range(2)]
sm.train(support.tiny(callback=user_code.HOOK))
"""
    python("-c", program, status=130)
    assert (RUN.status, RUN.checkpoints) == ("killed", [])
    assert sm.resume(RUN, trust=True).checkpoints[-1] == 128


def test_sigkill_at_random_moments_leaves_no_trace():
    out, _ = python(ROOT / "benchmarks/kill.py", "built-in", "--kills", 2, "--seed", 0)
    assert "2 of 2 resumed" in out
    assert "equal the unbroken run's: True" in out
