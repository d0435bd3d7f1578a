"""A `Task` on `mujoco.batch`, with the episodes of the env that it was written after."""

from typing import cast

import mujoco
import numpy as np
from gymnasium import spaces

from sb3_mujoco.envs.adapters.episode_models import EpisodeModels
from sb3_mujoco.envs.adapters.original import Original
from sb3_mujoco.envs.adapters.simulator import BatchSimulator, FrameOutcome, none_if_empty
from sb3_mujoco.envs.snapshots.simulation import Simulation, get_simulation, set_simulation
from sb3_mujoco.envs.step_types import Info
from sb3_mujoco.envs.tasks.simulations import Simulations
from sb3_mujoco.envs.tasks.task import Task

# A physics step takes roughly a microsecond for each degree of freedom, and RK4 makes four.
_RK4_EVALUATIONS = 4
# In those units, what each thread must have to do in a frame to be worth waking.
_WORK_FOR_A_THREAD = 150


def thread_count(model: mujoco.MjModel, substeps: int, n_envs: int, cores: int) -> int:
    """From sizes alone. The results are the same for any count."""
    uses_rk4 = model.opt.integrator == mujoco.mjtIntegrator.mjINT_RK4
    work = n_envs * substeps * model.nv * (_RK4_EVALUATIONS if uses_rk4 else 1)
    return max(1, min(cores, n_envs, work // _WORK_FOR_A_THREAD))


class MujocoBatch(BatchSimulator):
    def __init__(self, task: Task, original: Original, n_envs: int, cores: int) -> None:
        self.task, self.original, self.n_envs = task, original, n_envs
        self.episode_length = original.episode_length
        self.observes_each_frame = original.observes_each_frame
        self.observation_space = cast("spaces.Box", original.env.observation_space)
        self.action_space = cast("spaces.Box", original.env.action_space)
        n_threads = thread_count(original.model, original.substeps, n_envs, cores)
        self.sim = Simulations(original.model, n_envs, n_threads)
        self._models = EpisodeModels(self.sim)
        self._streams = [original.new_streams() for _ in range(n_envs)]
        self._seeds: dict[int, int] = {}
        self._reset_infos: list[Info] = [{} for _ in range(n_envs)]
        # Until they step, restored simulations lack what a step leaves behind, so it is kept here.
        self._restored: dict[int, Simulation] = {}
        self._stage = int(task.stage)
        self.sim.forward()
        task.setup(self.sim)

    def seed(self, seed: int) -> None:
        self._seeds = {index: seed + index for index in range(self.n_envs)}

    def reset(self, indices: np.ndarray) -> np.ndarray:
        unmonitored, observations = self.original.env.env, []
        for index in indices.tolist():
            self.turn_to(index)
            seed = self._seeds.pop(index, None)
            observation, self._reset_infos[index] = unmonitored.reset(seed=seed)
            observations.append(observation)
            self._adopt(index)
            self._restored.pop(index, None)
        self.sim.forward(indices, mujoco.mjtStage.mjSTAGE_VEL)
        return np.array(observations)

    def reset_info(self, index: int) -> Info:
        return self._reset_infos[index]

    def act(self, actions: np.ndarray) -> None:
        self._restored.clear()
        self.task.act(self.sim, self.original.controls(actions))

    def advance(self) -> FrameOutcome:
        sim, task = self.sim, self.task
        sim.step(None, self.original.substeps, self._stage)
        task.after_step(sim)
        # On divergence MuJoCo quietly restarts from the model's initial pose, and counts it here.
        diverged = sim.warning.any(axis=(1, 2)) if np.count_nonzero(sim.warning) else None
        return task.reward(sim), none_if_empty(task.terminated(sim)), diverged

    def observe(self) -> np.ndarray:
        return self.task.observe(self.sim).astype(self.observation_space.dtype, copy=False)

    def infos(self) -> list[Info]:
        infos = super().infos()
        for key, values in self.task.info(self.sim).items():
            for info, value in zip(infos, values, strict=False):  # Checking it is slow.
                info[key] = value
        return infos

    def turn_to(self, index: int) -> None:
        """Give the original the streams and the model of simulation `index`."""
        self.original.set_streams(self._streams[index])
        self._models.give(index)

    def show(self, index: int) -> None:
        """Put the original in the whole state of simulation `index`."""
        original = self.original
        self.turn_to(index)
        if index in self._restored:
            set_simulation(original.model, original.data, self._restored[index])
        else:
            self.sim.get_data(index, original.data)
        if original.model.nhfield:
            original.scene.reload_assets()

    def restore(self, index: int) -> None:
        """Simulation `index` goes on from the state that the original was put in."""
        self._adopt(index)
        self._restored[index] = get_simulation(self.original.model, self.original.data)

    def _adopt(self, index: int) -> None:
        model, data, sim = self.original.model, self.original.data, self.sim
        self._streams[index] = self.original.get_streams()
        self._models.take(index)
        mujoco.mj_getState(model, data, sim.state[index], mujoco.mjtState.mjSTATE_INTEGRATION)
        sim.warning[index] = 0
        self.task.adopt(index, data)

    def close(self) -> None:
        self.original.env.close()
