"""Soft Actor-Critic: SB3's mathematics with far less overhead."""

import logging
from typing import Any, Literal

import stable_baselines3 as sb3
from stable_baselines3.sac.policies import SACPolicy

from sb3_mujoco.algorithms.base.fast_off_policy import FastOffPolicy
from sb3_mujoco.algorithms.updates.eager.matmul import Matmul
from sb3_mujoco.algorithms.updates.eager.sac_update import MeanSACUpdate, SACUpdate
from sb3_mujoco.errors import ConfigError

logger = logging.getLogger(__name__)


class SAC(FastOffPolicy, sb3.SAC):
    """SB3's SAC, with all its arguments, `precision` and `fast`. Its models load in stock SB3.

    :param policy_delay: gradient steps of the critics for each of the actor and the temperature.
    :param critic_reduction: how the critics' values become one, for the targets and for the actor.
    """

    _plain_policy = SACPolicy

    def __init__(
        self,
        *args: Any,
        policy_delay: int = 1,
        critic_reduction: Literal["min", "mean"] = "min",
        **kwargs: Any,
    ) -> None:
        if critic_reduction not in ("min", "mean"):
            raise ConfigError(f"critic_reduction must be min or mean, not {critic_reduction!r}.")
        self.policy_delay, self.critic_reduction = policy_delay, critic_reduction
        super().__init__(*args, **kwargs)

    def _setup_model(self) -> None:
        super()._setup_model()
        if self.policy_delay != 1 and self._update is None:
            logger.warning("SB3's own update has no policy_delay: it steps the actor every time.")
        if self.critic_reduction != "min" and self._update is None:
            logger.warning("SB3's own update has no critic_reduction: it takes the lowest critic.")

    def _new_update(self, matmul: Matmul) -> SACUpdate:
        return (MeanSACUpdate if self.critic_reduction == "mean" else SACUpdate)(self, matmul)
