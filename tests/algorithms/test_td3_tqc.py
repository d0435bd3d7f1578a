"""The fast TD3, DDPG and TQC against their parents, which draw the same batches and noise."""

import numpy as np
import pytest
import sb3_contrib
import stable_baselines3 as sb3
import torch
from sb3_contrib.common.utils import quantile_huber_loss
from stable_baselines3.common.noise import NormalActionNoise

import sb3_mujoco as sm
from sb3_mujoco.algorithms.updates.eager.losses import quantile_huber
from tests.algorithms.parity import assert_close_weights, assert_same_log, twins

PAIRS = {"td3": (sm.TD3, sb3.TD3), "ddpg": (sm.DDPG, sb3.DDPG), "tqc": (sm.TQC, sb3_contrib.TQC)}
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
        ("tqc", {"top_quantiles_to_drop_per_net": 0, "ent_coef": 0.2, "target_update_interval": 2}),
        ("tqc", {"policy_kwargs": {"net_arch": [32], "n_critics": 3, "n_quantiles": 40}}),
    ],
)
def test_fp32_matches_the_parent_after_many_updates(algo, settings):
    ours, theirs = twins(*PAIRS[algo], 130, {**BASE, **settings})
    assert ours._update is not None
    assert ours._n_updates == theirs._n_updates >= 100
    assert_close_weights(ours, theirs)


@pytest.mark.parametrize("algo", PAIRS)
def test_so_it_does_with_normalization_terminations_and_several_envs(algo):
    settings = {**BASE, "n_steps": 3}
    ours, theirs = twins(*PAIRS[algo], 330, settings, "Hopper-v5", n_envs=3, normalize=True)
    assert_close_weights(ours, theirs)
    assert_same_log(ours, theirs)


@pytest.mark.parametrize("algo", PAIRS)
def test_bf16_gradients_are_within_five_percent_of_the_parents(algo):
    settings = {"learning_starts": 298, "learning_rate": 1e-9}
    ours, theirs = twins(*PAIRS[algo], 300, settings, precision="bf16")
    for name in ("actor", "critic"):
        rounded, exact = (
            torch.cat([net.optimizer.state[p]["exp_avg"].flatten() for p in net.parameters()])
            for net in (getattr(ours, name), getattr(theirs, name))
        )
        assert 0 < (rounded - exact).norm() / exact.norm() < 0.05


@pytest.mark.parametrize("algo", PAIRS)
def test_other_settings_use_the_parents_update_and_say_so_once(algo, messages):
    settings = {**BASE, "policy_kwargs": {"net_arch": [8], "activation_fn": torch.nn.GELU}}
    assert_close_weights(*twins(*PAIRS[algo], 35, settings), tolerance=0)
    (message,) = messages()
    assert f"{algo.upper()} update does not cover the activation GELU" in message


def test_the_quantile_loss_and_its_gradient_are_autograds():
    generator = torch.Generator().manual_seed(0)
    outputs = torch.randn(2, 5, 7, generator=generator).requires_grad_()
    targets = 2 * torch.randn(5, 11, generator=generator)
    loss = quantile_huber_loss(outputs.transpose(0, 1), targets[:, None], sum_over_quantiles=False)
    loss.backward()
    torch.testing.assert_close(quantile_huber(outputs.detach(), targets), (loss, outputs.grad))
