"""An agent that a user writes on the autograd base. SB3's DDPG is the truth."""

import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from torch import nn

import sb3_mujoco as sm
from tests.support import assert_equal
from tests.user_algorithms import TinyDDPG
from tests.user_code import Flicker

SETTINGS = {"learning_starts": 20, "batch_size": 16, "n_steps": 3, "tau": 0.1, "seed": 0}


def test_a_ddpg_on_the_base_takes_the_steps_of_sb3s():
    ours, theirs = (
        cls(
            "MlpPolicy",
            "Hopper-v5",
            learning_rate=1e-3,
            policy_kwargs={"net_arch": [8]},
            **SETTINGS,
        )
        for cls in (TinyDDPG, sb3.DDPG)
    )
    names = ("actor", "critic", "actor_target", "critic_target")

    def weights(model):
        return [p.data for name in names for p in getattr(model.policy, name).parameters()]

    for mine, stock in zip(weights(ours), weights(theirs), strict=True):
        mine.copy_(stock)
    for model in (ours, theirs):
        model.set_random_seed(0)
        model.learn(60)
    torch.testing.assert_close(weights(ours), weights(theirs))
    for name in ("train/critic_loss", "train/actor_loss", "train/n_updates"):
        logged = [model.logger.name_to_value[name] for model in (ours, theirs)]
        assert logged[0] == pytest.approx(logged[1], rel=1e-4)


def test_the_same_agent_learns_from_images_and_is_saved_with_its_optimizers():
    env = sm.make_vec_env(Flicker, frame_stack=2)
    model = TinyDDPG("MlpPolicy", env, buffer_size=99, policy_kwargs={"net_arch": [8]}, **SETTINGS)
    before = model.policy.encoder.convolutions[0].weight.detach().clone()
    model.learn(24).save("model")
    assert isinstance(model.replay_buffer, sm.FrameReplayBuffer)
    assert not torch.equal(model.policy.encoder.convolutions[0].weight, before)
    assert model.get_parameters().keys() == {"policy", "policy.actor_adam", "policy.critic_adam"}
    assert_equal(TinyDDPG.load("model").get_parameters(), model.get_parameters())


def test_minimize_leaves_frozen_and_unused_parameters_alone():
    used, frozen, unused = (nn.Parameter(torch.ones(1)) for _ in range(3))
    frozen.requires_grad_(False)
    sm.minimize(((3 * used + frozen).sum(), torch.optim.SGD([used, frozen, unused], lr=0.1)))
    np.testing.assert_allclose([used.item(), frozen.item(), unused.item()], [0.7, 1, 1])


def test_a_target_network_follows_the_weights_and_copies_the_statistics():
    source = nn.BatchNorm1d(1)
    target = sm.frozen_copy(source)
    source(torch.tensor([[10.0], [30.0]]))
    source.weight.data.fill_(2)
    sm.polyak_update(target, source, tau=0.25)
    assert (target.weight.item(), target.running_mean.item()) == (1.25, 2)
