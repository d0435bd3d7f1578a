"""Raising a task's level. One place decides for all envs, so every back end does the same."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs, VecEnvStepReturn

from sb3_mujoco.config.arguments import error_prefix
from sb3_mujoco.config.values import to_float
from sb3_mujoco.envs.batch.task import Results
from sb3_mujoco.envs.parts import simulator_of
from sb3_mujoco.envs.step_types import LEVEL, SUCCESS, Step

#: The level at which an episode began, its return, its length and its success.
_Outcome = tuple[float, float, int, bool]


def _outcome(info: Any) -> _Outcome | None:
    """An episode whose physics diverged has no level, and does not count."""
    if LEVEL not in info or "episode" not in info:
        return None
    return info[LEVEL], info["episode"]["r"], info["episode"]["l"], bool(info.get(SUCCESS))


class _Curriculum:
    def __init__(self, task: Callable[[], Any]) -> None:
        self._task, self._needed = task, task().episodes_per_level
        #: By the level at which they began: the return, the length and the success of episodes.
        self._ended: dict[float, list[tuple[float, int, bool]]] = {}

    def _note(self, outcome: _Outcome | None) -> None:
        if outcome is None:
            return
        ended = self._ended.setdefault(level := outcome[0], [])
        ended.append(outcome[1:])
        if len(ended) < self._needed:
            return
        task, results = (
            self._task(),
            Results(*map(np.array, zip(*self._ended.pop(level), strict=True))),
        )
        if level == task.level:
            asked = task.next_level(results)
            with error_prefix("next_level()"):
                to_float(asked := asked.item() if isinstance(asked, np.generic) else asked)
            task.level = min(max(asked, 0), task.top_level)

    def get_snapshot(self) -> object:
        return [(level, list(ended)) for level, ended in self._ended.items()]

    def set_snapshot(self, snapshot: Any) -> None:
        self._ended = {level: list(ended) for level, ended in snapshot}


class VecCurriculum(_Curriculum, VecEnvWrapper):
    """Episodes count in the order of their starts. Of many, the first to end are the short ones."""

    snapshot_name = "curriculum"

    def __init__(self, venv: VecEnv, task: Any) -> None:
        VecEnvWrapper.__init__(self, venv)
        super().__init__(lambda: task)
        self.reset_infos = venv.reset_infos
        self._number_anew()

    def _number_anew(self) -> None:
        #: The number of each env's episode, and that of the first which has not been counted.
        self._numbers, self._next = list(range(self.num_envs)), 0
        #: By their numbers, those that have ended before an earlier one.
        self._waiting: dict[int, _Outcome | None] = {}

    def reset(self) -> VecEnvObs:
        self._number_anew()
        return self.venv.reset()

    def step_wait(self) -> VecEnvStepReturn:
        result = _, _, dones, infos = self.venv.step_wait()
        for index in dones.nonzero()[0].tolist():
            started = self._next + len(self._waiting) + self.num_envs
            self._waiting[self._numbers[index]] = _outcome(infos[index])
            self._numbers[index] = started
        while self._next in self._waiting:
            self._note(self._waiting.pop(self._next))
            self._next += 1
        return result

    def get_snapshot(self) -> object:
        return super().get_snapshot(), list(self._numbers), self._next, list(self._waiting.items())

    def set_snapshot(self, snapshot: Any) -> None:
        ended, numbers, self._next, waiting = snapshot
        super().set_snapshot(ended)
        self._numbers, self._waiting = list(numbers), dict(waiting)


class Curriculum(_Curriculum, gymnasium.Wrapper):
    snapshot_name = "curriculum"

    def __init__(self, env: gymnasium.Env) -> None:
        gymnasium.Wrapper.__init__(self, env)
        super().__init__(self._own_task)

    def _own_task(self) -> Any:
        return simulator_of(self.env).task

    def step(self, action: Any) -> Step[Any]:
        result = self.env.step(action)
        self._note(_outcome(result[4]))
        return result
