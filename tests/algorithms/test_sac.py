"""The fast SAC against stock SB3, which draws the same batches and noise from the same seed."""

import copy
from functools import partial

import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

import sb3_mujoco as sm
from tests.algorithms.parity import assert_close_weights, twins


class Extractor(BaseFeaturesExtractor):
    def __init__(self, space):
        super().__init__(space, 12)
        layers = nn.Linear(space.shape[0], 12), nn.Dropout(0.1), nn.LayerNorm(12), nn.SiLU()
        self.layers = nn.Sequential(nn.BatchNorm1d(space.shape[0]), *layers)

    def forward(self, observations):
        return self.layers(observations)


BASE = {"learning_starts": 30, "batch_size": 32, "policy_kwargs": {"net_arch": [48, 48]}}
SETTINGS = {
    "defaults": {"policy_kwargs": {}},
    "unequal networks": {"policy_kwargs": {"net_arch": {"pi": [16], "qf": [40, 24, 8]}}},
    "no hidden layer": {"policy_kwargs": {"net_arch": []}},
    "one critic": {"policy_kwargs": {"net_arch": [32], "n_critics": 1}},
    "five critics": {"policy_kwargs": {"net_arch": [32], "n_critics": 5}},
    "tanh": {"policy_kwargs": {"net_arch": [32, 32], "activation_fn": nn.Tanh}},
    "elu": {"policy_kwargs": {"net_arch": [32, 32], "activation_fn": nn.ELU}},
    "leaky relu": {"policy_kwargs": {"net_arch": [32, 32], "activation_fn": nn.LeakyReLU}},
    "adamw": {"policy_kwargs": {"net_arch": [32], "optimizer_class": torch.optim.AdamW}},
    "gelu": {"policy_kwargs": {"net_arch": [32], "activation_fn": nn.GELU}},
    "gSDE": {"use_sde": True, "sde_sample_freq": 2, "train_freq": 4, "gradient_steps": 4},
    "extractor": {"policy_kwargs": {"net_arch": [8], "features_extractor_class": Extractor}},
    "shared extractor": {
        "policy_kwargs": {"features_extractor_class": Extractor, "share_features_extractor": True}
    },
    "n steps, wrapped buffer": {"n_steps": 3, "buffer_size": 50},
    "fixed temperature": {"ent_coef": 0.2},
    "bursts": {"train_freq": 4, "gradient_steps": 4, "target_update_interval": 3},
    "schedule": {"learning_rate": lambda left: 1e-3 * left, "ent_coef": "auto_0.1"},
    "lean buffer": {
        "optimize_memory_usage": True,
        "replay_buffer_kwargs": {"handle_timeout_termination": False},
    },
}


@pytest.mark.parametrize("name", SETTINGS)
def test_fp32_matches_sb3_after_many_updates(name):
    ours, theirs = twins(sm.SAC, sb3.SAC, 130, {**BASE, **SETTINGS[name]})
    assert ours.active_update == "compiled"
    assert ours._n_updates == theirs._n_updates >= 100
    assert_close_weights(ours, theirs)


def test_fp32_matches_sb3_with_normalization_terminations_and_several_envs():
    settings = {**BASE, "n_steps": 3}
    ours, theirs = twins(sm.SAC, sb3.SAC, 330, settings, "Hopper-v5", n_envs=3, normalize=True)
    assert (ours.replay_buffer.dones > ours.replay_buffer.timeouts).any()
    assert_close_weights(ours, theirs)
    for key in ("actor_loss", "critic_loss", "ent_coef", "ent_coef_loss"):
        logged = [model.logger.name_to_value[f"train/{key}"] for model in (ours, theirs)]
        assert logged[0] == pytest.approx(logged[1], rel=1e-3)


class DelayedSAC(sb3.SAC):
    """SB3's update, in which two steps of three leave the actor and the temperature alone."""

    def train(self, gradient_steps, batch_size):
        if (self._n_updates + 1) % 3 == 0:
            return super().train(gradient_steps, batch_size)
        unused = [(torch.zeros(batch_size, 1), torch.zeros(batch_size, requires_grad=True))]
        sample = self.actor.action_log_prob
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(
                self.actor, "action_log_prob", lambda x: unused.pop() if unused else sample(x)
            )
            for optimizer in (self.actor.optimizer, self.ent_coef_optimizer):
                patch.setattr(optimizer, "step", lambda: None)
            return super().train(gradient_steps, batch_size)


