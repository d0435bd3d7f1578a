"""The MuJoCo tasks that ship with Gymnasium, such as `HalfCheetah-v5`."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from sb3_mujoco.envs.families.family import HEAVY_FRAME, LIGHT_FRAME
from sb3_mujoco.envs.families.gymnasium_envs import GymnasiumEnvs, is_mujoco

if TYPE_CHECKING:
    from pathlib import Path

    import gymnasium
    from gymnasium.envs.registration import EnvSpec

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
        from sb3_mujoco.envs.adapters.gym_mujoco import TaskSnapshots

        return TaskSnapshots(env, is_stock=type(env).__module__.startswith(_PACKAGE))
