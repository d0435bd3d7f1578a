"""Studies across real processes, on a file and on a real PostgreSQL."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from urllib.parse import quote

import pytest

from sb3_mujoco.tuning import liveness
from tests.support import free_port, is_alive, missing, needs, start_python, wait_until
from tests.tuning.studies import FOLDER, command, slow_worker, states, trials
from tests.user_code import SCORED

pytestmark = pytest.mark.slow
PASSWORD = "s3cret@w0rd"


@pytest.fixture
def postgres():
    """The address of a new server on 127.0.0.1."""
    needs("psycopg")
    found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), shutil.which("initdb")]
    if not found[0]:
        missing("PostgreSQL's initdb (Debian: apt install postgresql)")
    programs, port = Path(found[0]).resolve().parent, free_port()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        Path(folder, "password").write_text(PASSWORD)
        how = {
            "cwd": folder,
            "stdout": subprocess.DEVNULL,
            "user": None if os.geteuid() else "nobody",
        }
        options = "-D data -U tester -A scram-sha-256 --pwfile password --no-sync".split()
        subprocess.run([programs / "initdb", *options], check=True, **how)
        options = ["-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", "", "-F"]
        with subprocess.Popen(
            [programs / "postgres", *options], stderr=subprocess.DEVNULL, **how
        ) as server:
            ready = [
                programs / "pg_isready",
                "-q",
                "-h",
                "127.0.0.1",
                "-p",
                str(port),
                "-U",
                "tester",
            ]
            try:
                wait_until(lambda: subprocess.run(ready, check=False).returncode == 0)
                yield f"postgresql://tester:{PASSWORD}@127.0.0.1:{port}/postgres"
            finally:
                server.send_signal(signal.SIGINT)


def start(words):
    return start_python("-m", "sb3_mujoco", *words.split())


@pytest.mark.thorough("4")
@pytest.mark.parametrize("count", [2, 4])
@pytest.mark.parametrize("kind", ["file", "postgres"])
def test_several_processes_start_one_new_study_at_once(kind, count, request, cli):
    url = request.getfixturevalue("postgres") if kind == "postgres" else None
    storage = f"--storage {url}" if url else ""
    words = command() + f"--max-total-trials 9 --pruner none {storage}"
    # With a database, each has a log folder of its own, as it would on a machine of its own.
    processes = [start(f"{words} -f logs{n}" if url else words) for n in range(count)]
    said = "".join("".join(process.communicate(timeout=240)) for process in processes)
    assert [process.returncode for process in processes] == [0] * count, said
    assert states(url) == ["COMPLETE"] * 9
    assert len({str(trial.params) for trial in trials(url)}) == 9
    if url:
        replay = f"train --algo ppo --env {SCORED} --study-name s --trial-id 1 --trust {storage}"
        with start(replay) as process:
            said += "".join(process.communicate())
        wrong = cli(words.replace(PASSWORD, f"{PASSWORD}-not"), status=2)
        assert process.returncode == 0, said
        assert "authentication failed" in wrong.err
        files = b"".join(file.read_bytes() for file in Path().rglob("*") if file.is_file())
        for part in PASSWORD.split("@"):
            assert part not in said + wrong.err + files.decode("latin-1")


def test_a_killed_worker_is_retried_and_ctrl_c_leaves_nothing_running():
    Path("slow").touch()
    with start(command() + "--n-trials 3") as process:
        try:
            os.kill(first := slow_worker(), signal.SIGKILL)
            second = slow_worker(other_than=[first])
            wait_until(lambda: len(trials()) == 2)
            process.send_signal(signal.SIGINT)
            _, err = process.communicate(timeout=60)
        finally:
            process.kill()
    assert process.returncode == 130, err
    assert "trial 0 was lost" in err
    assert states() == ["COMPLETE", "FAIL"]
    assert not is_alive(second)
    assert (FOLDER / "best.yml").exists()


def test_a_slow_live_trial_is_left_alone_and_a_killed_one_uses_no_budget(cli):
    Path("slow").touch()
    words = command(n_timesteps=4000)
    with start(words) as process:
        try:
            worker = slow_worker()
            cli(words, "--n-trials 0")
            assert states() == ["RUNNING"]
        finally:
            process.kill()
    wait_until(lambda: not is_alive(worker), seconds=10)
    Path("slow").unlink()
    cli(words, "--max-total-trials 1")
    assert states() == ["FAIL", "COMPLETE"]
    assert trials()[1].user_attrs["is_preset"]


def test_a_process_on_another_machine_lives_while_its_heartbeat_is_fresh():
    beat = {"machine": "elsewhere", "pid": 2**22 + 1}
    assert liveness.is_alive({**beat, "time": time.time() - 30})
    assert not liveness.is_alive({**beat, "time": time.time() - 120})


def test_the_timeout_bounds_a_trial_that_would_go_on(cli):
    Path("slow").touch()
    start_time = time.monotonic()
    out = cli(command(n_timesteps=4000, n_steps=4000), "--timeout 12").out
    assert time.monotonic() - start_time < 25
    assert states() == ["FAIL"]
    assert "No trial was completed" in out


def test_a_study_waits_for_a_database_that_is_away_for_a_while(postgres):
    import psycopg

    def as_admin(*statements):
        with psycopg.connect(postgres.replace(PASSWORD, quote(PASSWORD)), autocommit=True) as admin:
            for statement in statements:
                admin.execute(statement)

    as_admin("CREATE DATABASE study")
    url = postgres.removesuffix("postgres") + "study"
    Path("slow").touch()
    with start(command() + f"--n-trials 2 --no-optim-plots --storage {url}") as process:
        try:
            slow_worker()
            as_admin(
                "ALTER DATABASE study ALLOW_CONNECTIONS false",
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = 'study'",
            )
            while "The storage is away" not in (line := process.stderr.readline()):
                assert line, "it has ended"
            Path("slow").unlink()
            as_admin("ALTER DATABASE study ALLOW_CONNECTIONS true")
            _, err = process.communicate(timeout=90)
        finally:
            process.kill()
    assert (process.returncode, states(url)) == (0, ["COMPLETE"] * 2), err
