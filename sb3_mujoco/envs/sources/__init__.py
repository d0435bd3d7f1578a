"""The table of task families. It is imported with the package, so it imports nothing heavy."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sb3_mujoco.envs.sources.dm_control_composer import DMControlComposer
from sb3_mujoco.envs.sources.dm_control_suite import DMControlSuite
from sb3_mujoco.envs.sources.family import TaskFamily, TaskSettings
from sb3_mujoco.envs.sources.gymnasium_envs import GymnasiumEnvs
from sb3_mujoco.envs.sources.gymnasium_mujoco import GymnasiumMujoco
from sb3_mujoco.envs.sources.mujoco_playground import MujocoPlayground
from sb3_mujoco.envs.sources.own_tasks import OwnTasks

if TYPE_CHECKING:
    from gymnasium.envs.registration import EnvSpec

__all__ = ["FAMILIES", "TaskFamily", "TaskSettings", "family_of", "listed_ids", "resolve_spelling"]

#: The first family that knows a spelling or a task has it.
FAMILIES: dict[str, TaskFamily] = {
    "dm_control": DMControlSuite(),
    "composer": DMControlComposer(),
    "gymnasium": GymnasiumMujoco(),
    "playground": MujocoPlayground(),
    "own": OwnTasks(),
}
_OTHER_ENVS = GymnasiumEnvs()


def family_of(spec: EnvSpec) -> TaskFamily:
    """An env that no family in the table owns is built by `gymnasium.make`."""
    return next((family for family in FAMILIES.values() if family.owns(spec)), _OTHER_ENVS)


def resolve_spelling(spelling: str) -> str | None:
    """The id that `spelling` means to one of the families, if it means one."""
    for family in FAMILIES.values():
        if env_id := family.resolve(spelling):
            return env_id
    return None


def listed_ids() -> list[str]:
    """The ids that are known without importing a simulator."""
    return [env_id for family in FAMILIES.values() if family.is_listed for env_id in family.ids()]
