"""Soft Actor-Critic: SB3's mathematics with far less overhead."""

import stable_baselines3 as sb3
from stable_baselines3.sac.policies import SACPolicy

from sb3_mujoco.algorithms.parts.off_policy import FastOffPolicy
from sb3_mujoco.algorithms.parts.products import Products
from sb3_mujoco.algorithms.sac_update import SACUpdate


class SAC(FastOffPolicy, sb3.SAC):
    """SB3's SAC, with all its arguments, `precision` and `fast`. Its models load in stock SB3."""

    _plain_policy = SACPolicy

    def _new_update(self, products: Products) -> SACUpdate:
        return SACUpdate(self, products)
