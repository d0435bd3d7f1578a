"""The dm_control suite's tasks, listed here since importing it fixes the OpenGL platform."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from sb3_mujoco.envs.families.family import HEAVY_FRAME, LIGHT_FRAME, TaskFamily, TaskSettings
from sb3_mujoco.envs.families.gymnasium_envs import make_from_spec

if TYPE_CHECKING:
    from collections.abc import Mapping
    from pathlib import Path

    import gymnasium
    from gymnasium.envs.registration import EnvSpec

_FRAMES = 1000  # of an episode, and each is worth 1 at most
_LIGHT_DOMAINS = (
    "acrobot ball_in_cup cartpole cheetah finger lqr pendulum point_mass reacher".split()
)
_TASKS_BY_DOMAIN = {
    "acrobot": "swingup swingup_sparse",
    "ball_in_cup": "catch",
    "cartpole": "balance balance_sparse swingup swingup_sparse two_poles three_poles",
    "cheetah": "run",
    "dog": "stand walk trot run fetch",
    "finger": "spin turn_easy turn_hard",
    "fish": "upright swim",
    "hopper": "stand hop",
    "humanoid": "stand walk run run_pure_state",
    "humanoid_CMU": "stand walk run",
    "lqr": "lqr_2_1 lqr_6_2",
    "manipulator": "bring_ball bring_peg insert_ball insert_peg",
    "pendulum": "swingup",
    "point_mass": "easy hard",
    "quadruped": "walk run escape fetch",
    "reacher": "easy hard",
    "stacker": "stack_2 stack_4",
    "swimmer": "swimmer6 swimmer15",
    "walker": "stand walk run",
}

#: Env id -> (domain, task)
DMC_TASKS = {
    f"dmc-{domain}-{task}": (domain, task)
    for domain, tasks in _TASKS_BY_DOMAIN.items()
    for task in tasks.split()
}


def _letters(spelling: str) -> str:
    """What is left of a spelling without its prefix, version, separators and letter case."""
    bare = re.sub(r"^(dm[-_]?control|dmc|dm)[-_./: ]|-v0$", "", spelling.strip().lower())
    return re.sub(r"^cup", "ballincup", re.sub(r"[-_./ ]", "", bare))


_IDS_BY_LETTERS = {_letters(env_id): env_id for env_id in DMC_TASKS}


class DMControlSuite(TaskFamily):
    gym_package = "sb3_mujoco"
    episode_length_keyword = "episode_length"
    length_keys = (
        "env_kwargs.episode_length",
        "episode_length",
        "env_kwargs.time_limit",
        "env_kwargs.task_kwargs.time_limit",
    )

    def ids(self) -> list[str]:
        return list(DMC_TASKS)

    def resolve(self, spelling: str) -> str | None:
        return _IDS_BY_LETTERS.get(_letters(spelling))

    def domain_and_task(self, spec: EnvSpec) -> tuple[str, str]:
        return DMC_TASKS[spec.id]

    def registrations(self) -> list[EnvSpec]:
        from gymnasium.envs.registration import EnvSpec

        entry_point = "sb3_mujoco.envs.adapters.dmc:DMCEnv"
        return [
            EnvSpec(env_id, entry_point, kwargs={"domain": domain, "task": task})
            for env_id, (domain, task) in DMC_TASKS.items()
        ]

    def build(self, spec: EnvSpec, settings: TaskSettings) -> gymnasium.Env:
        from sb3_mujoco.config.arguments import Converter, error_prefix
        from sb3_mujoco.envs.adapters.dmc import DMCEnv

        given = {"episode_length": settings.episode_length, **settings.kwargs}
        with error_prefix("env_kwargs"):
            kwargs = Converter(settings.importer).arguments(DMCEnv, given)
        return make_from_spec(spec, kwargs).unwrapped  # The adapter clips and keeps time by itself.

    def episode_length(self, spec: EnvSpec) -> int:
        return _FRAMES

    def return_range(self, spec: EnvSpec) -> tuple[float, float]:
        return 0.0, _FRAMES

    def microseconds_per_frame(self, spec: EnvSpec) -> int:
        domain, _ = self.domain_and_task(spec)
        return LIGHT_FRAME if domain in _LIGHT_DOMAINS else HEAVY_FRAME

    def source_files(self, spec: EnvSpec) -> list[Path]:
        from sb3_mujoco.envs.adapters.dmc import SUITE_FOLDER

        domain, _ = self.domain_and_task(spec)
        return [SUITE_FOLDER / f"{domain}.py", SUITE_FOLDER / f"{domain}.xml"]

    def video_kwargs(self, width: int, height: int) -> Mapping[str, int]:
        return {"width": width, "height": height}
