"""A warning for a callback that changes the training's task, and not the evaluation's."""

import logging
from collections.abc import Collection
from typing import Any

from stable_baselines3.common.vec_env import VecEnv

from sb3_mujoco.envs.parts import on_parts, simulator_of
from sb3_mujoco.envs.vec.shared_task import task_of

logger = logging.getLogger(__name__)


class UnscoredChanges:
    """:param fixed: the settings that the user has chosen for the evaluation."""

    def __init__(self, venv: VecEnv, fixed: Collection[str]) -> None:
        self._venv = venv.unwrapped
        self._first = {} if task_of(venv) is None else self._now()
        for name in fixed:
            self._first.pop(name, None)

    def warn_once(self) -> None:
        now = self._now() if self._first else {}
        for name in [name for name, first in self._first.items() if now.get(name) != first]:
            logger.warning(
                "The task's `%s` is %s in training, and evaluations score it at %s. Choose with "
                "`eval_env_kwargs: {%s: ...}`, or give the task a curriculum with top_level.",
                *(name, now.get(name), self._first.pop(name), name),
            )

    def _now(self) -> dict[str, object]:
        return on_parts(self._venv, _settings, [()])[0]


def _settings(part: Any) -> dict[str, object]:
    """The numbers that the task's class declares, but for the level of a curriculum."""
    task = simulator_of(part).task
    names = {
        name for name in dir(type(task)) if isinstance(getattr(type(task), name, None), int | float)
    }
    values = {
        name: getattr(task, name) for name in names - ({"level"} if task.top_level else set())
    }
    return {name: value for name, value in values.items() if isinstance(value, int | float)}
