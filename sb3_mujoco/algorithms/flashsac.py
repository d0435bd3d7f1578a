"""FlashSAC: the categorical core, on residual networks and with exploration noise that is held.

Kim et al., "FlashSAC", arXiv 2604.04539.
"""

import itertools
import math
from functools import partial
from typing import Any, ClassVar

import torch
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import GymEnv, Schedule
from torch import Tensor, nn

from sb3_mujoco.algorithms.base.categorical import CategoricalSAC
from sb3_mujoco.algorithms.nn.categorical_policy import CategoricalPolicy
from sb3_mujoco.algorithms.nn.normalized_layers import BatchNorm, Residual, with_batch_statistics
from sb3_mujoco.algorithms.replay.transitions import Transitions

_EXPANSION = 4
#: That of a normal distribution with a standard deviation of 0.15.
_ENTROPY = math.log(0.15 * math.sqrt(2 * math.pi * math.e))


class FlashSACPolicy(CategoricalPolicy):
    """Each width of `net_arch` is a residual block, which is four times as wide inside."""

    default_net_arch: ClassVar = {"pi": [128] * 2, "qf": [256] * 2}
    squashes_log_std = True

    def trunk(self, n_inputs: int, widths: list[int], momentum: float) -> list[nn.Module]:
        norm = partial(BatchNorm, eps=1e-5, momentum=momentum, keeps_length=True)

        def dense(before: int, after: int) -> list[nn.Module]:
            return [nn.Linear(before, after, bias=False), norm(after), self.activation_fn()]

        layers: list[nn.Module] = [norm(n_inputs)]
        for depth, (before, width) in enumerate(itertools.pairwise([n_inputs, *widths])):
            if depth == 0 or before != width:
                layers.append(nn.Linear(before, width, bias=False))
            inner = _EXPANSION * width
            layers.append(Residual(*dense(width, inner), *dense(inner, width)))
        return [*layers, nn.RMSNorm([n_inputs, *widths][-1], eps=1e-6)]


class FlashSAC(CategoricalSAC):
    """The defaults are the paper's for one env, but for a learning rate that stays constant.

    `CategoricalSAC` explains its own arguments. It also takes `precision`, `fast` and SB3's usual
    ones.
    """

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = dict.fromkeys(
        ("MlpPolicy", "CnnPolicy", "MultiInputPolicy"), FlashSACPolicy
    )

    def __init__(
        self,
        policy: str | type[FlashSACPolicy],
        env: GymEnv | str,
        learning_rate: float | Schedule = 3e-4,
        *,
        learning_starts: int = 10_000,
        batch_size: int = 512,
        policy_delay: int = 2,
        target_entropy_per_action: float = _ENTROPY,
        hold_noise: int = 16,
        fit_returns: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            policy,
            env,
            learning_rate,
            learning_starts=learning_starts,
            batch_size=batch_size,
            policy_delay=policy_delay,
            target_entropy_per_action=target_entropy_per_action,
            hold_noise=hold_noise,
            fit_returns=fit_returns,
            **kwargs,
        )

    def gradient_step(self, batch: Transitions) -> dict[str, Tensor]:
        batch, log = self.in_rows(batch), {}
        if self._n_updates % self.policy_delay == 0:
            both = torch.cat((batch.observations, batch.next_observations))
            head = with_batch_statistics(self.policy.actor, both)[: len(batch.actions)]
            log = self.step_actor(batch, head)
        return log | self.step_critics(batch)
