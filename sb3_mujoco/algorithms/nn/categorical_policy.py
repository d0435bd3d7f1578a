"""The actor and the categorical critics of XQC and FlashSAC. Each of those brings its trunk."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import torch
from stable_baselines3.common.torch_layers import get_actor_critic_arch
from torch import Tensor, nn
from torch.nn import functional

from sb3_mujoco.algorithms.nn.autograd_policy import AutogradPolicy
from sb3_mujoco.algorithms.nn.image_features import Features, Predictor
from sb3_mujoco.algorithms.nn.normalized_layers import project_weights, with_batch_statistics
from sb3_mujoco.algorithms.nn.privileged_policies import ActorFeatures
from sb3_mujoco.algorithms.nn.training import frozen_copy
from sb3_mujoco.compiler.torch_threads import torch_threads

LOG_STD_MIN, LOG_STD_MAX = -10.0, 2.0
#: The atoms lie evenly from minus this to this. Rewards are scaled so that returns fit.
VALUE_LIMIT = 5.0
_AVERAGED = ("encoder", "actor")


class CategoricalPolicy(AutogradPolicy):
    """A critic gives a logit for each of `n_atoms` possible returns.

    :param actor_momentum: how far the running statistics of the actor's BatchNorms move in a step.
    :param critic_momentum: likewise.
    :param channels: of each convolution, for images. The critics train that encoder.
    :param features_dim: the numbers that an image becomes.
    :param n_frames: in a stack of images. It is found from the env.
    """

    default_net_arch: ClassVar[dict[str, list[int]]]
    #: Whether a tanh keeps the log-stds within their bounds, or they are clipped.
    squashes_log_std: ClassVar[bool]
    has_batch_norm = True

    def __init__(
        self,
        *args: Any,
        net_arch: list[int] | dict[str, list[int]] | None = None,
        n_critics: int = 2,
        n_atoms: int = 101,
        actor_momentum: float = 0.01,
        critic_momentum: float = 0.01,
        channels: Sequence[int] = (16, 32),
        features_dim: int = 64,
        n_frames: int = 1,
        **kwargs: Any,
    ) -> None:
        self.n_critics, self.n_atoms = n_critics, n_atoms
        self.actor_momentum, self.critic_momentum = actor_momentum, critic_momentum
        self.channels, self.features_dim, self.n_frames = channels, features_dim, n_frames
        self._held_noise: Tensor | None = None
        widths = self.default_net_arch if net_arch is None else net_arch
        super().__init__(*args, net_arch=widths, **kwargs)  # type: ignore[misc]

    @abstractmethod
    def trunk(self, n_inputs: int, widths: list[int], momentum: float) -> list[nn.Module]:
        """The layers of one network, up to its last features."""

    def build(self) -> None:
        actor_widths, critic_widths = get_actor_critic_arch(self.net_arch)
        self.encoder = Features(
            self.observation_space, self.n_frames, self.channels, self.features_dim
        )
        n_features = self.encoder.size
        critic = n_features + self.n_actions, critic_widths, self.n_atoms, self.critic_momentum
        n_seen = n_features - getattr(self.observation_space, "n_privileged", 0)
        self.actor = self._network(n_seen, actor_widths, 2 * self.n_actions, self.actor_momentum)
        if n_seen < n_features:
            self.actor.insert(0, ActorFeatures(self.observation_space))
        self.critics = nn.ModuleList(self._network(*critic) for _ in range(self.n_critics))
        self.target_critics = frozen_copy(self.critics)
        self.atoms = nn.Buffer(torch.linspace(-VALUE_LIMIT, VALUE_LIMIT, self.n_atoms))
        self.log_ent_coef = nn.Parameter(torch.zeros(1))
        self.actor_optimizer = self.new_optimizer(self.actor.parameters())
        self.predictor = Predictor(self.encoder, self.n_actions) if self.encoder.of_images else None
        parts = filter(None, (self.critics, self.encoder, self.predictor))
        self.critic_optimizer = self.new_optimizer([x for part in parts for x in part.parameters()])
        self.ent_coef_optimizer = self.new_optimizer([self.log_ent_coef])
        self.eval()

    def _network(self, n_in: int, widths: list[int], n_out: int, momentum: float) -> nn.Sequential:
        head = nn.Linear([n_in, *widths][-1], n_out)
        network = nn.Sequential(*self.trunk(n_in, widths, momentum), head)
        nn.init.zeros_(head.bias)
        with torch_threads(1):  # The rounding of its QR decomposition depends on them.
            for layer in network.modules():
                if isinstance(layer, nn.Linear):
                    nn.init.orthogonal_(layer.weight)
        project_weights(network)
        return network

    def set_training_mode(self, mode: bool) -> None:
        """It has none: a loss asks for a batch's statistics where it wants them."""
        self.eval()

    def logits(self, critics: nn.ModuleList, x: Tensor, rows: slice) -> Tensor:
        """[E, B, Z], for those `rows`. All of x counts for the statistics of BatchNorms."""
        if not self.has_batch_norm:
            x, rows = x[rows], slice(None)
        networks: Any = critics
        return torch.stack([net[-1](with_batch_statistics(net[:-1], x)[rows]) for net in networks])

    def act(self, observations: Tensor, deterministic: bool) -> Tensor:
        if deterministic:
            rows = self._averaged("encoder")(observations)
            return self.deterministic_actor(rows)[:, : self.n_actions].tanh()
        rows = self.encoder(observations)
        return self.sample(self.actor(rows), self.acting_noise(len(rows)))[0]

    @property
    def deterministic_actor(self) -> nn.Module:
        """The moving average of the actor's weights, if the algorithm keeps one."""
        return self._averaged("actor")

    def _averaged(self, name: str) -> nn.Module:
        return getattr(self, f"average_{name}", getattr(self, name))

    def keep_average(self) -> None:
        for name in _AVERAGED:
            self.add_module(f"average_{name}", frozen_copy(getattr(self, name)))

    def move_average(self, rate: float) -> None:
        for name in _AVERAGED:
            pair = self._averaged(name), getattr(self, name)
            average, latest = (list(each.state_dict().values()) for each in pair)
            if latest:
                torch._foreach_lerp_(average, latest, rate)

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        """Weights with an average fit a policy without one, and the other way round."""
        for name in (f"{x}.{key}" for x in _AVERAGED for key in getattr(self, x).state_dict()):
            own, averaged = f"{prefix}{name}", f"{prefix}average_{name}"
            if self.deterministic_actor is self.actor:
                state_dict.pop(averaged, None)
            elif own in state_dict:
                state_dict.setdefault(averaged, state_dict[own])
        super()._load_from_state_dict(state_dict, prefix, *args)

    def acting_noise(self, n_rows: int) -> Tensor:
        if self._held_noise is not None:
            return self._held_noise
        return torch.randn(n_rows, self.n_actions, device=self.atoms.device)

    def sample(self, head: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """From the actor's outputs: tanh(mean + std * noise), and its log-probability [B, 1]."""
        mean, raw = head.chunk(2, 1)
        if self.squashes_log_std:
            log_std = LOG_STD_MIN + (LOG_STD_MAX - LOG_STD_MIN) * (1 + raw.tanh()) / 2
        else:
            log_std = raw.clamp(LOG_STD_MIN, LOG_STD_MAX)
        unsquashed = mean + log_std.exp() * noise
        log_slope = 2 * (math.log(2) - unsquashed - functional.softplus(-2 * unsquashed))
        log_density = -(noise.square() + math.log(2 * math.pi)) / 2 - log_std - log_slope
        return unsquashed.tanh(), log_density.sum(1, keepdim=True)
