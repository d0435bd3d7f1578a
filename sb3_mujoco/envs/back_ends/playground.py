"""All envs of a MuJoCo Playground task in one jitted, vmapped call."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from sb3_mujoco.envs.back_ends.back_end import OtherEngine, VecEnvRequest
from sb3_mujoco.envs.sources.mujoco_playground import MujocoPlayground

if TYPE_CHECKING:
    from stable_baselines3.common.vec_env import VecEnv

    from sb3_mujoco.envs.lookup import Source

_FAMILY = MujocoPlayground()


class Playground(OtherEngine):
    extra = "playground"
    refused_keys = ("pixels", "env_wrapper")

    def has_task(self, source: Source) -> bool:
        return _FAMILY.owns(source.spec)

    def suits(self, request: VecEnvRequest) -> bool:
        return True

    def build(self, request: VecEnvRequest) -> VecEnv:
        settings = request.source.settings(request.options, None)
        return request.batch_of(partial(_FAMILY.build_batch, request.source.spec, settings))
