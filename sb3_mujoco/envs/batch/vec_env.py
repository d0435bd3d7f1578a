"""A batch of envs, with SB3's interface."""

import copy
import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import concatenate, create_empty_array
from stable_baselines3.common.env_util import is_wrapped
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvObs, VecEnvStepReturn

from sb3_mujoco.envs.batch.episodes import Episodes
from sb3_mujoco.envs.batch.rows import Rows, put, row
from sb3_mujoco.envs.batch.simulator import Start
from sb3_mujoco.envs.batch.single_env import SingleEnv
from sb3_mujoco.envs.step_types import copied

logger = logging.getLogger(__name__)

_ALIKE_IN_ALL = ("render_mode", "metadata", "spec", "observation_space", "action_space")


class BatchVecEnv(VecEnv):
    """An episode that ends is followed by the next in the same step."""

    snapshot_name = "batch"

    def __init__(self, episodes: Episodes) -> None:
        self.episodes = episodes
        self._envs: list[SingleEnv] = []
        super().__init__(episodes.count, episodes.observation_space, episodes.actions.space)
        self.metadata = episodes.metadata

    @property
    def parts(self) -> list[Episodes]:
        return [self.episodes]

    def reset(self) -> VecEnvObs:
        options = (each or None for each in self._options)
        starts = list(map(Start, range(self.num_envs), self._seeds, options))
        observations, self.reset_infos[:] = self.episodes.reset(starts)
        self._reset_seeds()
        self._reset_options()
        return _of_the_space(self.observation_space, observations)

    def step_async(self, actions: np.ndarray) -> None:
        if self.episodes.is_over[0]:
            raise RuntimeError("The envs have no episodes yet. Call reset() before step().")
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        last, rewards, infos, ends = self.episodes.step(self._actions)
        if self.episodes.simulator.lends_infos:
            infos = list(map(copied, infos))
        for info in infos:
            info["TimeLimit.truncated"] = False
        dones, observations = np.zeros(self.num_envs, bool), last
        if ends:
            firsts, reset_infos = self.episodes.reset(list(map(Start, ends)))
            for (index, end), self.reset_infos[index] in zip(
                ends.items(), reset_infos, strict=True
            ):
                dones[index] = True
                infos[index]["TimeLimit.truncated"] = end.truncated and not end.terminated
                infos[index]["terminal_observation"] = row(last, index)
            put(observations := copy.deepcopy(last), list(ends), firsts)
        observations = _of_the_space(self.observation_space, observations)
        return observations, rewards.astype(np.float32), dones, infos

    def get_images(self) -> Sequence[np.ndarray | None]:
        if self.render_mode != "rgb_array":
            return [None] * self.num_envs
        return [self.episodes.look_at(index).render() for index in range(self.num_envs)]  # type: ignore[misc]

    def close(self) -> None:
        self.episodes.simulator.close()

    @property
    def envs(self) -> list[SingleEnv]:
        """A program may change anything in dm_control's or Gymnasium's envs, so it gets those."""
        if self.episodes.simulator.is_a_stand_in:
            logger.warning(
                "This program needs single envs of a built-in task, so the same episodes go on "
                "one by one, which is slower. vec_env `dummy` has them from the start."
            )
            batched, self.episodes = self.episodes, self.episodes.rebuilt(apart=True)
            batched.simulator.close()
        self._envs = self._envs or [SingleEnv(self.episodes, i) for i in range(self.num_envs)]
        return self._envs

    def _envs_or_examples(self, indices: VecEnvIndices) -> list[SingleEnv]:
        example = SingleEnv(self.episodes, 0, self.episodes.simulator.example)
        return [self._envs[i] if self._envs else example for i in self._get_indices(indices)]

    def has_attr(self, attr_name: str) -> bool:
        return all(env.has_wrapper_attr(attr_name) for env in set(self._envs_or_examples(None)))

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        values = [env.get_wrapper_attr(attr_name) for env in self._envs_or_examples(indices)]
        if attr_name in _ALIKE_IN_ALL or self._envs:
            return values
        return [self.envs[i].get_wrapper_attr(attr_name) for i in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: object, indices: VecEnvIndices = None) -> None:
        for index in self._get_indices(indices):
            setattr(self.envs[index], attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        return [method(*args, **kwargs) for method in self.get_attr(method_name, indices)]

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [is_wrapped(env, wrapper_class) for env in self._envs_or_examples(indices)]


def _of_the_space(space: spaces.Space, rows: Rows) -> Any:
    """New arrays, with the declared shapes and types."""
    if isinstance(space, spaces.Box):
        return rows.astype(space.dtype).reshape(-1, *space.shape)
    if isinstance(space, spaces.Dict):
        return {key: _of_the_space(part, rows[key]) for key, part in space.items()}
    empty: Any = create_empty_array(space, len(rows))
    return concatenate(space, rows, empty)
