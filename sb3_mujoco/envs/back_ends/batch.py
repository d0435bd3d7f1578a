"""All envs of a task in one call of `mujoco.batch`, with rewards and observations over all."""

from __future__ import annotations

import dataclasses
from functools import partial
from typing import TYPE_CHECKING

from sb3_mujoco.envs.back_ends.back_end import BackEnd, VecEnvRequest
from sb3_mujoco.envs.back_ends.dummy import Dummy
from sb3_mujoco.envs.families import family_of
from sb3_mujoco.envs.families.dm_control_suite import DMControlSuite
from sb3_mujoco.envs.families.gymnasium_mujoco import GymnasiumMujoco
from sb3_mujoco.envs.families.own_tasks import OwnTasks

if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Mapping

    from gymnasium.envs.registration import EnvSpec
    from stable_baselines3.common.vec_env import VecEnv

    from sb3_mujoco.config.imports import Importer
    from sb3_mujoco.envs.tasks.task import Task


class Batch(BackEnd):
    same_episodes_as_dummy = True
    can_draw = True

    def supported_keys(self) -> Collection[str]:
        return ("action_repeat", "episode_length", "randomize", "env_kwargs")

    def has_task(self, spec: EnvSpec) -> bool:
        family = family_of(spec)
        if isinstance(family, OwnTasks):
            return True
        if isinstance(family, GymnasiumMujoco):
            is_original = family.is_unchanged(spec) and spec.max_episode_steps is not None
        else:
            is_original = isinstance(family, DMControlSuite)
        return is_original and not spec.additional_wrappers and spec.id in _tasks()

    def obstacle(self, request: VecEnvRequest) -> str | None:
        if request.render_mode not in (None, "rgb_array"):
            return f"cannot draw in the render mode {request.render_mode}"
        is_own = isinstance(family_of(request.spec), OwnTasks)
        if not is_own and self.has_task(request.spec) and request.options.env_kwargs:
            return "cannot honour env_kwargs"
        return super().obstacle(request)

    def suits(self, request: VecEnvRequest) -> bool:
        return True

    def favours_parallel_episodes(self, request: VecEnvRequest) -> bool:
        """Not where episodes can end early: their envs would step on until the last has ended."""
        from sb3_mujoco.envs.tasks.task import overrides

        spec, family = request.spec, family_of(request.spec)
        task = (
            family.task_class(spec) if isinstance(family, OwnTasks) else type(_tasks()[spec.id]())
        )
        return not overrides(task, "terminated")

    def build(self, request: VecEnvRequest, importer: Importer) -> VecEnv:
        from sb3_mujoco.envs.adapters.mujoco_batch import MujocoBatch
        from sb3_mujoco.envs.adapters.original import GymnasiumOriginal, SuiteOriginal, TaskOriginal
        from sb3_mujoco.envs.adapters.task_steps import TaskSteps
        from sb3_mujoco.envs.single import build_env
        from sb3_mujoco.envs.vec.batched_task import TaskVecEnv

        spec, options = request.spec, request.options
        family, count = family_of(spec), options.n_envs
        if isinstance(family, OwnTasks):
            spec = dataclasses.replace(spec, kwargs={**spec.kwargs, "count": count})
            own = TaskOriginal(build_env(spec, options, importer, request.render_mode))
            batch = MujocoBatch(own.steps, own)
        else:
            env = build_env(spec, options, importer, request.render_mode)
            is_suite = isinstance(family, DMControlSuite)
            original = SuiteOriginal(env) if is_suite else GymnasiumOriginal(env)
            task = _tasks()[spec.id]()
            steps = TaskSteps(task, original.model, count, original.substeps, own_terrains=True)
            batch = MujocoBatch(steps, original)
        return TaskVecEnv(batch, options.action_repeat, partial(Dummy().build, request, importer))


def _tasks() -> Mapping[str, Callable[[], Task]]:
    from sb3_mujoco.envs.tasks.table import BATCHED_TASKS

    return BATCHED_TASKS
