"""Envs in other processes. Each has a smaller batch, or single envs if the user wraps them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sb3_mujoco.envs.back_ends.back_end import BackEnd, VecEnvRequest, pays_for_other_cores
from sb3_mujoco.machine import usable_cores

if TYPE_CHECKING:
    from stable_baselines3.common.vec_env import VecEnv

_MOST_WORKERS = 1024


class Shmem(BackEnd):
    """One worker for each core."""

    same_episodes_as_dummy = can_draw = has_workers = True

    def suits(self, request: VecEnvRequest) -> bool:
        """A `Task` has threads for its physics, and needs workers only to draw."""
        source, options = request.source, request.options
        if request.render_mode == "human" or min(options.n_envs, usable_cores()) < 2:
            return False
        if source.family.microseconds_per_frame(source.spec) is None:
            return False
        has_threads = source.batched_task(options) is not None and not options.env_wrapper
        frames = options.n_envs * options.action_repeat
        return bool(options.pixels) or (not has_threads and pays_for_other_cores(source, frames))

    def n_workers(self, request: VecEnvRequest) -> int:
        """With `overlap`, the update needs a core, or two if there are plenty."""
        cores = usable_cores()
        return (
            max(1, cores - 1 - (cores > 3)) if getattr(request.options, "overlap", None) else cores
        )

    def build(self, request: VecEnvRequest) -> VecEnv:
        from sb3_mujoco.envs.vec.shmem import ShmemVecEnv

        request.check_memory()
        needs_singles = request.options.env_wrapper or request.render_mode not in (
            None,
            "rgb_array",
        )
        share = request.single_envs if needs_singles else request.batch
        return ShmemVecEnv.of_shares(share, request.options.n_envs, self.n_workers(request))


class Subproc(Shmem):
    """One worker for each env. `auto` never takes it, since `shmem` does the same job faster."""

    def obstacle(self, request: VecEnvRequest) -> str | None:
        if request.options.n_envs > _MOST_WORKERS:
            return f"starts a process for each env, and so takes n_envs up to {_MOST_WORKERS}"
        return super().obstacle(request)

    def suits(self, request: VecEnvRequest) -> bool:
        return False

    def n_workers(self, request: VecEnvRequest) -> int:
        return request.options.n_envs
