"""The MuJoCo tasks that ship with Gymnasium, such as `HalfCheetah-v5`."""

from __future__ import annotations

import re
from functools import partial
from typing import TYPE_CHECKING

from sb3_mujoco.envs.sources.family import HEAVY_FRAME, LIGHT_FRAME, TaskSettings
from sb3_mujoco.envs.sources.gymnasium_envs import GymnasiumEnvs, is_mujoco

if TYPE_CHECKING:
    from collections.abc import Mapping
    from pathlib import Path

    import gymnasium
    from gymnasium.envs.registration import EnvSpec

    from sb3_mujoco.envs.batch.simulator import Simulator
    from sb3_mujoco.envs.batch.task import Task
    from sb3_mujoco.envs.protocols import Snapshottable

_PACKAGE = "gymnasium.envs.mujoco."
_LIGHT_TASKS = "HalfCheetah InvertedDoublePendulum InvertedPendulum Pusher Reacher".split()


class GymnasiumMujoco(GymnasiumEnvs):
    def ids(self) -> list[str]:
        import gymnasium

        return [spec.id for spec in gymnasium.registry.values() if self.owns(spec)]

    def owns(self, spec: EnvSpec) -> bool:
        return _PACKAGE in str(spec.entry_point)

    def is_unchanged(self, spec: EnvSpec) -> bool:
        """False for an id that a user has registered under another name or with arguments."""
        entry_point = str(spec.entry_point)
        has_own_name = entry_point.endswith(f"_v{spec.version}:{spec.name}Env")
        return entry_point.startswith(_PACKAGE) and has_own_name and not spec.kwargs

    def simulator(
        self, spec: EnvSpec, settings: TaskSettings, count: int, *, apart: bool
    ) -> Simulator:
        from sb3_mujoco.envs.batch.built_in import OfGymnasium
        from sb3_mujoco.envs.tasks.table import BATCHED_TASKS

        if apart or self.batched_task(spec, settings.kwargs) is None:
            return super().simulator(spec, settings, count, apart=apart)
        return OfGymnasium(BATCHED_TASKS[spec.id](), partial(self.build, spec, settings), count)

    def batched_task(self, spec: EnvSpec, kwargs: Mapping[str, object]) -> type[Task] | None:
        from sb3_mujoco.envs.tasks.table import batched_class

        is_original = self.is_unchanged(spec) and spec.max_episode_steps and not kwargs
        return batched_class(spec) if is_original else None

    def envpool_id(self, spec: EnvSpec) -> str | None:
        return spec.id if self.is_unchanged(spec) and spec.version in (4, 5) else None

    def microseconds_per_frame(self, spec: EnvSpec) -> int:
        return LIGHT_FRAME if spec.name in _LIGHT_TASKS else HEAVY_FRAME

    def source_files(self, spec: EnvSpec) -> list[Path]:
        (code,) = super().source_files(spec)
        # Only some versions have the model's name as an argument, but all have it in quotes.
        names = set(re.findall(r'"(\w+\.xml)"', code.read_text(encoding="utf-8")))
        return [code, *(code.parent / "assets" / name for name in sorted(names))]

    def snapshots_of(self, env: gymnasium.Env) -> Snapshottable | None:
        if not is_mujoco(env):
            return None
        from sb3_mujoco.envs.sources.gymnasium_mujoco_env import TaskSnapshots

        return TaskSnapshots(env, is_stock=type(env).__module__.startswith(_PACKAGE))
