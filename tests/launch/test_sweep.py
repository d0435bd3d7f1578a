import logging
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import weakref
from pathlib import Path

import pytest

import sb3_mujoco as sm
from sb3_mujoco.launch.jobs import Job, perform
from sb3_mujoco.runs.folder import all_runs
from tests.support import (
    assert_same_run,
    needs,
    python,
    start_python,
    table,
    tiny,
    wait_until,
)
from tests.tuning.studies import command, slow_worker, states
from tests.user_code import HOOK, SCORED

pytestmark = pytest.mark.slow
PARAMS = "--eval-episodes 1 -params n_timesteps:32 n_envs:1 episode_length:8 n_steps:8 batch_size:8"


def test_one_failure_stops_nothing_and_a_second_sweep_does_only_what_is_left(cli):
    words = f"sweep --algos ppo a2c --envs dmc-reacher-* Hopper-v5 --seeds 1 2 --n-jobs 2 {PARAMS}"
    out = cli(words, status=1).out  # A2C has no batch_size.
    assert out.count(" FAILED ") == 6
    assert out.count(" finished ") == 6
    runs = all_runs(Path("logs"))
    assert sorted((run.metadata["env"], run.metadata["seed"]) for run in runs) == [
        (env, seed)
        for env in ("Hopper-v5", "dmc-reacher-easy", "dmc-reacher-hard")
        for seed in (1, 2)
    ]
    out = cli(words.replace(" a2c", "")).out
    assert out.count("finished earlier") == 6
    assert all_runs(Path("logs")) == runs
    cli(f"train --algo ppo --env Hopper-v5 --seed 1 -f alone {PARAMS}")
    assert_same_run(
        next(run for run in runs if run.metadata["seed"] == 1), *all_runs(Path("alone"))
    )


def test_a_grid_says_its_size_first_and_trains_each_point_once(cli):
    words = f"sweep --algos ppo --envs Hopper-v5 --seeds 1 --label try {PARAMS}"
    cli(words)  # Its settings are those of one point, but it is the baseline.
    cli(words, "--grid gae_lambda:[0.5] policy_kwargs.net_arch:[[4],[8]]")
    out = cli(words, "--grid gae_lambda:[0.5,0.9,0.9] policy_kwargs.net_arch:[[4],[8]]").out
    assert out.startswith("4 runs: 1 algorithm x 1 env x 2 gae_lambda values x 2 policy_kwargs")
    assert out.count("finished earlier") == 2
    settings = [run.metadata["hyperparameters"] for run in all_runs(Path("logs"))[1:]]
    points = sorted((each["gae_lambda"], *each["policy_kwargs"]["net_arch"]) for each in settings)
    assert points == [(0.5, 4), (0.5, 8), (0.9, 4), (0.9, 8)]
    assert cli("list runs").out.count(" try") == 5
    assert "to do" in cli(words.replace("try", "other"), "--dry-run").out


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--algos ppo --envs Ant-v5 --grid gamma:0.9", "needs a list"),
        ("--algos ppo --envs Ant-v5 --grid gamma:[0.9] -params gamma:1", "Keep one"),
        ("--algos ppo --envs Ant-v5 --grid gama:[0.9]", "Did you mean 'gamma'"),
        (f"--algos ppo --envs dmc-* --grid a:[{'0,1,2,3,4,5,6,7,8,9'}] b:[1,2,3,4,5]", "may have"),
        ("--algos pop --envs Ant-v5", "'pop'"),
        ("--algos ppo --envs dmc-cat-*", "No env matches 'dmc-cat-*'"),
        ("--algos ppo --envs Ant-v5 -params gama:1", "Did you mean 'gamma'"),
    ],
)
def test_a_wrong_name_exits_with_2(cli, words, cause):
    assert cause in cli("sweep", words, status=2).err
    assert not Path("logs").exists()


def test_sigterm_saves_every_run_and_the_same_command_finishes_them(cli):
    Path("slow").touch()
    words = f"sweep --algos ppo --envs {SCORED} --seeds 1 2 {PARAMS} -n 800"
    with start_python("-m", "sb3_mujoco", *words.split()) as process:
        try:
            for pid in (slow_worker(), process.pid):  # as a cluster's scheduler does
                os.kill(pid, signal.SIGTERM)
            process.communicate(timeout=60)
        finally:
            process.kill()
    (run,) = all_runs(Path("logs"))
    assert process.returncode == 143
    assert run.status == "interrupted"
    assert run.checkpoints[-1] < 800
    assert shlex.split(run.metadata["command"])[1:] == words.split()
    Path("slow").unlink()
    cli(words)
    assert [run.checkpoints[-1] for run in all_runs(Path("logs"))] == [800, 800]


# `ray start` would move a second node from 127.0.0.1 to the machine's public address.
TWO_NODES = """
import os, sys
os.environ["RAY_TMPDIR"] = sys.argv[1]  # Ray writes its address there, and not in the shared /tmp.
from ray.cluster_utils import Cluster
node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 80_000_000}
cluster = Cluster(initialize_head=True, head_node_args={**node, "include_dashboard": False})
second = cluster.add_node(**node)
print(cluster.address, flush=True)
if sys.stdin.readline():
    cluster.remove_node(second, allow_graceful=False)
    print("killed", flush=True)
    sys.stdin.read()
cluster.shutdown()
"""


