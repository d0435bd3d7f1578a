"""One process per env."""

from collections.abc import Callable, Sequence
from functools import partial
from multiprocessing.connection import Connection

import gymnasium
import numpy as np
from stable_baselines3.common import vec_env
from stable_baselines3.common.vec_env.base_vec_env import CloudpickleWrapper, VecEnvStepReturn
from stable_baselines3.common.vec_env.subproc_vec_env import _worker

from sb3_mujoco.envs.protocols import Result
from sb3_mujoco.processes import new_pipe
from sb3_mujoco.workers import start_workers, stop_workers


class SubprocVecEnv(vec_env.SubprocVecEnv):
    """SB3's SubprocVecEnv, on workers that say why they failed and leave nothing running."""

    snapshot_name = "subproc"

    def __init__(self, env_fns: Sequence[Callable[[], gymnasium.Env]]) -> None:
        self.waiting = self.closed = False
        self._workers = start_workers([partial(_serve, factory) for factory in env_fns])
        self.remotes = self._workers
        self.processes = [worker.process for worker in self._workers]
        self._workers[0].send(("get_spaces", None))
        vec_env.VecEnv.__init__(self, len(env_fns), *self._workers[0].recv())

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, dones, infos = super().step_wait()
        return observations, rewards.astype(np.float32), dones, infos  # as in DummyVecEnv

    def apply(self, index: int, function: Callable[..., Result], *arguments: object) -> Result:
        """`function(env, *arguments)`, called in the worker of env `index`."""
        return self.env_method("apply_to_env", function, *arguments, indices=index)[0]

    def close(self) -> None:
        stop_workers(self._workers, ("close", None))
        self.closed = True


def _serve(factory: Callable[[], gymnasium.Env], pipe: Connection) -> None:
    unused, _ = new_pipe()  # SB3's loop closes the parent's end, which a forked worker would hold.
    env = factory()
    vars(env)["apply_to_env"] = lambda function, *arguments: function(env, *arguments)
    _worker(pipe, unused, CloudpickleWrapper(lambda: env))
