"""SAC-AE: SAC on the latents of an encoder that the critics and a regularized decoder train.

Yarats, Zhang, Kostrikov, Amos, Pineau and Fergus, "Improving Sample Efficiency in Model-Free
Reinforcement Learning from Images", arXiv 1910.01741. There, the actor and the decoder each encode
the batch again after the critics' step. Here one pass, from before that step, serves all three, and
the encoder sees images from -0.5 to 0.5 in place of 0 to 1.
"""

import math
from typing import Any, ClassVar

import torch
from stable_baselines3.common.logger import Image
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import GymEnv, Schedule
from torch import Tensor, nn

from sb3_mujoco.algorithms.base.autograd import AutogradAlgorithm
from sb3_mujoco.algorithms.nn.images import centered, dequantized, random_shift
from sb3_mujoco.algorithms.nn.pixel_networks import Decoder
from sb3_mujoco.algorithms.nn.pixel_policy import PixelPolicy
from sb3_mujoco.algorithms.nn.training import frozen_copy, minimize, polyak_update
from sb3_mujoco.algorithms.replay.transitions import Transitions

_LOG_STD_MIN, _LOG_STD_MAX = -10, 2
_TARGET_BITS = 5  # The decoder need not reproduce finer shades.
_IMAGES_LOGGED = 6


