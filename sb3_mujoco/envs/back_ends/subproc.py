"""One worker for each env. `auto` never takes it, since `shmem` does the same job faster."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sb3_mujoco.envs.back_ends.back_end import PerEnvBackEnd

if TYPE_CHECKING:
    from collections.abc import Callable

    import gymnasium
    from stable_baselines3.common.vec_env import VecEnv


class Subproc(PerEnvBackEnd):
    has_workers = True

    def vectorize(self, factories: list[Callable[[], gymnasium.Env]]) -> VecEnv:
        from sb3_mujoco.envs.vec.subproc import SubprocVecEnv

        return SubprocVecEnv(factories)
