"""Back ends whose envs live in other processes."""

import os
import signal
import time
from contextlib import closing

import psutil
import pytest

import sb3_mujoco as sm
from sb3_mujoco.errors import WorkerError
from tests.support import is_alive, random_actions, start_python, wait_until
from tests.user_code import COUNTER

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("back_end", ["subproc", "shmem"])]


def test_a_worker_that_raises_is_named_with_its_traceback(back_end):
    with closing(sm.make_vec_env(COUNTER, 2, vec_env=back_end, env_kwargs={"fail_at": 1})) as env:
        env.reset()
        with pytest.raises(WorkerError, match=r"(?s)worker 0 raised.*in step.*motor is on fire"):
            env.step(random_actions(env, 1)[0])
        assert not any(is_alive(process.pid) for process in env.processes)


def test_a_killed_worker_is_named_within_seconds(back_end):
    with closing(sm.make_vec_env(COUNTER, 2, vec_env=back_end)) as env:
        env.reset()
        os.kill(env.processes[-1].pid, signal.SIGKILL)
        start = time.monotonic()
        with pytest.raises(WorkerError, match=rf"worker {len(env.processes) - 1} .*SIGKILL"):
            env.step(random_actions(env, 1)[0])
        assert time.monotonic() - start < 5
        assert not any(is_alive(process.pid) for process in env.processes)


def test_nothing_outlives_a_killed_parent(back_end):
    with start_python(
        "-c",
        f"import sb3_mujoco as sm, time; e = sm.make_vec_env('Hopper-v5', 2, vec_env='{back_end}')"
        "; e.reset(); print(*(p.pid for p in e.processes), flush=True); time.sleep(99)",
    ) as parent:
        workers = list(map(int, parent.stdout.readline().split()))
        assert workers
        assert all(map(is_alive, workers))
        processes = [psutil.Process(pid) for pid in (parent.pid, *workers)]
        mapped = [each.path for process in processes for each in process.memory_maps()]
        parent.kill()
    wait_until(lambda: not any(map(is_alive, workers)), seconds=10)
    assert not [path for path in mapped if path.startswith("/dev/shm") and os.path.exists(path)]
