"""DrQ-v2: DDPG with twin critics and n-step returns, on randomly shifted images.

Yarats, Fergus, Lazaric and Pinto, "Mastering Visual Continuous Control", arXiv 2107.09645.
"""

from typing import Any, ClassVar

import torch
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import GymEnv, Schedule
from torch import Tensor

from sb3_mujoco.algorithms.base.autograd import AutogradAlgorithm
from sb3_mujoco.algorithms.nn.images import random_shift
from sb3_mujoco.algorithms.nn.pixel_policy import PixelPolicy
from sb3_mujoco.algorithms.nn.training import minimize, polyak_update
from sb3_mujoco.algorithms.replay.transitions import Transitions


class DrQv2Policy(PixelPolicy):
    """A deterministic actor, and normal noise of the size `stddev` around it."""

    _outputs_per_action = 1
    stddev: Tensor

    def _build_networks(self) -> None:
        super()._build_networks()
        self.register_buffer("stddev", torch.ones(()))  # so that it is saved with the weights

    def act(self, observations: Tensor, deterministic: bool) -> Tensor:
        features = self.encoder(observations)
        means = self.actor(features).tanh()
        return means if deterministic else self.with_noise(means, torch.inf)

    def with_noise(self, means: Tensor, noise_limit: float) -> Tensor:
        """Actions, clamped to [-1, 1]. Gradients pass as if they were not clamped."""
        actions = means + (torch.randn_like(means) * self.stddev).clamp(-noise_limit, noise_limit)
        return actions + (actions.clamp(-1, 1) - actions).detach()


class DrQv2(AutogradAlgorithm):
    """The defaults are the paper's, for its tasks of medium difficulty.

    It also takes `buffer_size`, `tau`, `gamma`, `gradient_steps`, `policy_kwargs`, `precision` and
    SB3's other usual arguments.

    :param stddev_start: the exploration noise falls from this in a straight line
    :param stddev_end: to this,
    :param stddev_timesteps: over so many timesteps.
    :param stddev_clip: limits the noise in updates, and not in acting.
    :param shift: the most pixels by which an image is moved each way. 0 turns that off.
    :param saturation_penalty: the weight of the actor's mean squared output before tanh, which the
        paper does not have. At high learning rates it keeps actions from sticking at a bound.
    """

    supports_bf16 = True
    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {"CnnPolicy": DrQv2Policy}
    policy: DrQv2Policy

    def __init__(
        self,
        policy: str | type[DrQv2Policy],
        env: GymEnv | str,
        learning_rate: float | Schedule = 1e-4,
        *,
        learning_starts: int = 2000,
        batch_size: int = 256,
        train_freq: int | tuple[int, str] = 2,
        n_steps: int = 3,
        stddev_start: float = 1.0,
        stddev_end: float = 0.1,
        stddev_timesteps: int = 500_000,
        stddev_clip: float = 0.3,
        shift: int = 4,
        saturation_penalty: float = 0.0,
        **kwargs: Any,
    ) -> None:
        self.stddev_start, self.stddev_end = stddev_start, stddev_end
        self.stddev_timesteps, self.stddev_clip = stddev_timesteps, stddev_clip
        self.shift, self.saturation_penalty = shift, saturation_penalty
        super().__init__(
            policy,
            env,
            learning_rate=learning_rate,
            learning_starts=learning_starts,
            batch_size=batch_size,
            train_freq=train_freq,
            n_steps=n_steps,
            **kwargs,
        )

    def _setup_model(self) -> None:
        super()._setup_model()
        self._on_step()

    def _on_step(self) -> None:
        share = min(1.0, self.num_timesteps / self.stddev_timesteps)
        self.policy.stddev.fill_(self.stddev_start + share * (self.stddev_end - self.stddev_start))

    def gradient_step(self, batch: Transitions) -> dict[str, Tensor]:
        policy = self.policy
        features = policy.encoder(random_shift(batch.observations, self.shift))
        with torch.no_grad():
            next_features = policy.encoder(random_shift(batch.next_observations, self.shift))
        batch = batch._replace(observations=features, next_observations=next_features)
        log = {"critic_loss": self.critic_loss(batch), "stddev": policy.stddev.clone()}
        minimize((log["critic_loss"], policy.critic_optimizer))

        # The actor reuses the features from before that step, and does not train the encoder.
        batch = batch._replace(observations=features.detach())
        raw = policy.actor(batch.observations)
        log["actor_loss"] = self.actor_loss(batch, policy.with_noise(raw.tanh(), self.stddev_clip))
        penalty = self.saturation_penalty * raw.square().mean()
        minimize((log["actor_loss"] + penalty, policy.actor_optimizer))

        polyak_update(policy.critic_target, policy.critic, self.tau)
        return log

    def critic_loss(self, batch: Transitions) -> Tensor:
        """As in TD3, with the encoder's features for both observations."""
        policy, critic, target = self.policy, self.policy.critic, self.policy.critic_target
        with torch.no_grad():
            actions = policy.with_noise(
                policy.actor(batch.next_observations).tanh(), self.stddev_clip
            )
            next_values = target(target.trunk(batch.next_observations), actions).amin(0)
        values = critic(critic.trunk(batch.observations), batch.actions)
        return batch.squared_errors(values, batch.rewards + batch.bootstrap * next_values)

    def actor_loss(self, batch: Transitions, actions: Tensor) -> Tensor:
        """-mean(min Q), with the encoder's features for observations."""
        critic = self.policy.critic
        return -critic(critic.trunk(batch.observations), actions).amin(0).mean()
