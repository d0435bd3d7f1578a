"""What the compiled update promises beyond the contract of every update."""

import copy
import json
import shutil
import threading
from pathlib import Path

import cloudpickle
import gymnasium
import numpy as np
import pytest
import sb3_contrib
import stable_baselines3 as sb3
import torch
import yaml

import sb3_mujoco as sm
from sb3_mujoco.algorithms.replay.n_step import draw_envs, samples_at
from sb3_mujoco.algorithms.replay.sampler import Sampler
from sb3_mujoco.compiler.torch_threads import torch_threads
from tests.algorithms.parity import assert_close_weights, assert_same_log, twins
from tests.compiler.compiling import CPU, step_of
from tests.support import ROOT, tiny

#: Large enough for two shards, and for bf16.
WIDE = {"policy_kwargs": {"net_arch": [72, 65]}, "batch_size": 250}
OFF_POLICY = {**WIDE, "learning_starts": 40}
ALGOS = {
    "sac": (sm.SAC, sb3.SAC, OFF_POLICY),
    "tqc": (sm.TQC, sb3_contrib.TQC, OFF_POLICY),
    "td3": (sm.TD3, sb3.TD3, OFF_POLICY),
    "ppo": (sm.PPO, sb3.PPO, {**WIDE, "n_steps": 500, "n_epochs": 3}),
}


@pytest.mark.parametrize("algo", ["sac", "tqc", "td3"])
def test_a_batch_in_two_shards_takes_sb3s_steps(algo):
    with torch_threads(2):
        ours, theirs = twins(*ALGOS[algo][:2], 50, OFF_POLICY)
    tasks = ours._steps.update.variants[0]._program.plan.stages[-1]
    assert {task.thread for task in tasks} == {0, 1}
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
def test_a_compiled_step_gathers_what_the_buffer_samples(n_steps, normalize):
    env = sm.make_vec_env("Hopper-v5", 3, normalize=normalize, episode_length=20, reward_scale=2)
    model = sm.SAC(
        "MlpPolicy", env, learning_starts=999, buffer_size=150, n_steps=n_steps, gamma=0.9
    )
    buffer, normalizer = model.replay_buffer, model.get_vec_normalize_env()
    sampler = Sampler(buffer, 250, CPU)
    gather = step_of(lambda: tuple(sampler.gather()[:5]))
    for timesteps in (3, 90, 210):  # before and beyond the buffer's end
        model.learn(timesteps, reset_num_timesteps=False)
        np.random.seed(timesteps)
        sampler.catch_up(model.num_timesteps, 0.9, normalizer)
        sampler.draw()
        np.random.seed(timesteps)
        x = samples_at(
            buffer,
            draw_envs(buffer, np.random.randint(buffer.size(), size=250)),
            n_steps,
            0.9,
            normalizer,
        )
        truth = x.observations.float(), x.actions, x.rewards, x.next_observations.float()
        torch.testing.assert_close(gather(), (*truth, x.discounts * (1 - x.dones)))
    assert buffer.dones.sum() > buffer.timeouts.sum() > 0
    assert len(gather.variants) == 1


def test_half_precision_observations_are_learned_from_as_in_sb3():
    def env():
        return gymnasium.wrappers.DtypeObservation(gymnasium.make("Pendulum-v1"), np.float16)

    settings = {"learning_starts": 20, "batch_size": 16, "policy_kwargs": {"net_arch": [8]}}
    ours, theirs = (
        cls("MlpPolicy", env(), seed=0, **settings).learn(40) for cls in (sm.SAC, sb3.SAC)
    )
    assert ours.active_update == "compiled"
    assert_close_weights(ours, theirs)


@pytest.mark.parametrize(
    "copied", [copy.deepcopy, lambda x: cloudpickle.loads(cloudpickle.dumps(x))]
)
def test_a_copy_of_a_model_trains_its_own_weights(copied):
    model = sm.SAC("MlpPolicy", "Pendulum-v1", device="cpu", **copy.deepcopy(OFF_POLICY)).learn(45)
    model.set_logger(sb3.common.logger.Logger(None, []))
    twin, before = copied(model), copy.deepcopy(model.policy.state_dict())
    twin.learn(5, reset_num_timesteps=False)
    torch.testing.assert_close(model.policy.state_dict(), before, atol=0, rtol=0)
    assert not torch.equal(twin.actor.mu.weight, model.actor.mu.weight)
    assert twin.active_update == "compiled"
    assert twin._steps.update.variants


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


def test_a_run_of_another_release_is_told_once_that_its_rounding_changes(messages):
    old = sm.Run(shutil.copytree(ROOT / "tests/data/format_3/xqc", Path("old")))
    for more in (8, 16):
        sm.resume(old, trust=True, n_timesteps=old.checkpoints[-1] + more)
    assert sum("bit for bit" in text for text in messages()) == 1


def test_sb3s_own_update_is_recorded_with_the_keys_that_it_has(messages):
    run = sm.train(tiny("sac", fast=False, policy_delay=2, critic_reduction="mean"))
    for keys in (
        *yaml.safe_load(run.config_file.read_text()).values(),
        run.metadata["hyperparameters"],
    ):
        assert (keys["policy_delay"], keys["critic_reduction"]) == (1, "min")
    assert run.metadata["update"] == "sb3"
    assert sum("policy_delay" in text for text in messages()) == 1


def test_an_old_run_that_fell_back_to_sb3_goes_on_without_the_keys_that_it_dropped():
    run = sm.train(tiny("sac", use_sde=True, policy_delay=2))
    record = json.loads((run.path / "run.json").read_text())
    del record["conventions"]
    (run.path / "run.json").write_text(json.dumps(record | {"format": 3, "update": "sb3"}))
    sm.resume(run, n_timesteps=run.checkpoints[-1] + 8)
    assert sm.load_agent(run).model.policy_delay == 1
    assert run.metadata["update"] == "compiled"
