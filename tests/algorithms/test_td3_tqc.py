"""TD3, DDPG, TQC, CrossQ and DQN against their parents, which draw the same batches and noise."""

import numpy as np
import pytest
import sb3_contrib
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.noise import NormalActionNoise

import sb3_mujoco as sm
from tests.algorithms.parity import assert_close_weights, assert_same_log, twins
from tests.user_code import Goal

PAIRS = {"td3": (sm.TD3, sb3.TD3), "ddpg": (sm.DDPG, sb3.DDPG), "tqc": (sm.TQC, sb3_contrib.TQC)}
PAIRS["crossq"] = sm.CrossQ, sb3_contrib.CrossQ
BASE = {
    "learning_starts": 30,
    "batch_size": 32,
    "learning_rate": 3e-4,
    "policy_kwargs": {"net_arch": [48, 48]},
}


@pytest.mark.parametrize(
    ("algo", "settings"),
    [
        ("td3", {"action_noise": NormalActionNoise(np.zeros(1), np.full(1, 0.1))}),
        (
            "td3",
            {"policy_delay": 3, "train_freq": 4, "gradient_steps": 4, "target_noise_clip": 0.1},
        ),
        ("td3", {"policy_kwargs": {"net_arch": {"pi": [], "qf": [40, 8]}, "n_critics": 3}}),
        ("ddpg", {}),
        ("tqc", {}),
        ("crossq", {"policy_kwargs": {"net_arch": [16], "renorm_warmup_steps": 20}}),
        ("tqc", {"top_quantiles_to_drop_per_net": 0, "ent_coef": 0.2, "target_update_interval": 2}),
        ("tqc", {"policy_kwargs": {"net_arch": [32], "n_critics": 3, "n_quantiles": 40}}),
    ],
)
def test_fp32_matches_the_parent_after_many_updates(algo, settings):
    ours, theirs = twins(*PAIRS[algo], 130, {**BASE, **settings})
    assert ours.active_update == "compiled"
    assert ours._n_updates == theirs._n_updates >= 100
    assert_close_weights(ours, theirs)


@pytest.mark.parametrize("algo", PAIRS)
def test_so_it_does_with_normalization_terminations_and_several_envs(algo):
    settings = {**BASE, "n_steps": 3}
    ours, theirs = twins(*PAIRS[algo], 330, settings, "Hopper-v5", n_envs=3, normalize=True)
    assert_close_weights(ours, theirs)
    assert_same_log(ours, theirs)


@pytest.mark.parametrize("algo", ["td3", "ddpg", "tqc"])
def test_bf16_gradients_are_within_five_percent_of_the_parents(algo):
    settings = {
        "learning_starts": 294,
        "learning_rate": 1e-9,
        "policy_kwargs": {"net_arch": [96] * 2},
    }
    ours, theirs = twins(*PAIRS[algo], 300, settings, precision="bf16")
    for name in ("actor", "critic"):
        rounded, exact = (
            torch.cat([net.optimizer.state[p]["exp_avg"].flatten() for p in net.parameters()])
            for net in (getattr(ours, name), getattr(theirs, name))
        )
        assert 1e-4 < (rounded - exact).norm() / exact.norm() < 0.05


def test_dqn_matches_sb3s():
    settings = {**BASE, "train_freq": 1, "target_update_interval": 20, "n_steps": 2}
    settings |= {"max_grad_norm": 0.1, "exploration_fraction": 0.5}
    ours, theirs = twins(sm.DQN, sb3.DQN, 200, settings, "Hopper-v5", n_envs=2, discretize=3)
    assert ours.active_update == "compiled"
    assert_close_weights(ours, theirs)
    np.testing.assert_array_equal(ours.replay_buffer.actions, theirs.replay_buffer.actions)


@pytest.mark.parametrize("algo", ["td3", "tqc"])
def test_dict_observations_and_her_match_the_parents(algo):
    settings = {**BASE, "policy": "MultiInputPolicy"}
    her = {"replay_buffer_class": sb3.HerReplayBuffer} if algo == "td3" else {}
    ours, theirs = twins(*PAIRS[algo], 80, settings | her, Goal, normalize=True)
    assert ours.active_update == "compiled"
    assert_close_weights(ours, theirs)
