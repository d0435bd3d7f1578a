"""All envs in this process: as one batch, or one after another."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sb3_mujoco.envs.back_ends.back_end import BackEnd, PerEnvBackEnd, VecEnvRequest

if TYPE_CHECKING:
    from collections.abc import Callable

    import gymnasium
    from stable_baselines3.common.vec_env import VecEnv


class Batch(BackEnd):
    same_episodes_as_dummy = True
    can_draw = True
    refused_keys = ("env_wrapper",)

    def obstacle(self, request: VecEnvRequest) -> str | None:
        if request.render_mode not in (None, "rgb_array"):
            return f"cannot draw in the render mode {request.render_mode}"
        return super().obstacle(request)

    def suits(self, request: VecEnvRequest) -> bool:
        return True

    def favours_parallel_episodes(self, request: VecEnvRequest) -> bool:
        """Not where episodes can end early: their envs would step on until the last has ended."""
        task = request.source.batched_task(request.options)
        return task is not None and not (task.can_terminate() or request.options.pixels)

    def build(self, request: VecEnvRequest) -> VecEnv:
        request.check_memory()
        return request.batch(range(request.options.n_envs))


class Dummy(PerEnvBackEnd):
    def suits(self, request: VecEnvRequest) -> bool:
        return True

    def vectorize(self, factories: list[Callable[[], gymnasium.Env]]) -> VecEnv:
        from sb3_mujoco.envs.vec.single_envs import SingleEnvs

        return SingleEnvs(factories)