@pytest.fixture
def cluster():
    """The address of two Ray nodes, the environment to join them in, and a way to kill one."""
    needs("ray")
    from sb3_mujoco.launch.ray_tasks import private_cluster_environment

    with (
        private_cluster_environment() as env,
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        start_python("-c", TWO_NODES, folder, env=env, stdin=subprocess.PIPE, stderr=None) as nodes,
    ):

        def kill_second_node():
            print(file=nodes.stdin, flush=True)
            assert nodes.stdout.readline() == "killed\n"

        address = nodes.stdout.readline().strip()
        assert address.startswith("127.0.0.1:")
        yield address, env, kill_second_node
        nodes.communicate(timeout=60)


def test_a_sweep_on_ray_outlives_a_node(cluster):
    address, env, kill_second_node = cluster
    Path("slow").touch()
    words = (
        f"sweep --algos ppo --envs {SCORED} --launcher ray --ray-address {address} --save-freq 8"
    )
    with start_python("-m", "sb3_mujoco", *f"{words} {PARAMS} -n 400".split(), env=env) as process:
        try:
            slow_worker(other_than=[slow_worker()])  # Each node has room for one.
            wait_until(lambda: sum(bool(run.checkpoints) for run in all_runs(Path("logs"))) >= 2)
            kill_second_node()
            Path("slow").unlink()
            _, err = process.communicate(timeout=240)
        finally:
            process.kill()
    assert (process.returncode, err.count("goes on from its checkpoint")) == (0, 1), err
    runs = all_runs(Path("logs"))
    assert [(run.status, run.checkpoints[-1]) for run in runs] == [("finished", 400)] * 3
    assert [len(table(run, "episodes")) for run in runs] == [200] * 3


def test_a_study_runs_on_a_ray_that_it_starts_itself():
    needs("ray")
    python("-m", "sb3_mujoco", *command().split(), "--n-trials", 3, "--launcher", "ray")
    assert states() == ["COMPLETE"] * 3


def test_a_grid_on_ray_trains_a_users_task_as_it_trains_alone(cli):
    needs("ray")
    cli("new pogo")
    words = "sweep --algos ppo --envs pogo.py:Pogo --seeds 1 --launcher ray --grid gamma:[0.5,0.9]"
    python("-m", "sb3_mujoco", *f"{words} {PARAMS}".split())
    runs = {run.metadata["hyperparameters"]["gamma"]: run for run in all_runs(Path("logs"))}
    assert sorted(runs) == [0.5, 0.9]
    cli(f"train --algo ppo --env pogo.py:Pogo --seed 1 -f alone {PARAMS} gamma:0.9")
    assert_same_run(runs[0.9], *all_runs(Path("alone")))


def test_a_worker_warns_in_the_words_of_the_command(monkeypatch, capsys):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.setattr(sys, "argv", [])
    job = Job("job", tiny("ppo"), lambda: logging.getLogger("sb3_mujoco.x").warning("Mind it."))
    assert perform(job, 1, 1e9, is_retry=False).ending == "done"
    assert capsys.readouterr().err == "Warning: Mind it.\n"


def test_a_worker_keeps_no_replay_buffer_of_a_finished_job(monkeypatch, hook):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.setattr(sys, "argv", [])
    buffers = []
    hook(lambda model: buffers.append(weakref.ref(model.replay_buffer)))
    config = tiny("sac", callback=HOOK)
    outcome = perform(Job("job", config, lambda: sm.train(config)), 1, 1e9, is_retry=False)
    assert outcome.ending == "done"
    assert {buffer() for buffer in buffers} == {None}


def test_a_sweep_with_another_length_trains_new_runs(cli):
    for timesteps in (32, 16, 32):
        cli(f"sweep --algos ppo --envs {SCORED} --seeds 1 {PARAMS} -n {timesteps}")
    assert [run.checkpoints[-1] for run in all_runs(Path("logs"))] == [32, 16]


def test_a_ray_task_has_the_users_variables_and_no_gpu_that_it_did_not_ask_for(cluster):
    address, env, _ = cluster
    program = """
import os, sys
from sb3_mujoco.launch.jobs import Job
from sb3_mujoco.launch.ray_tasks import RayLauncher
names = ("PGPASSWORD", "MUJOCO_GL", "CUDA_VISIBLE_DEVICES")
launcher = RayLauncher(1, sys.argv[1], 1, 0)
jobs = iter([Job("", None, lambda: list(map(os.environ.get, names)))])
print([outcome.result for _, outcome in launcher.run(jobs, lambda: True)])
launcher.close()
"""
    out, _ = python("-c", program, address, env={**env, "PGPASSWORD": "pw", "MUJOCO_GL": "off"})
    assert out == "[['pw', 'off', '']]\n"


def test_a_task_that_fits_no_node_of_our_own_ray_is_refused():
    needs("ray")
    words = f"sweep --algos ppo --envs {SCORED} --launcher ray --cpus-per-job 9999 {PARAMS}"
    assert "No Ray node has 9999" in python("-m", "sb3_mujoco", *words.split(), status=2)[1]