class SACAEPolicy(PixelPolicy):
    """A tanh-squashed Gaussian actor. The decoder works on the latents of the critics' trunk."""

    _outputs_per_action = 2

    def _build_networks(self) -> None:
        super()._build_networks()
        self.decoder = Decoder(self.features_dim, self.encoder)
        self.log_ent_coef = nn.Parameter(torch.zeros(()))

    def _initialize(self, module: nn.Module) -> None:
        """Convolutions are delta-orthogonal: all but the middle of each kernel starts at 0."""
        super()._initialize(module)
        if isinstance(module, nn.Conv2d | nn.ConvTranspose2d):
            middle = module.weight.data.zero_()[:, :, 1, 1]
            middle.copy_(nn.init.orthogonal_(middle.clone(), nn.init.calculate_gain("relu")))

    def _build_targets_and_optimizers(self) -> None:
        super()._build_targets_and_optimizers()
        self.encoder_target = frozen_copy(self.encoder)
        encoding = [*self.encoder.parameters(), *self.critic.trunk.parameters()]
        self.autoencoder_optimizer = self.new_optimizer(
            [{"params": encoding}, {"params": list(self.decoder.parameters())}]
        )
        self.ent_coef_optimizer = torch.optim.Adam([self.log_ent_coef], betas=(0.5, 0.999))

    def act(self, observations: Tensor, deterministic: bool) -> Tensor:
        features = self.encoder(observations)
        if deterministic:
            return self.actor(features).chunk(2, 1)[0].tanh()
        return self.sample(features)[0]

    def sample(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Actions [B, A] and their log-density [B, 1]."""
        mean, spread = self.actor(features).chunk(2, 1)
        log_std = _LOG_STD_MIN + (_LOG_STD_MAX - _LOG_STD_MIN) * (spread.tanh() + 1) / 2
        noise = torch.randn_like(mean)
        actions = (mean + noise * log_std.exp()).tanh()
        normal = -0.5 * (noise.square() + math.log(2 * math.pi)) - log_std
        return actions, (normal - (1 - actions.square() + 1e-6).log()).sum(1, keepdim=True)


class SACAE(AutogradAlgorithm):
    """The defaults are the paper's.

    It also takes `buffer_size`, `tau`, `gamma`, `gradient_steps`, `policy_kwargs`, `precision` and
    SB3's other usual arguments.

    :param encoder_tau: `tau` for the target's encoder and trunk.
    :param policy_delay: gradient steps for each step of the actor and the temperature.
    :param ent_coef_start: the temperature's first value.
    :param latent_penalty: the weight of half the latents' squared length in the decoder's loss.
    :param decoder_update_interval: gradient steps for each step of the autoencoder.
    :param shift: random shifts as in DrQ-v2, which the paper does not have.
    """

    supports_bf16 = True
    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {"CnnPolicy": SACAEPolicy}
    policy: SACAEPolicy

    def __init__(
        self,
        policy: str | type[SACAEPolicy],
        env: GymEnv | str,
        learning_rate: float | Schedule = 1e-3,
        *,
        learning_starts: int = 1000,
        batch_size: int = 128,
        train_freq: int | tuple[int, str] = 1,
        n_steps: int = 1,
        encoder_tau: float = 0.05,
        policy_delay: int = 2,
        target_update_interval: int = 2,
        ent_coef_start: float = 0.1,
        ent_coef_learning_rate: float = 1e-4,
        latent_penalty: float = 1e-6,
        decoder_weight_decay: float = 1e-7,
        decoder_update_interval: int = 1,
        shift: int = 0,
        **kwargs: Any,
    ) -> None:
        self.encoder_tau, self.shift = encoder_tau, shift
        self.decoder_update_interval = decoder_update_interval
        self.policy_delay, self.target_update_interval = policy_delay, target_update_interval
        self.ent_coef_start, self.ent_coef_learning_rate = ent_coef_start, ent_coef_learning_rate
        self.latent_penalty, self.decoder_weight_decay = latent_penalty, decoder_weight_decay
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
        if self.ent_coef_start <= 0:
            raise ValueError(f"ent_coef_start must be above 0, got {self.ent_coef_start}.")
        policy = self.policy
        policy.log_ent_coef.data.fill_(math.log(self.ent_coef_start))
        policy.ent_coef_optimizer.param_groups[0]["lr"] = self.ent_coef_learning_rate
        policy.autoencoder_optimizer.param_groups[1]["weight_decay"] = self.decoder_weight_decay

    def scheduled_optimizers(self) -> list[torch.optim.Optimizer]:
        policy = self.policy
        return [policy.actor_optimizer, policy.critic_optimizer, policy.autoencoder_optimizer]

    def gradient_step(self, batch: Transitions) -> dict[str, Tensor]:
        policy, images = self.policy, random_shift(batch.observations, self.shift)
        next_images = random_shift(batch.next_observations, self.shift)
        features = policy.encoder(images)
        latents = policy.critic.trunk(features)
        batch = batch._replace(observations=latents, next_observations=next_images)
        log = {"critic_loss": self.critic_loss(batch), "ent_coef": self._temperature()}
        objectives = [(log["critic_loss"], policy.critic_optimizer)]
        if self._n_updates % self.decoder_update_interval == 0:
            log["decoder_loss"] = self._decoder_loss(latents, images)
            # With an Adam of its own, or the critics' far larger gradients would drown it.
            objectives.append((log["decoder_loss"], policy.autoencoder_optimizer))
        minimize(*objectives)

        if self._n_updates % self.policy_delay == 0:
            actions, log_prob = policy.sample(features.detach())
            batch = batch._replace(observations=latents.detach())
            log["actor_loss"] = self.actor_loss(batch, actions, log_prob)
            minimize((log["actor_loss"], policy.actor_optimizer))
            surplus = (
                policy.n_actions - log_prob.detach().mean()
            )  # The target is -1 for each action.
            minimize((policy.log_ent_coef.exp() * surplus, policy.ent_coef_optimizer))
        if self._n_updates % self.target_update_interval == 0:
            polyak_update(policy.encoder_target, policy.encoder, self.encoder_tau)
            polyak_update(policy.critic_target.trunk, policy.critic.trunk, self.encoder_tau)
            polyak_update(policy.critic_target.heads, policy.critic.heads, self.tau)
        return log

    def critic_loss(self, batch: Transitions) -> Tensor:
        """As in SAC. The observations are the critics' latents, and the next ones still images."""
        policy, target, images = self.policy, self.policy.critic_target, batch.next_observations
        with torch.no_grad():
            actions, log_prob = policy.sample(policy.encoder(images))
            next_values = target(target.trunk(policy.encoder_target(images)), actions).amin(0)
            targets = batch.rewards + batch.bootstrap * (
                next_values - self._temperature() * log_prob
            )
        return batch.squared_errors(policy.critic(batch.observations, batch.actions), targets)

    def actor_loss(self, batch: Transitions, actions: Tensor, log_prob: Tensor) -> Tensor:
        """mean(alpha log_prob - min Q), with the critics' latents for observations."""
        values = self.policy.critic(batch.observations, actions).amin(0)
        return (self._temperature() * log_prob - values).mean()

    def _temperature(self) -> Tensor:
        return self.policy.log_ent_coef.detach().exp()

    def _decoder_loss(self, latents: Tensor, images: Tensor) -> Tensor:
        error = nn.functional.mse_loss(
            self.policy.decoder(latents), dequantized(images, _TARGET_BITS)
        )
        return error + self.latent_penalty * 0.5 * latents.square().sum(1).mean()

    @torch.no_grad()
    def reconstruct(self, images: Tensor) -> Tensor:
        """What the decoder makes of uint8 `images` [B, C, H, W], as floats from 0 to 1."""
        policy = self.policy
        return (policy.decoder(policy.critic.trunk(policy.encoder(images))) + 0.5).clamp(0, 1)

    def dump_logs(self) -> None:
        """TensorBoard also gets the newest frame of a few envs, above its reconstruction."""
        if self._n_updates and self._last_obs is not None:
            images = torch.as_tensor(self._last_obs, device=self.device)[:_IMAGES_LOGGED]
            newest = slice(-3 if images.shape[1] % 3 == 0 else -1, None)
            rows = (centered(images) + 0.5, self.reconstruct(images))
            grid = torch.cat([torch.cat(list(row[:, newest]), 2) for row in rows], 1)
            others = ("stdout", "log", "json", "csv")
            self.logger.record("train/reconstructions", Image(grid.cpu(), "CHW"), exclude=others)
        super().dump_logs()
