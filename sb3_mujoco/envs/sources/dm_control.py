"""What dm_control's suite and its composer tasks have in common."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, cast

from sb3_mujoco.config.extras import require_dm_control
from sb3_mujoco.envs.sources.family import TaskFamily, TaskSettings
from sb3_mujoco.envs.sources.gymnasium_envs import make_from_spec

if TYPE_CHECKING:
    from collections.abc import Mapping

    import gymnasium
    from gymnasium.envs.registration import EnvSpec


def _letters(spelling: str) -> str:
    """What is left of a spelling without its prefix, version, separators and letter case."""
    bare = re.sub(r"^(dm[-_]?control|dmc|dm)[-_./: ]|-v0$", "", spelling.strip().lower())
    return re.sub(r"^cup", "ballincup", re.sub(r"[-_./ ]", "", bare))


class DMControlFamily(TaskFamily):
    """Tasks that have a domain and a name, and one adapter that takes those."""

    #: Env id -> (domain, task)
    tasks: Mapping[str, tuple[str, str]]
    entry_point: str
    gym_package = "sb3_mujoco"
    episode_length_keyword = "episode_length"

    def __init__(self) -> None:
        self._ids_by_letters = {_letters(env_id): env_id for env_id in self.tasks}

    def ids(self) -> list[str]:
        return list(self.tasks)

    def resolve(self, spelling: str) -> str | None:
        return self._ids_by_letters.get(_letters(spelling))

    def spec(self, env_id: str) -> EnvSpec:
        require_dm_control()
        return super().spec(env_id)

    def domain_and_task(self, spec: EnvSpec) -> tuple[str, str]:
        return self.tasks[spec.id]

    def registrations(self) -> list[EnvSpec]:
        from gymnasium.envs.registration import EnvSpec

        return [
            EnvSpec(env_id, self.entry_point, kwargs={"domain": domain, "task": task})
            for env_id, (domain, task) in self.tasks.items()
        ]

    def build(self, spec: EnvSpec, settings: TaskSettings) -> gymnasium.Env:
        from gymnasium.envs.registration import load_env_creator

        from sb3_mujoco.config.arguments import Converter, error_prefix

        adapter = cast("type", load_env_creator(self.entry_point))
        given = {"episode_length": settings.episode_length, **settings.kwargs}
        with error_prefix("env_kwargs"):
            kwargs = Converter(settings.importer).arguments(adapter, given)
        return make_from_spec(spec, kwargs).unwrapped  # The adapter clips and keeps time by itself.

    def video_kwargs(self, width: int, height: int) -> Mapping[str, int]:
        return {"width": width, "height": height}
