"""Algorithms as a user would write them."""

from typing import ClassVar

import torch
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
