"""One worker for each core, with several envs in each."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sb3_mujoco.envs.back_ends.back_end import PerEnvBackEnd, VecEnvRequest, pays_for_other_cores
from sb3_mujoco.envs.families import family_of
from sb3_mujoco.machine import usable_cores

if TYPE_CHECKING:
    from collections.abc import Callable

    import gymnasium
    from stable_baselines3.common.vec_env import VecEnv


class Shmem(PerEnvBackEnd):
    has_workers = True

    def suits(self, request: VecEnvRequest) -> bool:
        spec, options = request.spec, request.options
        if request.render_mode == "human" or min(options.n_envs, usable_cores()) < 2:
            return False
        if family_of(spec).microseconds_per_frame(spec) is None:
            return False
        frames = options.n_envs * options.action_repeat
        return bool(options.pixels) or pays_for_other_cores(spec, frames)

    def vectorize(self, factories: list[Callable[[], gymnasium.Env]]) -> VecEnv:
        from sb3_mujoco.envs.vec.shmem import ShmemVecEnv

        return ShmemVecEnv(factories)
