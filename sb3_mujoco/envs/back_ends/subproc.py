"""One worker for each env. `auto` never takes it, since `shmem` does the same job faster."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sb3_mujoco.envs.back_ends.back_end import PerEnvBackEnd, VecEnvRequest

if TYPE_CHECKING:
    from collections.abc import Callable

    import gymnasium
    from stable_baselines3.common.vec_env import VecEnv

_MOST_WORKERS = 1024


class Subproc(PerEnvBackEnd):
    has_workers = True

    def obstacle(self, request: VecEnvRequest) -> str | None:
        if request.options.n_envs > _MOST_WORKERS:
            return f"starts a process for each env, and so takes n_envs up to {_MOST_WORKERS}"
        return super().obstacle(request)

    def vectorize(self, factories: list[Callable[[], gymnasium.Env]]) -> VecEnv:
        from sb3_mujoco.envs.vec.subproc import SubprocVecEnv

        return SubprocVecEnv(factories)
