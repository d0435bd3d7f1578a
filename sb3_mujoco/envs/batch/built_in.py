"""A built-in `Task`, whose episodes dm_control's or Gymnasium's own code starts.

Its snapshots are those of these envs, so a run can go on in either.
"""

import copy
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import mujoco
import numpy as np

from sb3_mujoco.envs.batch.mirror import Mirror
from sb3_mujoco.envs.batch.simulations import Simulations
from sb3_mujoco.envs.batch.simulator import Simulator, Start
from sb3_mujoco.envs.batch.task import Task
from sb3_mujoco.envs.batch.task_simulator import TaskSimulator, thread_count
from sb3_mujoco.envs.protocols import require_scene
from sb3_mujoco.envs.snapshots.state import State, get_state, set_state
from sb3_mujoco.envs.step_types import Info


class BuiltIn(TaskSimulator):
    """:param new_env: makes the env that `task` computes the same as."""

    is_a_stand_in = True

    def __init__(self, task: Task, new_env: Callable[[], gymnasium.Env], count: int) -> None:
        self._new_env, env = new_env, new_env()
        self._original: Any = env.unwrapped
        model, (substeps, episode_length) = require_scene(env).model, self._timing(env)
        sim = Simulations(
            copy.copy(model),
            count,
            thread_count(model, substeps, count),
            own_terrains=bool(model.nhfield),
            follows_writes=False,
            computes_on_request=True,
        )
        Simulator.__init__(self, env, count, episode_length)
        super().__init__(task, sim, substeps)
        self.dtype, self._bench = env.observation_space.dtype, Mirror(sim, env)

    @abstractmethod
    def _timing(self, env: Any) -> tuple[int, int]:
        """The physics steps of a frame, and the frames of an episode."""

    @abstractmethod
    def _turn_to(self, index: int) -> None:
        """The env gets the random stream and the count of frames of that simulation."""

    def _started(self, index: int) -> None:
        """The env has been reset or restored for that simulation."""

    def _new_stand_in(self) -> gymnasium.Env:
        return self._new_env()

    def reset(self, starts: Sequence[Start]) -> tuple[np.ndarray, list[Info]]:
        """These envs change their models without new constants, and so it is here."""
        self._catch_up()
        bench, results = self._bench, []
        for index, seed, options in starts:
            bench.show_model(index)
            self._turn_to(index)
            results.append(bench.env.reset(seed=seed, options=options))
            self._started(index)
            bench.take_model(index, constants=False)
            bench.take_state(index)
        indices = [start.index for start in starts]
        self.sim.warning[indices] = 0
        self.sim.forward(indices, mujoco.mjtStage.mjSTAGE_VEL)
        return np.array([x for x, _ in results]), [info for _, info in results]

    def get_snapshot(self) -> tuple[list[State], None]:
        self._catch_up()
        states = []
        for index in range(self.count):
            self._turn_to(index)
            states.append(get_state(self._shown_whole(index).env))
        return states, None

    def set_snapshot(self, each: list[State], shared: None) -> None:
        def restore(index: int, bench: Mirror) -> Any:
            self._turn_to(index)
            set_state(bench.env, each[index])
            self._started(index)
            return each[index][-1][1]["simulation"]

        self._restore(restore)


class OfTheSuite(BuiltIn):
    """Each simulation has a dm_control `Task` of its own. They share one `Physics`."""

    def __init__(self, task: Task, new_env: Callable[[], gymnasium.Env], count: int) -> None:
        super().__init__(task, new_env, count)
        original = self._original
        self._originals = [copy.copy(original.task) for _ in range(count)]
        for each in self._originals:
            each._random = np.random.RandomState()
        self._is_scaled = bool(original.action_center.any() or (original.action_scale != 1).any())

    def _timing(self, env: Any) -> tuple[int, int]:
        return env._env._n_sub_steps, env.episode_length

    def controls(self, actions: np.ndarray) -> np.ndarray:
        env = self._original
        return env.action_center + env.action_scale * actions if self._is_scaled else actions

    def _turn_to(self, index: int) -> None:
        env = self._original
        env.task = env._env._task = self._originals[index]
        env._frames = int(self.frames[index])

    def _started(self, index: int) -> None:
        if adopt := getattr(self.task, "adopt", None):
            adopt(index, self._originals[index])


class OfGymnasium(BuiltIn):
    def __init__(self, task: Task, new_env: Callable[[], gymnasium.Env], count: int) -> None:
        super().__init__(task, new_env, count)
        self._streams: list[np.random.Generator | None] = [None] * count

    def _timing(self, env: Any) -> tuple[int, int]:
        return env.unwrapped.frame_skip, env.get_wrapper_attr("_max_episode_steps")

    def controls(self, actions: np.ndarray) -> np.ndarray:
        return actions

    def _turn_to(self, index: int) -> None:
        env = self._original
        env._np_random, env.init_qpos[:] = self._streams[index], env.model.qpos0
        self.example.set_wrapper_attr("_elapsed_steps", int(self.frames[index]))

    def _started(self, index: int) -> None:
        self._streams[index] = self._original._np_random
