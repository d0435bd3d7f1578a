"""Algorithms as a user would write them."""

from typing import ClassVar

import numpy as np
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.torch_layers import create_mlp
from torch import nn

import sb3_mujoco as sm


class TinyPolicy(sm.AutogradPolicy):
    def build(self):
        self.encoder = self.new_encoder()
        n_features, n_actions = self.encoder.n_features, self.n_actions
        self.actor = nn.Sequential(*create_mlp(n_features, n_actions, self.net_arch), nn.Tanh())
        self.critic = nn.Sequential(*create_mlp(n_features + n_actions, 1, self.net_arch))
        self.actor_target, self.critic_target = map(sm.frozen_copy, (self.actor, self.critic))
        self.actor_adam = self.new_optimizer(self.actor.parameters())
        self.critic_adam = self.new_optimizer(
            [*self.encoder.parameters(), *self.critic.parameters()]
        )

    def act(self, observations, deterministic):
        return self.actor(self.encoder(observations))


class TinyDDPG(sm.AutogradAlgorithm):
    policy_aliases: ClassVar = {"MlpPolicy": TinyPolicy}

    def gradient_step(self, batch):
        policy = self.policy
        features = policy.encoder(batch.observations)
        with torch.no_grad():
            later = policy.encoder(batch.next_observations)
            next_values = policy.critic_target(torch.cat((later, policy.actor_target(later)), 1))
        values = policy.critic(torch.cat((features, batch.actions), 1))
        critic_loss = (values - batch.rewards - batch.bootstrap * next_values).square().mean()
        sm.minimize((critic_loss, policy.critic_adam))
        features = features.detach()
        actor_loss = -policy.critic(torch.cat((features, policy.actor(features)), 1)).mean()
        sm.minimize((actor_loss, policy.actor_adam))
        sm.polyak_update(policy.actor_target, policy.actor, self.tau)
        sm.polyak_update(policy.critic_target, policy.critic, self.tau)
        return {"critic_loss": critic_loss, "actor_loss": actor_loss}


class Curious(sm.SAC):
    """It keeps state of every kind, all of which changes what it learns or how it acts."""

    resume_attributes = (
        "count",
        "rng",
        "predictor",
        "predictor_optimizer",
        "offset",
        "policy.gain",
    )

    def __init__(self, *args, bonus: float = 0.5, decay=0.9, **kwargs):
        super().__init__(*args, **kwargs)
        self.bonus, self.decay, self.count = bonus, decay, 0
        self.rng, self.offset, self.policy.gain = np.random.default_rng(0), None, 1.0
        self.predictor = nn.Linear(self.observation_space.shape[0], 1)
        self.predictor_optimizer = torch.optim.Adam(self.predictor.parameters())

    def critic_loss(self, batch):
        errors = (self.predictor(batch.observations) - batch.rewards).square()
        sm.minimize((errors.mean(), self.predictor_optimizer))
        self.count += 1
        self.policy.gain *= self.decay
        self.offset = errors.detach().mean() + (0 if self.offset is None else self.offset / 2)
        bonus = self.bonus * errors.detach() + self.rng.normal() / self.count + self.offset
        return super().critic_loss(batch._replace(rewards=batch.rewards + self.policy.gain + bonus))


class CountingBuffer(ReplayBuffer):
    n_added = 0

    def add(self, *args):
        self.n_added += 1
        super().add(*args)


class Forgetful(sm.SAC):
    """It declares none of what it changes."""

    def _setup_model(self):
        super()._setup_model()
        self.helper, self.alias, self.constant = nn.Linear(1, 1), self.actor.mu, nn.Linear(1, 1)

    def train(self, gradient_steps, batch_size):
        self.tau *= 0.99
        self.helper.bias.data += 1
        self.policy.visits = getattr(self.policy, "visits", 0) + 1
        super().train(gradient_steps, batch_size)


class OnStockSAC(sb3.SAC):
    """Its constructor counts on a model that is set up."""

    def __init__(self, policy, env, shrink=0.5, **kwargs):
        super().__init__(policy, env, **kwargs)
        self.actor.mu.weight.data *= shrink


class Accumulating(sm.SAC):
    """It adds up the critics' gradients of seven steps."""

    def gradient_step(self, batch):
        loss = self.critic_loss(batch)
        loss.backward()
        if self._n_updates % 7 == 0:
            self.critic.optimizer.step()
            self.critic.optimizer.zero_grad()
        return {"critic_loss": loss}
