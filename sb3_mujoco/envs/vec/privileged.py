"""Appending each env's privileged observation, which its `info` holds, to its observation."""

from typing import cast

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from sb3_mujoco.envs.step_types import PRIVILEGED
from sb3_mujoco.privileged import PrivilegedBox


class AppendPrivileged(VecEnvWrapper):
    snapshot_name = "privileged"

    def __init__(self, venv: VecEnv, *, is_hidden: bool) -> None:
        (size,) = venv.get_attr("n_privileged", [0])
        space = PrivilegedBox(cast("spaces.Box", venv.observation_space), size)
        super().__init__(venv, space if is_hidden else spaces.Box(space.low, space.high))
        self._latest = np.zeros((venv.num_envs, size), np.float32)

    def reset(self) -> np.ndarray:
        observations = np.asarray(self.venv.reset())
        self._latest[:] = [info[PRIVILEGED] for info in self.unwrapped.reset_infos]
        return np.hstack((observations, self._latest))

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, dones, infos = self.venv.step_wait()
        # A step in which the physics diverged has none, and repeats the last observation.
        self._latest[:] = [i.get(PRIVILEGED, x) for i, x in zip(infos, self._latest, strict=True)]
        for index in dones.nonzero()[0].tolist():
            last = infos[index]["terminal_observation"]
            infos[index]["terminal_observation"] = np.append(last, self._latest[index])
            self._latest[index] = self.unwrapped.reset_infos[index][PRIVILEGED]
        return np.hstack((np.asarray(observations), self._latest)), rewards, dones, infos
