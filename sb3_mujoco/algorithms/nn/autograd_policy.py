"""The networks and optimizers of an `AutogradAlgorithm`."""

import math
from abc import abstractmethod
from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.preprocessing import get_action_dim, is_image_space
from stable_baselines3.common.type_aliases import PyTorchObs, Schedule
from torch import Tensor, nn
from torch.optim.optimizer import ParamsT

from sb3_mujoco.algorithms.nn.pixel_networks import Encoder
from sb3_mujoco.algorithms.replay.transitions import without_doubles
from sb3_mujoco.config.arguments import parameters


class AutogradPolicy(BasePolicy):
    """A subclass makes its networks and optimizers in `build`, and acts in `act`.

    Every module and optimizer that is an attribute is saved. Its arguments are `policy_kwargs`.

    :param net_arch: hidden widths, for `build` to use.
    :param activation_fn: likewise.
    """

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Box,
        lr_schedule: Schedule,
        net_arch: list[int] | dict[str, list[int]] | None = None,
        activation_fn: type[nn.Module] = nn.ReLU,
        optimizer_class: type[torch.optim.Optimizer] = torch.optim.Adam,
        optimizer_kwargs: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(
            observation_space,
            action_space,
            optimizer_class=optimizer_class,
            optimizer_kwargs=optimizer_kwargs,
            squash_output=True,
        )
        self.net_arch = [256, 256] if net_arch is None else net_arch
        self.activation_fn = activation_fn
        self.n_actions = get_action_dim(action_space)
        self._first_rate = lr_schedule(1)
        self.build()

    @abstractmethod
    def build(self) -> None:
        """Set the networks and the optimizers as attributes."""

    @abstractmethod
    def act(self, observations: Tensor, deterministic: bool) -> Tensor:
        """Actions [B, n_actions] from -1 to 1. Training explores with `deterministic=False`."""

    def new_encoder(self) -> "Encoder | Flatten":
        """A module from observations to rows of `n_features`: convolutions for images."""
        if (shape := self.observation_space.shape) is None:
            raise ValueError("new_encoder takes a vector or an image, and not a dict of them.")
        if is_image_space(self.observation_space):
            return Encoder(shape, channels=32, strides=(2, 2, 1))
        return Flatten(math.prod(shape))

    def new_optimizer(self, parameters: ParamsT) -> torch.optim.Optimizer:
        """An `optimizer_class` with `optimizer_kwargs` and the algorithm's learning rate."""
        is_adam = self.optimizer_class in (torch.optim.Adam, torch.optim.AdamW)
        fused = {"fused": True} if is_adam else {}
        settings = {"lr": self._first_rate, **fused, **self.optimizer_kwargs}
        return self.optimizer_class(parameters, **settings)

    def optimizers(self) -> dict[str, torch.optim.Optimizer]:
        """Those that are attributes, by name."""
        return {k: v for k, v in vars(self).items() if isinstance(v, torch.optim.Optimizer)}

    def forward(self, observation: Tensor, deterministic: bool = False) -> Tensor:
        return self.act(without_doubles(observation), deterministic)

    def _predict(self, observation: PyTorchObs, deterministic: bool = False) -> Tensor:
        return self(observation, deterministic)

    def _get_constructor_parameters(self) -> dict[str, object]:
        """For SB3's `policy.save`: each argument that is kept as an attribute of its name."""
        names = [name for name in parameters(type(self))[0] if name in vars(self)]
        return {**{name: vars(self)[name] for name in names}, "lr_schedule": self._dummy_schedule}


class Flatten(nn.Flatten):
    """The encoder of states, which has nothing to learn."""

    def __init__(self, n_features: int) -> None:
        super().__init__()
        self.n_features = n_features
