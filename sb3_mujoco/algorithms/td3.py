"""TD3, and DDPG, which is TD3 with one critic, no delay and no smoothing. B transitions."""

import stable_baselines3 as sb3
from stable_baselines3.td3.policies import TD3Policy

from sb3_mujoco.algorithms.base.fast_off_policy import FastOffPolicy
from sb3_mujoco.algorithms.updates.eager.matmul import Matmul
from sb3_mujoco.algorithms.updates.eager.td3_update import TD3Update


class TD3(FastOffPolicy, sb3.TD3):
    """SB3's TD3, with all its arguments, `precision` and `fast`. Its models load in stock SB3."""

    _plain_policy = TD3Policy

    def _new_update(self, matmul: Matmul) -> TD3Update:
        return TD3Update(self, matmul)


class DDPG(TD3, sb3.DDPG):
    """SB3's DDPG, with all its arguments, `precision` and `fast`. Its models load in stock SB3."""
