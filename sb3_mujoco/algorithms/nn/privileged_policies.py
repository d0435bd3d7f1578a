"""Policies whose critic sees the privileged part of an observation, and whose actor does not.

Pinto et al., "Asymmetric Actor Critic for Image-Based Robot Learning", arXiv 1710.06542.
"""

from gymnasium import spaces
from stable_baselines3.common.policies import ActorCriticPolicy, BasePolicy
from stable_baselines3.common.torch_layers import (
    BaseFeaturesExtractor,
    FlattenExtractor,
    MlpExtractor,
)
from stable_baselines3.sac.policies import Actor, SACPolicy
from torch import Tensor, nn

from sb3_mujoco.errors import ConfigError
from sb3_mujoco.privileged import actor_space


class ActorFeatures(BaseFeaturesExtractor):
    """Drops the privileged numbers."""

    def __init__(self, space: spaces.Space) -> None:
        super().__init__(space, spaces.flatdim(actor_space(space)))

    def forward(self, observations: Tensor) -> Tensor:
        return observations[:, : self.features_dim]


class PrivilegedSACPolicy(SACPolicy):
    def make_actor(self, features_extractor: BaseFeaturesExtractor | None = None) -> Actor:
        _require_plain_features(self)
        if self.share_features_extractor:
            raise cannot_hide("share_features_extractor")
        return super().make_actor(ActorFeatures(self.observation_space))


class PrivilegedActorCriticPolicy(ActorCriticPolicy):
    def _build_mlp_extractor(self) -> None:
        _require_plain_features(self)
        super()._build_mlp_extractor()
        features = ActorFeatures(self.observation_space)
        own = MlpExtractor(features.features_dim, self.net_arch, self.activation_fn, self.device)
        self.mlp_extractor.policy_net = nn.Sequential(features, *own.policy_net)
        self.mlp_extractor.latent_dim_pi = own.latent_dim_pi


def hiding_policy(
    algorithm: str,
    chosen: type[BasePolicy],
    known: tuple[type[BasePolicy], type[BasePolicy]] | None,
) -> type[BasePolicy]:
    """In place of the `chosen` one. `known` is an algorithm's plain policy, and its variant."""
    if known is None:
        raise cannot_hide(algorithm)
    plain, hiding = known
    if not (chosen is plain or issubclass(chosen, hiding)):
        raise cannot_hide(f"The policy {chosen.__name__}")
    return hiding if chosen is plain else chosen


def _require_plain_features(policy: BasePolicy) -> None:
    if policy.features_extractor_class is not FlattenExtractor:
        raise cannot_hide(f"The features extractor {policy.features_extractor_class.__name__}")


def cannot_hide(obstacle: str) -> ConfigError:
    return ConfigError(
        f"{obstacle} would show the privileged observations to the actor. Set `privileged: false`."
    )
