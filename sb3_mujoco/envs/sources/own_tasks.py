"""A user's subclass of `sm.Task`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from sb3_mujoco.envs.sources.family import HEAVY_FRAME, TaskFamily, TaskSettings

if TYPE_CHECKING:
    from collections.abc import Mapping
    from pathlib import Path

    import gymnasium
    from gymnasium.envs.registration import EnvSpec

    from sb3_mujoco.envs.batch.own_task import Recipe
    from sb3_mujoco.envs.batch.simulator import Simulator
    from sb3_mujoco.envs.batch.task import Task

#: The entry point of such a task's spec, which has the class as its keyword `task`.
ENTRY_POINT = "sb3_mujoco.envs.batch.task_env:TaskEnv"
_VIEW_KEYS = ("render_width", "render_height", "render_camera")


class OwnTasks(TaskFamily):
    """They have no list. `find_source` makes the spec of the class that an id names."""

    episode_length_keyword = "episode_length"
    length_keys = ("episode_length", "env_kwargs.episode_length")

    def ids(self) -> list[str]:
        return []

    def owns(self, spec: EnvSpec) -> bool:
        return spec.entry_point == ENTRY_POINT

    def task_class(self, spec: EnvSpec) -> type[Task]:
        return spec.kwargs["task"]

    def preset_entries(self, spec: EnvSpec) -> tuple[str, ...]:
        ours = (x for x in self.task_class(spec).__mro__ if x.__module__.startswith("sb3_mujoco."))
        return tuple(cls.__name__ for cls in ours)[::-1]

    def build(self, spec: EnvSpec, settings: TaskSettings) -> gymnasium.Env:
        return self._recipe(spec, settings).new_env()

    def simulator(
        self, spec: EnvSpec, settings: TaskSettings, count: int, *, apart: bool
    ) -> Simulator:
        return self._recipe(spec, settings).build(count)

    def _recipe(self, spec: EnvSpec, settings: TaskSettings) -> Recipe:
        from sb3_mujoco.config.arguments import Converter, error_prefix
        from sb3_mujoco.envs.batch.own_task import Recipe
        from sb3_mujoco.envs.batch.task_env import View
        from sb3_mujoco.envs.mujoco_warnings import log_mujoco_warnings

        log_mujoco_warnings()
        given = {key: value for key, value in settings.kwargs.items() if key in _VIEW_KEYS}
        with error_prefix("env_kwargs"):
            view = View(**Converter(settings.importer).arguments(View, given))
        own = self.task_class(spec), _own(settings.kwargs), settings.conventions
        return Recipe(
            *own, settings.episode_length, settings.drawn, view, spec.id, settings.is_shown
        )

    def batched_task(self, spec: EnvSpec, kwargs: Mapping[str, object]) -> type[Task]:
        return self.task_class(spec)

    def top_level(self, spec: EnvSpec, kwargs: Mapping[str, object]) -> float | None:
        from sb3_mujoco.envs.batch.building import explaining_errors, new_task

        with explaining_errors(cls := self.task_class(spec)):
            return new_task(cls, _own(kwargs)).top_level

    def check(self, spec: EnvSpec, settings: TaskSettings) -> None:
        from sb3_mujoco.envs.batch.check import check_task

        check_task(self._recipe(spec, settings))

    def has_privileged(self, spec: EnvSpec) -> bool:
        from sb3_mujoco.envs.batch.task import overrides

        return overrides(self.task_class(spec), "observe_privileged")

    def episode_length(self, spec: EnvSpec) -> int:
        return self.task_class(spec).episode_length

    def microseconds_per_frame(self, spec: EnvSpec) -> int:
        return HEAVY_FRAME

    def own_code(self, spec: EnvSpec) -> object:
        return self.task_class(spec)

    def own_models(self, spec: EnvSpec, kwargs: Mapping[str, object]) -> list[Path]:
        from sb3_mujoco.envs.batch.building import loaded_files

        return loaded_files(self.task_class(spec), _own(kwargs))

    def video_kwargs(self, width: int, height: int) -> Mapping[str, int]:
        return {"render_width": width, "render_height": height}


def _own(kwargs: Mapping[str, object]) -> dict[str, Any]:
    """Those that are for the user's class."""
    return {key: value for key, value in kwargs.items() if key not in (*_VIEW_KEYS, "render_mode")}
