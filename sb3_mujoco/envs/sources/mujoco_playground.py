"""MuJoCo Playground's tasks, such as `playground-CartpoleSwingup`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sb3_mujoco.config.extras import require_extra
from sb3_mujoco.envs.sources.family import TaskFamily, TaskSettings
from sb3_mujoco.errors import ConfigError, suggestion

if TYPE_CHECKING:
    from pathlib import Path

    import gymnasium
    from gymnasium.envs.registration import EnvSpec

    from sb3_mujoco.envs.sources.mujoco_playground_env import PlaygroundBatch

_PREFIX = "playground-"


class MujocoPlayground(TaskFamily):
    """The list of its tasks needs JAX, so `resolve` takes any name, and `spec` checks it."""

    is_listed = False
    extra = "playground"
    length_keys = ("episode_length", "env_kwargs.episode_length")

    def ids(self) -> list[str]:
        require_extra("playground")
        from sb3_mujoco.envs.sources.mujoco_playground_env import task_names

        return [_PREFIX + name for name in task_names()]

    def resolve(self, spelling: str) -> str | None:
        if not spelling.lower().startswith(_PREFIX):
            return None
        return _PREFIX + spelling[len(_PREFIX) :]

    def spec(self, env_id: str) -> EnvSpec:
        known = super().resolve(env_id)
        if known is None:
            raise ConfigError(f"Unknown env '{env_id}'.{suggestion(env_id, self.ids())}")
        return super().spec(known)

    def build(self, spec: EnvSpec, settings: TaskSettings) -> gymnasium.Env:
        from sb3_mujoco.envs.sources.mujoco_playground_env import PlaygroundEnv

        return PlaygroundEnv(self.build_batch(spec, settings, 1))

    def build_batch(self, spec: EnvSpec, settings: TaskSettings, count: int) -> PlaygroundBatch:
        from sb3_mujoco.envs.sources.mujoco_playground_env import PlaygroundBatch

        name = spec.id.removeprefix(_PREFIX)
        return PlaygroundBatch(name, count, settings.kwargs, settings.episode_length)

    def episode_length(self, spec: EnvSpec) -> int:
        from sb3_mujoco.envs.sources.mujoco_playground_env import default_episode_length

        return default_episode_length(spec.id.removeprefix(_PREFIX))

    def source_files(self, spec: EnvSpec) -> list[Path]:
        from sb3_mujoco.envs.sources.mujoco_playground_env import task_files

        return task_files(spec.id.removeprefix(_PREFIX))
