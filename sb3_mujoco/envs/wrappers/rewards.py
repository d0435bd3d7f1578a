"""Rewards that arrive late."""

import gymnasium
from gymnasium.core import ActType, ObsType

from sb3_mujoco.envs.step_types import Info, SameSpacesWrapper, Step


class DelayReward(SameSpacesWrapper[ObsType, ActType]):
    """Pays the plain sum of the rewards every `period` timesteps, and at the episode's end."""

    snapshot_name = "delay_reward"

    def __init__(self, env: gymnasium.Env[ObsType, ActType], period: int) -> None:
        super().__init__(env)
        self._period = period
        self._owed, self._waited = 0.0, 0

    def settle(self) -> float:
        """What is owed, which from now on counts as paid."""
        owed, self._owed, self._waited = self._owed, 0.0, 0
        return owed

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[ObsType, Info]:
        self.settle()
        return self.env.reset(seed=seed, options=options)

    def step(self, action: ActType) -> Step[ObsType]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._owed += float(reward)
        self._waited += 1
        is_due = self._waited == self._period or terminated or truncated
        return observation, self.settle() if is_due else 0.0, terminated, truncated, info
