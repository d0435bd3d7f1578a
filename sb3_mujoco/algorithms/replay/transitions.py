"""What a loss is computed from."""

from typing import NamedTuple

from stable_baselines3.common.type_aliases import ReplayBufferSamples
from torch import Tensor
from torch.utils._pytree import tree_map_only


class Transitions(NamedTuple):
    """B transitions of up to n steps each. A value's target is `rewards + bootstrap * V(next)`."""

    #: [B, ...]: normalized float32 states or uint8 images, or a dict of those.
    observations: Tensor
    #: [B, A], from -1 to 1.
    actions: Tensor
    #: [B, 1]: the discounted sum over the steps.
    rewards: Tensor
    next_observations: Tensor
    #: [B, 1]: gamma to the power of the number of steps, or 0 after a termination.
    bootstrap: Tensor

    @classmethod
    def of(cls, samples: ReplayBufferSamples, gamma: float) -> "Transitions":
        discounts = gamma if samples.discounts is None else samples.discounts
        return cls(
            without_doubles(samples.observations),
            samples.actions,
            samples.rewards,
            without_doubles(samples.next_observations),
            (1 - samples.dones) * discounts,
        )


def without_doubles(observations: Tensor) -> Tensor:
    """Gymnasium's MuJoCo tasks give float64, which networks do not take."""
    return tree_map_only(Tensor, lambda x: x.float() if x.is_floating_point() else x, observations)
