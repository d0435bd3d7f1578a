"""What several test modules share."""

import csv
import importlib.util
import io
import os
import socket
import subprocess
import sys
import time
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch

import sb3_mujoco as sm
from sb3_mujoco import processes
from sb3_mujoco.algorithms.table import ALGORITHMS
from sb3_mujoco.runs.pretrained import pretrained_path
from tests.forks import Forked, start_child

ROOT = Path(__file__).parents[1]
_COMMAND = ("-m", "sb3_mujoco")
_SMALL = {"policy_kwargs": {"net_arch": [16, 16]}}
_OFF_POLICY = {**_SMALL, "learning_starts": 40, "batch_size": 16, "buffer_size": 1000}
_DISCRETE = {**_OFF_POLICY, "discretize": 3, "target_update_interval": 30}
_ON_POLICY = {**_SMALL, "n_steps": 32, "batch_size": 32, "n_epochs": 2}
_PIXELS = {
    **_OFF_POLICY,
    "policy_kwargs": {"net_arch": [16], "channels": 4, "strides": [2, 1]},
    "pixels": {"size": 16, "quality": "fast"},
    "batch_size": 8,
}
#: Hyperparameters under which each algorithm learns within a second.
TINY = {
    "sac": _OFF_POLICY,
    "td3": _OFF_POLICY,
    "ddpg": _OFF_POLICY,
    "tqc": _OFF_POLICY,
    "xqc": _OFF_POLICY,
    "flashsac": _OFF_POLICY,
    "drqv2": _PIXELS,
    "sac_ae": _PIXELS,
    "crossq": _OFF_POLICY,
    "dqn": _DISCRETE,
    "qrdqn": _DISCRETE,
    "ppo": _ON_POLICY,
    "ppo_lstm": {**_ON_POLICY, "policy_kwargs": {"net_arch": [16], "lstm_hidden_size": 8}},
    "a2c": {**_SMALL, "n_steps": 8},
    "trpo": {**_SMALL, "n_steps": 32, "batch_size": 32},
    "ars": {"n_delta": 2, "n_top": 1},
    "distill": {
        **_OFF_POLICY,
        "preset": "history",
        "teacher": str(pretrained_path("sac", "dmc-cartpole-swingup")),
        "action_repeat": 6,
    },
}
#: For `parametrize`.
EVERY_ALGORITHM = [
    pytest.param(name, marks=[pytest.mark.gl] * ("pixels" in TINY[name])) for name in ALGORITHMS
]
_SHORT = {"n_timesteps": 128, "n_envs": 1, "action_repeat": 1, "episode_length": 25}
_OPTIONS = {"seed": 3, "eval_freq": 64, "eval_episodes": 1, "verbose": 0, "num_threads": 1}


def tiny(algo="sac", env="dmc-cartpole-swingup", **changes):
    return sm.load_config(algo, env, **{**_SHORT, **TINY.get(algo, {}), **_OPTIONS, **changes})


def tiny_words(algo="sac", env="dmc-cartpole-swingup", **changes):
    """The same as a command line."""
    settings = {**_SHORT, **TINY.get(algo, TINY["sac"]), **changes}
    params = " ".join(f"{key}:{value!r}".replace(" ", "") for key, value in settings.items())
    return f"--algo {algo} --env {env} --eval-episodes 1 -params {params}"


def needs(module):
    if importlib.util.find_spec(module) is None:
        missing(f"{module} (`make test` installs it)")


def onnx_session(path):
    needs("onnxruntime")
    return importlib.import_module("onnxruntime").InferenceSession(path)


def missing(what):
    """Skips on a developer's machine, and fails in CI, which installs everything."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def start_python(*arguments, env=None, **options):
    """Python in a process of its own, able to import `tests`. None in `env` unsets a variable."""
    paths = os.pathsep.join(map(str, (ROOT, ROOT / "tests/startup")))
    merged = {**os.environ, "PYTHONPATH": paths, **(env or {})}
    is_forked = processes.start_child is start_child and arguments[:2] == _COMMAND and not env
    return (Forked if is_forked else subprocess.Popen)(
        [sys.executable, *map(str, arguments)],
        env={name: value for name, value in merged.items() if value is not None},
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options},
    )


def python(*arguments, status=0, **options):
    """Runs Python to its end, checks its exit status, and returns its output and errors."""
    process = start_python(*arguments, **options)
    out, err = process.communicate(timeout=300)
    assert process.returncode == status, err
    return out, err


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def table(run, name, *, without=()):
    with (run.path / f"{name}.csv").open() as file:
        rows = list(csv.DictReader(file))
    return [{key: cell for key, cell in row.items() if key not in without} for row in rows]


def stored(run, timesteps=None):
    """Every tensor and statistic of a checkpoint, read without the package's own loaders."""
    folder = run.path / "checkpoints" / str(timesteps or run.checkpoints[-1])
    with zipfile.ZipFile(folder / "model.zip") as archive:
        names = [name for name in archive.namelist() if name.endswith(".pth")]
        found = {name: torch.load(io.BytesIO(archive.read(name)), "cpu") for name in names}
    if (folder / "normalization.npz").exists():
        found["normalization"] = dict(np.load(folder / "normalization.npz"))
    return found


def assert_equal(ours, theirs, where="", compare=np.testing.assert_array_equal):
    """Nested containers of arrays, tensors and numbers are equal, bit for bit."""
    if isinstance(ours, dict):
        assert ours.keys() == theirs.keys(), where
        for key in ours:
            assert_equal(ours[key], theirs[key], f"{where}/{key}", compare)
    elif isinstance(ours, list | tuple):
        assert len(ours) == len(theirs), where
        for index, pair in enumerate(zip(ours, theirs, strict=True)):
            assert_equal(*pair, f"{where}/{index}", compare)
    else:
        with torch.no_grad():
            compare(ours, theirs, err_msg=where)


def assert_close(ours, theirs):
    """The same, but for the last bit of a float32. The types are equal too."""
    compare = partial(np.testing.assert_allclose, rtol=2e-7, atol=1e-12, strict=True)
    assert_equal(ours, theirs, compare=compare)


def assert_same_run(ours, theirs, logs=("evaluations", "episodes", "progress")):
    assert ours.checkpoints[-1] == theirs.checkpoints[-1]
    assert_equal(stored(ours), stored(theirs))
    clocks = ("wall_seconds", "time/fps", "time/time_elapsed")
    for log in logs:
        assert table(ours, log, without=clocks) == table(theirs, log, without=clocks), log


def rollout(env, actions):
    """What each action gives, without `info`. A single env is reset when its episode ends."""
    steps = []
    for action in actions:
        *step, _ = env.step(action)
        steps.append(step)
        if len(step) == 4 and (step[2] or step[3]):
            steps.append(env.reset()[0])
    return steps


def whole_steps(venv, actions):
    """All that each action gives and the infos of the latest resets, without the clock's time."""
    steps = [(*venv.step(action), list(venv.unwrapped.reset_infos)) for action in actions]
    for info in (info for step in steps for info in step[3]):
        info.get("episode", {}).pop("t", None)
    return steps


def random_actions(env, count, seed=0):
    env.action_space.seed(seed)
    n_envs = getattr(env, "num_envs", None)
    sample = env.action_space.sample
    return [
        np.array([sample() for _ in range(n_envs)]) if n_envs else sample() for _ in range(count)
    ]
