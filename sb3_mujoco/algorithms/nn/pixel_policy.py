"""An actor and critics that share one encoder."""

from typing import Any, ClassVar

import torch
from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.torch_layers import get_actor_critic_arch
from stable_baselines3.common.type_aliases import Schedule
from torch import nn

from sb3_mujoco.algorithms.nn.autograd_policy import AutogradPolicy
from sb3_mujoco.algorithms.nn.pixel_networks import Critics, Encoder, Head, Trunk
from sb3_mujoco.algorithms.nn.training import frozen_copy


class PixelPolicy(AutogradPolicy):
    """The defaults are those of both papers.

    :param net_arch: the hidden widths of the heads, or `{"pi": [...], "qf": [...]}`.
    :param features_dim: the size of the latent that the trunks make of the encoder's features.
    :param channels: of each convolution.
    :param strides: one for each convolution.
    """

    #: The numbers that the actor gives for each action.
    _outputs_per_action: ClassVar[int]

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Box,
        lr_schedule: Schedule,
        net_arch: list[int] | dict[str, list[int]] | None = None,
        activation_fn: type[nn.Module] = nn.ReLU,
        features_dim: int = 50,
        channels: int = 32,
        strides: tuple[int, ...] = (2, 1, 1, 1),
        n_critics: int = 2,
        optimizer_class: type[torch.optim.Optimizer] = torch.optim.Adam,
        optimizer_kwargs: dict[str, Any] | None = None,
    ) -> None:
        if not is_image_space(observation_space):
            raise ValueError(
                f"it learns from uint8 images alone, and the observations are {observation_space}. "
                "Set `pixels: true`, without `with_state` or an `encoder`."
            )
        if not strides:
            raise ValueError("`strides` is empty, and the encoder needs a convolution.")
        self.features_dim, self.n_critics = features_dim, n_critics
        self.channels, self.strides = channels, strides
        super().__init__(
            observation_space,
            action_space,
            lr_schedule,
            [1024, 1024] if net_arch is None else net_arch,
            activation_fn,
            optimizer_class,
            optimizer_kwargs,
        )

    def build(self) -> None:
        self._build_networks()
        self.apply(self._initialize)
        self._build_targets_and_optimizers()

    def _build_networks(self) -> None:
        n_actions, n_latents = self.n_actions, self.features_dim
        actor_widths, critic_widths = get_actor_critic_arch(self.net_arch)
        self.encoder = Encoder(self.observation_space.shape or (), self.channels, self.strides)
        self.actor = nn.Sequential(
            Trunk(self.encoder.n_features, n_latents),
            Head(n_latents, self._outputs_per_action * n_actions, actor_widths, self.activation_fn),
        )
        heads = [
            Head(n_latents + n_actions, 1, critic_widths, self.activation_fn)
            for _ in range(self.n_critics)
        ]
        self.critic = Critics(Trunk(self.encoder.n_features, n_latents), heads)

    def _initialize(self, module: nn.Module) -> None:
        """Orthogonal weights and no bias."""
        if isinstance(module, nn.Linear | nn.Conv2d | nn.ConvTranspose2d):
            gain = 1 if isinstance(module, nn.Linear) else nn.init.calculate_gain("relu")
            self.init_weights(module, gain)

    def _build_targets_and_optimizers(self) -> None:
        self.critic_target = frozen_copy(self.critic)
        self.actor_optimizer = self.new_optimizer(self.actor.parameters())
        self.critic_optimizer = self.new_optimizer(
            [*self.encoder.parameters(), *self.critic.parameters()]
        )
