"""Envs in which a teacher says at each step what it would do."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from sb3_mujoco.envs.step_types import PRIVILEGED

#: `Agent.predict`.
Predict = Callable[..., tuple[np.ndarray, Any]]


class Taught(VecEnvWrapper):
    """:param has_images: `venv` gives a dict of `pixels` and `state`. The teacher gets the state.
    :param hides_state: the student gets only the pixels.
    """

    snapshot_name = "teacher"

    def __init__(
        self, venv: VecEnv, predict: Predict, *, has_images: bool, hides_state: bool
    ) -> None:
        space: Any = venv.observation_space
        super().__init__(venv, space["pixels"] if hides_state else space)
        self._predict, self._has_images, self._hides_state = predict, has_images, hides_state
        #: For the latest observations, and what the teacher remembers of earlier ones.
        self.teacher_actions = np.zeros(0)
        self._memory: Any = None

    def reset(self) -> Any:
        self._memory, starts = None, np.ones(self.num_envs, bool)
        return self._taught(self.venv.reset(), starts, self.unwrapped.reset_infos)

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, dones, infos = self.venv.step_wait()
        latest = list(infos)
        for index in dones.nonzero()[0].tolist():
            infos[index]["terminal_observation"] = self._seen(infos[index]["terminal_observation"])
            latest[index] = self.unwrapped.reset_infos[index]
        return self._taught(observations, dones, latest), rewards, dones, infos

    def _taught(self, observations: Any, starts: np.ndarray, infos: list[Any]) -> Any:
        states = observations["state"] if self._has_images else observations
        privileged = np.array([x[PRIVILEGED] for x in infos]) if PRIVILEGED in infos[0] else None
        self.teacher_actions, memory = self._predict(
            states, self._memory, starts, privileged=privileged
        )
        self._memory = memory and tuple(memory)
        return self._seen(observations)

    def _seen(self, observations: Any) -> Any:
        return observations["pixels"] if self._hides_state else observations

    def get_snapshot(self) -> object:
        return copy.deepcopy((self.teacher_actions, self._memory))

    def set_snapshot(self, snapshot: Any) -> None:
        self.teacher_actions, self._memory = copy.deepcopy(snapshot)
