"""All envs of a MuJoCo Playground task in one jitted, vmapped call."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sb3_mujoco.envs.back_ends.back_end import BackEnd, VecEnvRequest
from sb3_mujoco.envs.families.mujoco_playground import MujocoPlayground

if TYPE_CHECKING:
    from collections.abc import Collection

    from gymnasium.envs.registration import EnvSpec
    from stable_baselines3.common.vec_env import VecEnv

    from sb3_mujoco.config.imports import Importer

_FAMILY = MujocoPlayground()


class Playground(BackEnd):
    extra = "playground"

    def supported_keys(self) -> Collection[str]:
        return ("action_repeat", "episode_length", "env_kwargs")

    def has_task(self, spec: EnvSpec) -> bool:
        return _FAMILY.owns(spec)

    def suits(self, request: VecEnvRequest) -> bool:
        return True

    def build(self, request: VecEnvRequest, importer: Importer) -> VecEnv:
        from sb3_mujoco.config.values import to_mutable
        from sb3_mujoco.envs.vec.batched import BatchedVecEnv

        options = request.options
        batch = _FAMILY.build_batch(request.spec, options.n_envs, to_mutable(options.env_kwargs))
        return BatchedVecEnv(batch, options.action_repeat, options.episode_length)
