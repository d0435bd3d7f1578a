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
from sb3_mujoco.envs.step_types import LEVEL, SUCCESS, Info, Step


class _Curriculum:
    def __init__(self, task: Callable[[], Any]) -> None:
        self._task, self._needed = task, task().episodes_per_level
        #: By the level at which they began: the return, the length and the success of episodes.
        self._ended: dict[float, list[tuple[float, int, bool]]] = {}

    def _note(self, info: Any) -> None:
        """An episode whose physics diverged has no level, and does not count."""
        if LEVEL not in info or "episode" not in info:
            return
        level, summary = info[LEVEL], info["episode"]
        ended = self._ended.setdefault(level, [])
        ended.append((summary["r"], summary["l"], bool(info.get(SUCCESS))))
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
    snapshot_name = "curriculum"

    def __init__(self, venv: VecEnv, task: Any) -> None:
        VecEnvWrapper.__init__(self, venv)
        super().__init__(lambda: task)
        self.reset_infos = venv.reset_infos

    def reset(self) -> VecEnvObs:
        return self.venv.reset()

    def step_wait(self) -> VecEnvStepReturn:
        result = _, _, dones, infos = self.venv.step_wait()
        for index in dones.nonzero()[0].tolist():
            self._note(infos[index])
        return result


class Curriculum(_Curriculum, gymnasium.Wrapper):
    snapshot_name = "curriculum"

    def __init__(self, env: gymnasium.Env) -> None:
        gymnasium.Wrapper.__init__(self, env)
        super().__init__(self._own_task)

    def _own_task(self) -> Any:
        return simulator_of(self.env).task

    def step(self, action: Any) -> Step[Any]:
        result = self.env.step(action)
        info: Info = result[4]
        self._note(info)
        return result
