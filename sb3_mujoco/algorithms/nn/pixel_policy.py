"""An actor and critics that share one encoder."""

import copy
from abc import abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar

import torch
from gymnasium import spaces
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.preprocessing import get_action_dim, is_image_space
from stable_baselines3.common.torch_layers import get_actor_critic_arch
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from sb3_mujoco.algorithms.nn.pixel_networks import Critics, Encoder, Head, Trunk


class PixelPolicy(BasePolicy):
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
        super().__init__(
            observation_space,
            action_space,
            optimizer_class=optimizer_class,
            optimizer_kwargs=optimizer_kwargs,
            squash_output=True,
        )
        self.net_arch = [1024, 1024] if net_arch is None else net_arch
        self.activation_fn, self.features_dim = activation_fn, features_dim
        self.channels, self.strides, self.n_critics = channels, strides, n_critics
        self._first_rate = lr_schedule(1)
        self._build_networks()
        self.apply(self._initialize)
        self._build_targets_and_optimizers()

    def _build_networks(self) -> None:
        n_actions, n_latents = get_action_dim(self.action_space), self.features_dim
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
        self.actor_optimizer = self._new_optimizer(self.actor.parameters())
        self.critic_optimizer = self._new_optimizer(
            [*self.encoder.parameters(), *self.critic.parameters()]
        )

    def _new_optimizer(self, parameters: Iterable[Any]) -> torch.optim.Optimizer:
        is_adam = self.optimizer_class in (torch.optim.Adam, torch.optim.AdamW)
        fused = {"fused": True} if is_adam else {}
        settings = {"lr": self._first_rate, **fused, **self.optimizer_kwargs}
        return self.optimizer_class(parameters, **settings)

    @abstractmethod
    def act(self, features: Tensor, *, deterministic: bool) -> Tensor:
        """Actions [B, A] in [-1, 1] for the encoder's features."""

    def forward(self, observation: Tensor, deterministic: bool = False) -> Tensor:
        return self.act(self.encoder(observation), deterministic=deterministic)

    def _predict(self, observation: Any, deterministic: bool = False) -> Tensor:
        return self(observation, deterministic)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        names = "observation_space action_space net_arch activation_fn features_dim channels "
        names += "strides n_critics optimizer_class optimizer_kwargs"
        own = {name: getattr(self, name) for name in names.split()}
        return {**own, "lr_schedule": self._dummy_schedule}


def frozen_copy(module: Any) -> Any:
    return copy.deepcopy(module).requires_grad_(False)