class MeanSAC(sb3.SAC):
    """SB3's update, with a mean wherever it asks for a minimum."""

    def train(self, gradient_steps, batch_size):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(torch, "min", lambda values, **how: (values.mean(**how), None))
            super().train(gradient_steps, batch_size)


def test_the_mean_of_the_critics_serves_the_targets_and_the_actor(messages):
    ours, theirs = twins(partial(sm.SAC, critic_reduction="mean"), MeanSAC, 130, BASE)
    assert_close_weights(ours, theirs)
    stock = sm.SAC("MlpPolicy", "Pendulum-v1", critic_reduction="mean", fast=False).learn(2)
    assert (stock.active_update, stock.critic_reduction) == ("sb3", "min")
    assert ["takes the lowest critic" in text for text in messages()] == [True]
    with pytest.raises(ValueError, match="min or mean, not 'max'"):
        sm.SAC("MlpPolicy", "Pendulum-v1", critic_reduction="max")


def test_a_policy_delay_skips_the_actor_and_the_temperature_and_nothing_else(messages):
    ours, theirs = twins(partial(sm.SAC, policy_delay=3), DelayedSAC, 130, BASE)
    assert_close_weights(ours, theirs)
    assert ours.log_ent_coef.item() == pytest.approx(theirs.log_ent_coef.item(), abs=1e-6)
    assert messages() == []


def test_bf16_gradients_are_within_five_percent_of_sb3s():
    settings = {"learning_starts": 298, "learning_rate": 1e-9}
    ours, theirs = twins(sm.SAC, sb3.SAC, 300, settings, precision="bf16")
    assert (ours.active_precision, ours._n_updates) == ("bf16", 2)
    for name in ("actor", "critic"):
        # Adam's first moment is a mean of the gradients.
        rounded, exact = (
            torch.cat([net.optimizer.state[p]["exp_avg"].flatten() for p in net.parameters()])
            for net in (getattr(ours, name), getattr(theirs, name))
        )
        assert rounded.dtype == torch.float32
        assert 1e-4 < (rounded - exact).norm() / exact.norm() < 0.05


@pytest.mark.parametrize("name", ["SGD", "RMSprop", "Adagrad", "Adamax", "NAdam", "RAdam", "Adam"])
def test_torchs_usual_optimizers_are_compiled(name):
    own = {"SGD": {"momentum": 0.9}, "Adam": {"amsgrad": True, "weight_decay": 0.1}}.get(name, {})
    shape = {
        "net_arch": [8],
        "optimizer_class": getattr(torch.optim, name),
        "optimizer_kwargs": own,
    }
    ours, theirs = twins(sm.SAC, sb3.SAC, 60, {**BASE, "policy_kwargs": shape})
    assert ours.active_update == "compiled"
    assert_close_weights(ours, theirs)


def test_learning_goes_on_like_sb3s_after_the_parameters_are_replaced():
    models = twins(sm.SAC, sb3.SAC, 50, BASE)
    other = sb3.SAC("MlpPolicy", "Pendulum-v1", seed=5, **BASE).learn(40)
    for model in models:
        model.set_parameters(copy.deepcopy(other.get_parameters()))
        model.set_random_seed(1)
        model.train(gradient_steps=20, batch_size=32)
    assert_close_weights(*models)


@pytest.mark.parametrize("shape", [(3,), (1, 3), (5, 3)])
def test_predict_gives_sb3s_actions_and_shapes(shape):
    ours, theirs = (cls("MlpPolicy", "Pendulum-v1", seed=0) for cls in (sm.SAC, sb3.SAC))
    observations = np.random.default_rng(0).normal(size=shape)
    actions = [model.predict(observations, deterministic=True)[0] for model in (ours, theirs)]
    np.testing.assert_allclose(*actions, atol=1e-6, strict=True)
