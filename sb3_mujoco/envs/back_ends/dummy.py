"""All envs in this process."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sb3_mujoco.envs.back_ends.back_end import PerEnvBackEnd, VecEnvRequest

if TYPE_CHECKING:
    from collections.abc import Callable

    import gymnasium
    from stable_baselines3.common.vec_env import VecEnv


class Dummy(PerEnvBackEnd):
    def suits(self, request: VecEnvRequest) -> bool:
        return True

    def vectorize(self, factories: list[Callable[[], gymnasium.Env]]) -> VecEnv:
        from stable_baselines3.common.vec_env import DummyVecEnv

        return DummyVecEnv(factories)
