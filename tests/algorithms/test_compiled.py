"""What the compiled update promises beyond the contract of every update."""

import copy
import platform
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest
import sb3_contrib
import stable_baselines3 as sb3
import torch

import sb3_mujoco as sm
from sb3_mujoco.algorithms.nn.threads import torch_threads
from sb3_mujoco.algorithms.replay.sampler import Sampler
from tests.algorithms.parity import assert_close_weights, assert_same_log, twins
from tests.support import ROOT, python, start_python, tiny

#: Large enough for two shards, and for bf16.
WIDE = {"policy_kwargs": {"net_arch": [72, 65]}, "batch_size": 250}
OFF_POLICY = {**WIDE, "learning_starts": 40}
ALGOS = {
    "sac": (sm.SAC, sb3.SAC, OFF_POLICY),
    "tqc": (sm.TQC, sb3_contrib.TQC, OFF_POLICY),
    "td3": (sm.TD3, sb3.TD3, OFF_POLICY),
    "ppo": (sm.PPO, sb3.PPO, {**WIDE, "n_steps": 500, "n_epochs": 3}),
}
A_PRODUCT = """
import numpy as np
from sb3_mujoco.algorithms.updates.compiled.kernels.product import product
assert product(np.ones((7, 5), "f4"), np.ones((5, 70), "f4")).sum() == 7 * 5 * 70
"""


@pytest.mark.parametrize("algo", ["sac", "tqc", "td3"])
def test_a_batch_in_two_shards_takes_sb3s_steps(algo):
    with torch_threads(2):
        ours, theirs = twins(*ALGOS[algo][:2], 50, OFF_POLICY)
    assert len(ours._update._parts) == 2
    assert_close_weights(ours, theirs)
    assert_same_log(ours, theirs)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("algo", ALGOS)
def test_one_thread_and_two_give_the_same_weights(algo, precision):
    def trained(threads):
        cls, _, settings = ALGOS[algo]
        with torch_threads(threads):
            own = {"seed": 0, "device": "cpu", "precision": precision, **copy.deepcopy(settings)}
            return cls("MlpPolicy", "Pendulum-v1", **own).learn(120)

    assert_close_weights(trained(1), trained(2), tolerance=0)


@pytest.mark.parametrize("normalize", [False, {"clip_obs": 1.5, "clip_reward": 0.5}])
@pytest.mark.parametrize("n_steps", [1, 4])
def test_the_kernels_sample_what_numpy_does(n_steps, normalize):
    env = sm.make_vec_env("Hopper-v5", 3, normalize=normalize, episode_length=20)
    settings = {**copy.deepcopy(WIDE), "buffer_size": 150, "n_steps": n_steps, "gamma": 0.9}
    model = sm.SAC("MlpPolicy", env, learning_starts=999, seed=0, device="cpu", **settings)
    buffer, batches = model.replay_buffer, model._update.inputs.batches
    samplers = model._update.sampler(buffer), Sampler(buffer, on_device=False)
    for timesteps in (3, 90, 210):  # before and beyond the buffer's end
        model.learn(timesteps, reset_num_timesteps=False)
        drawn = []
        for sampler in samplers:
            np.random.seed(timesteps)
            sampler.fill(batches, 3, 0.9, model.get_vec_normalize_env())
            drawn.append(copy.deepcopy(batches))
        torch.testing.assert_close(*drawn)
    assert buffer.dones.sum() > buffer.timeouts.sum() > 0


def test_a_copy_of_a_model_trains_its_own_weights():
    model = sm.SAC("MlpPolicy", "Pendulum-v1", device="cpu", **copy.deepcopy(OFF_POLICY)).learn(45)
    model.set_logger(sb3.common.logger.Logger(None, []))
    twin, before = copy.deepcopy(model), copy.deepcopy(model.policy.state_dict())
    twin.learn(5, reset_num_timesteps=False)
    torch.testing.assert_close(model.policy.state_dict(), before, atol=0, rtol=0)
    assert not torch.equal(twin.actor.mu.weight, model.actor.mu.weight)


def test_an_action_depends_neither_on_the_other_rows_nor_on_other_threads():
    model = sm.SAC("MlpPolicy", "Pendulum-v1", device="cpu")
    rows = np.random.default_rng(0).normal(size=(600, 3))
    together, alone = model.predict(rows, deterministic=True)[0], np.zeros((600, 1), np.float32)

    def predict(indices):
        for index in indices:
            alone[index] = model.predict(rows[index], deterministic=True)[0]

    threads = [threading.Thread(target=predict, args=[range(k, 600, 3)]) for k in range(3)]
    for action in (threading.Thread.start, threading.Thread.join):
        list(map(action, threads))
    np.testing.assert_array_equal(together, alone)


def test_a_run_keeps_its_kind_of_update_and_says_if_that_is_gone(messages):
    old = sm.Run(shutil.copytree(ROOT / "tests/data/format_2/tqc", Path("old")))
    new = sm.train(tiny("sac", device="cpu"))
    for run, kind in ((old, "eager"), (new, "compiled")):
        sm.resume(run, trust=True, n_timesteps=run.checkpoints[-1] + 8)
        assert run.metadata["update"] == kind
    assert not any("update changed" in text for text in messages())
    record = new.path / "run.json"
    record.write_text(record.read_text().replace('"compiled"', '"retired"'))
    sm.resume(new, n_timesteps=new.checkpoints[-1] + 8)
    assert any("update changed, so its rounding may differ" in text for text in messages())


def multiply(cache):
    logged = "import logging; logging.basicConfig(level='INFO')\n" + A_PRODUCT
    return start_python("-c", logged, env={"NUMBA_CACHE_DIR": str(cache)})


def logs_of(*processes):
    logs = [process.communicate()[1] for process in processes]
    assert [process.returncode for process in processes] == [0] * len(logs), logs
    return logs


@pytest.mark.slow
@pytest.mark.thorough
def test_processes_that_start_at_once_share_one_cache(tmp_path):
    logs = logs_of(*(multiply(tmp_path) for _ in range(3)))
    assert any(log.startswith("INFO") and "Compiling the networks" in log for log in logs)
    (stored,) = tmp_path.rglob("*.nbc")
    written = stored.stat().st_mtime_ns
    assert logs_of(multiply(tmp_path)) == [""]
    assert stored.stat().st_mtime_ns == written
    assert list((ROOT / "sb3_mujoco").rglob("*.nb[ci]")) == []  # So it may be read-only.


@pytest.mark.slow
def test_without_a_place_for_the_cache_it_compiles_and_says_what_to_do(tmp_path):
    (tmp_path / "a file").touch()
    (log,) = logs_of(multiply(tmp_path / "a file"))
    assert "Set NUMBA_CACHE_DIR" in log


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 CPUs")
@pytest.mark.parametrize(
    ("cpu", "features"), [("haswell", "+sse2,+avx,+avx2,+fma"), ("x86-64", "+sse2")]
)
@pytest.mark.thorough("haswell")
def test_narrower_registers_give_the_same_results(cpu, features):
    """SSE2 has vectors of four numbers, as NEON does."""
    tests = ("-m", "pytest", "-q", Path(__file__).with_name("test_kernels.py"))
    chosen = ("-k", "product or beside or functions or reductions", "-p", "no:cacheprovider")
    out, _ = python(*tests, *chosen, env={"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features})
    assert "51 passed" in out
