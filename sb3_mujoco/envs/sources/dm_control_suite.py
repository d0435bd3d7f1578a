"""The dm_control suite's tasks, listed here since importing it fixes the OpenGL platform."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from sb3_mujoco.envs.sources.dm_control import DMControlFamily
from sb3_mujoco.envs.sources.family import HEAVY_FRAME, LIGHT_FRAME, TaskSettings

if TYPE_CHECKING:
    from collections.abc import Mapping
    from pathlib import Path

    from gymnasium.envs.registration import EnvSpec

    from sb3_mujoco.envs.batch.simulator import Simulator
    from sb3_mujoco.envs.batch.task import Task

_FRAMES = 1000  # of an episode, and each is worth 1 at most
_FOR_VIDEOS = {"width", "height", "camera", "render_mode"}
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


class DMControlSuite(DMControlFamily):
    tasks = DMC_TASKS
    entry_point = "sb3_mujoco.envs.sources.dm_control_suite_env:DMCEnv"
    length_keys = (
        "env_kwargs.episode_length",
        "episode_length",
        "env_kwargs.time_limit",
        "env_kwargs.task_kwargs.time_limit",
    )

    def simulator(
        self, spec: EnvSpec, settings: TaskSettings, count: int, *, apart: bool
    ) -> Simulator:
        from sb3_mujoco.envs.batch.built_in import OfTheSuite
        from sb3_mujoco.envs.tasks.table import BATCHED_TASKS

        if apart or self.batched_task(spec, settings.kwargs) is None:
            return super().simulator(spec, settings, count, apart=apart)
        return OfTheSuite(BATCHED_TASKS[spec.id](), partial(self.build, spec, settings), count)

    def batched_task(self, spec: EnvSpec, kwargs: Mapping[str, object]) -> type[Task] | None:
        from sb3_mujoco.envs.tasks.table import batched_class

        return None if kwargs.keys() - _FOR_VIDEOS else batched_class(spec)

    def envpool_id(self, spec: EnvSpec) -> str:
        words = "_".join(self.domain_and_task(spec)).split("_")
        return "".join(word[0].upper() + word[1:] for word in words) + "-v1"

    def episode_length(self, spec: EnvSpec) -> int:
        return _FRAMES

    def return_range(self, spec: EnvSpec) -> tuple[float, float]:
        return 0.0, _FRAMES

    def microseconds_per_frame(self, spec: EnvSpec) -> int:
        domain, _ = self.domain_and_task(spec)
        return LIGHT_FRAME if domain in _LIGHT_DOMAINS else HEAVY_FRAME

    def source_files(self, spec: EnvSpec) -> list[Path]:
        from sb3_mujoco.envs.sources.dm_control_suite_env import SUITE_FOLDER

        domain, _ = self.domain_and_task(spec)
        return [SUITE_FOLDER / f"{domain}.py", SUITE_FOLDER / f"{domain}.xml"]
