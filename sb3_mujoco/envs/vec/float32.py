"""Observations as float32, for Apple's GPUs, which have no float64."""

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs, VecEnvStepReturn
from torch.utils._pytree import tree_map_only


class Float32Observations(VecEnvWrapper):
    snapshot_name = "float32"

    def __init__(self, venv: VecEnv) -> None:
        super().__init__(venv, _narrowed_space(venv.observation_space))

    def reset(self) -> VecEnvObs:
        return _narrowed(self.venv.reset())

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, dones, infos = self.venv.step_wait()
        for index in dones.nonzero()[0].tolist():
            infos[index]["terminal_observation"] = _narrowed(infos[index]["terminal_observation"])
        return _narrowed(observations), rewards, dones, infos


def _narrowed_space(space: spaces.Space) -> spaces.Space:
    if isinstance(space, spaces.Dict):
        return spaces.Dict([(key, _narrowed_space(part)) for key, part in space.items()])
    if isinstance(space, spaces.Box) and space.dtype == np.float64:
        return spaces.Box(space.low.astype(np.float32), space.high.astype(np.float32))
    return space


def _narrowed(observations: VecEnvObs) -> VecEnvObs:
    def narrowed(array: np.ndarray) -> np.ndarray:
        return array.astype(np.float32) if array.dtype == np.float64 else array

    return tree_map_only(np.ndarray, narrowed, observations)
