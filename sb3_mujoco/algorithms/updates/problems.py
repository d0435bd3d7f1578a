"""What an algorithm tells an update: its networks, its optimizers and its settings.

An update takes the settings for constants, so the algorithm builds a new one when they change.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from sb3_mujoco.algorithms.nn.categorical_policy import CategoricalPolicy

#: Networks of one shape, as their linear layers at each depth. Two critics have two at each. One
#: network can have several too, whose outputs are laid end to end: an actor's means and log-stds.
Layers = Sequence[Sequence[nn.Linear]]

ACTIVATIONS = (nn.ReLU, nn.Tanh, nn.ELU, nn.LeakyReLU)


def layers_of(*networks: nn.Module) -> list[tuple[nn.Linear, ...]]:
    linears = ([m for m in each.modules() if isinstance(m, nn.Linear)] for each in networks)
    return list(zip(*linears, strict=True))


class SACSettings(NamedTuple):
    batch_size: int
    tau: float
    target_entropy: float
    #: The mean of the critics serves in place of the lowest.
    uses_mean: bool


class TQCSettings(NamedTuple):
    batch_size: int
    tau: float
    target_entropy: float
    top_quantiles_to_drop_per_net: int


class TD3Settings(NamedTuple):
    batch_size: int
    tau: float


class PPOSettings(NamedTuple):
    rollout_size: int
    batch_size: int
    ent_coef: float
    vf_coef: float
    max_grad_norm: float
    target_kl: float | None
    normalize_advantage: bool
    clips_values: bool


@dataclass(frozen=True, eq=False, kw_only=True)
class Problem:
    actor: Layers
    critics: Layers
    activation: type[nn.Module]
    optimizers: Sequence[torch.optim.Optimizer]
    n_actions: int

    @property
    def n_features(self) -> int:
        """Of an observation. The actor may read only the first of them."""
        return self.critics[0][0].in_features

    @property
    def device(self) -> torch.device:
        return self.actor[0][0].weight.device


@dataclass(frozen=True, eq=False, kw_only=True)
class ReplayProblem(Problem):
    """The optimizers are the actor's, the critics' and, if it is learned, the temperature's."""

    settings: SACSettings | TQCSettings | TD3Settings
    target_critics: Layers

    @property
    def n_features(self) -> int:
        return super().n_features - self.n_actions

    @property
    def n_critics(self) -> int:
        return len(self.critics[0])

    @property
    def n_losses(self) -> int:
        return 2


@dataclass(frozen=True, eq=False, kw_only=True)
class TD3Problem(ReplayProblem):
    settings: TD3Settings
    target_actor: Layers


@dataclass(frozen=True, eq=False, kw_only=True)
class SoftProblem(ReplayProblem):
    settings: SACSettings | TQCSettings
    #: The logarithm of a temperature that is learned, or a fixed temperature itself.
    temperature: Tensor

    @property
    def learns_temperature(self) -> bool:
        return len(self.optimizers) == 3

    @property
    def n_losses(self) -> int:
        return 4 if self.learns_temperature else 3


@dataclass(frozen=True, eq=False, kw_only=True)
class SACProblem(SoftProblem):
    settings: SACSettings


@dataclass(frozen=True, eq=False, kw_only=True)
class TQCProblem(SoftProblem):
    settings: TQCSettings


@dataclass(frozen=True, eq=False, kw_only=True)
class CategoricalProblem(SoftProblem):
    """The `policy` has the networks whole, with the layers between their linear ones."""

    settings: SACSettings
    policy: CategoricalPolicy


@dataclass(frozen=True, eq=False, kw_only=True)
class PPOProblem(Problem):
    settings: PPOSettings
    #: For Box actions. Discrete ones have `choices`, the number for each dimension.
    log_std: Tensor | None
    choices: Sequence[int]


def ensemble_parameters(layers: Layers) -> list[Tensor]:
    """At each depth all weights and then all biases, so that each can be one array in memory."""
    return [getattr(m, name) for modules in layers for name in ("weight", "bias") for m in modules]
