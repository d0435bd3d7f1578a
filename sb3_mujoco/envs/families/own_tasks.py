"""A user's subclass of `sm.Task`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from sb3_mujoco.envs.families.family import HEAVY_FRAME, TaskFamily, TaskSettings

if TYPE_CHECKING:
    from collections.abc import Mapping
    from pathlib import Path

    import gymnasium
    from gymnasium.envs.registration import EnvSpec

    from sb3_mujoco.envs.tasks.task import Task

#: The entry point of such a task's spec, which has the class as its keyword `task`.
ENTRY_POINT = "sb3_mujoco.envs.adapters.task_env:TaskEnv"
_VIEW_KEYS = ("render_width", "render_height", "render_camera")


class OwnTasks(TaskFamily):
    """They have no list. `find_spec` makes the spec of the class that an id names."""

    preset_entry = "Task"
    episode_length_keyword = "episode_length"
    length_keys = ("episode_length", "env_kwargs.episode_length")

    def ids(self) -> list[str]:
        return []

    def owns(self, spec: EnvSpec) -> bool:
        return spec.entry_point == ENTRY_POINT

    def task_class(self, spec: EnvSpec) -> type[Task]:
        return spec.kwargs["task"]

    def build(self, spec: EnvSpec, settings: TaskSettings) -> gymnasium.Env:
        from sb3_mujoco.config.arguments import Converter, error_prefix
        from sb3_mujoco.envs.adapters.mujoco_warnings import log_mujoco_warnings
        from sb3_mujoco.envs.adapters.task_env import TaskEnv

        log_mujoco_warnings()
        view = {key: value for key, value in settings.kwargs.items() if key in _VIEW_KEYS}
        with error_prefix("env_kwargs"):
            kwargs = Converter(settings.importer).arguments(TaskEnv, view)
        kwargs |= {"arguments": _own(settings.kwargs), "episode_length": settings.episode_length}
        kwargs |= {"conventions": settings.conventions, "drawn": settings.drawn}
        env = TaskEnv(**spec.kwargs, **kwargs)
        env.spec = type(spec)(spec.id, ENTRY_POINT, kwargs={"task": spec.kwargs["task"], **kwargs})
        return env

    def check(self, spec: EnvSpec, settings: TaskSettings) -> None:
        from sb3_mujoco.envs.tasks.check import check_task

        check_task(self.task_class(spec), _own(settings.kwargs), settings.conventions)

    def has_privileged(self, spec: EnvSpec) -> bool:
        from sb3_mujoco.envs.tasks.task import overrides

        return overrides(self.task_class(spec), "observe_privileged")

    def episode_length(self, spec: EnvSpec) -> int:
        return self.task_class(spec).episode_length

    def microseconds_per_frame(self, spec: EnvSpec) -> int:
        return HEAVY_FRAME

    def own_code(self, spec: EnvSpec) -> object:
        return self.task_class(spec)

    def own_models(self, spec: EnvSpec, kwargs: Mapping[str, object]) -> list[Path]:
        from sb3_mujoco.envs.tasks.building import loaded_files

        return loaded_files(self.task_class(spec), _own(kwargs))

    def video_kwargs(self, width: int, height: int) -> Mapping[str, int]:
        return {"render_width": width, "render_height": height}


def _own(kwargs: Mapping[str, object]) -> dict[str, Any]:
    """Those that are for the user's class."""
    return {key: value for key, value in kwargs.items() if key not in (*_VIEW_KEYS, "render_mode")}
