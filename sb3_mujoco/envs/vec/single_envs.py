"""Gymnasium envs in this process, one after another."""

from typing import Any

from stable_baselines3.common.vec_env import DummyVecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvObs, VecEnvStepReturn

from sb3_mujoco.envs.step_types import copied
from sb3_mujoco.envs.vec.shared_task import WithSharedTask


class SingleEnvs(WithSharedTask, DummyVecEnv):
    """SB3's DummyVecEnv, whose envs share a user's task."""

    snapshot_name = "dummy"

    def reset(self) -> VecEnvObs:
        self.send_changes()
        return super().reset()

    def step_wait(self) -> VecEnvStepReturn:
        """SB3's, without its deep copy of each number in the infos."""
        self.send_changes()
        infos = []
        for index, env in enumerate(self.envs):
            seen, self.buf_rews[index], terminated, truncated, info = env.step(self.actions[index])
            self.buf_dones[index] = done = terminated or truncated
            info = {**info, "TimeLimit.truncated": truncated and not terminated}
            infos.append(copied({**info, "terminal_observation": seen} if done else info))
            if done:
                seen, self.reset_infos[index] = env.reset()
            self._save_obs(index, seen)
        return self._obs_from_buf(), self.buf_rews.copy(), self.buf_dones.copy(), infos

    def has_attr(self, attr_name: str) -> bool:
        return all(env.has_wrapper_attr(attr_name) for env in self.envs)

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return self.shared_tasks(attr_name, indices) or super().get_attr(attr_name, indices)
