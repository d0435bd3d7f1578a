"""A `Task` on `mujoco.batch`, with the episodes of the single env that it stands for."""

from typing import cast

import mujoco
import numpy as np
from gymnasium import spaces

from sb3_mujoco.envs.adapters.original import Original
from sb3_mujoco.envs.adapters.simulator import BatchSimulator, FrameOutcome
from sb3_mujoco.envs.adapters.task_steps import TaskSteps
from sb3_mujoco.envs.randomization.disturbances import Disturbances
from sb3_mujoco.envs.snapshots.simulation import Simulation, get_simulation, set_simulation
from sb3_mujoco.envs.step_types import Info


class MujocoBatch(BatchSimulator):
    def __init__(self, steps: TaskSteps, original: Original) -> None:
        self.steps, self.original, self.sim = steps, original, steps.sim
        self.n_envs, self.episode_length = steps.count, original.episode_length
        self.observes_each_frame = original.observes_each_frame
        self.observation_space = cast("spaces.Box", original.env.observation_space)
        self.action_space = cast("spaces.Box", original.env.action_space)
        #: Those of each simulation's episode, if `randomize` asks for any.
        self.disturbances: dict[int, Disturbances] = {}
        self._streams = [original.new_streams() for _ in range(self.n_envs)]
        self._seeds: dict[int, int] = {}
        self._reset_infos: list[Info] = [{} for _ in range(self.n_envs)]
        # Until they step, restored simulations lack what a step leaves behind, so it is kept here.
        self._restored: dict[int, Simulation] = {}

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
        if self.disturbances:
            each = zip(range(self.n_envs), actions, self.sim.xfrc_applied, strict=True)
            actions = np.array([self.disturbances[i].before_step(*rest) for i, *rest in each])
        self.steps.act(self.original.controls(actions))

    def advance(self) -> FrameOutcome:
        return self.steps.advance()

    def observe(self) -> np.ndarray:
        return self.steps.observe(self.observation_space.dtype)

    def infos(self) -> list[Info]:
        return self.steps.fill(super().infos())

    def turn_to(self, index: int) -> None:
        """Give the original the streams and the model of simulation `index`."""
        self.original.turn_to(index, self._streams[index])
        self.steps.models.give(index)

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
        if disturbances := self.original.disturbances:
            self.disturbances[index] = disturbances
        self.steps.models.take(index)
        mujoco.mj_getState(model, data, sim.state[index], mujoco.mjtState.mjSTATE_INTEGRATION)
        sim.warning[index] = 0
        self.steps.task._adopt(index, data)

    def close(self) -> None:
        self.original.env.close()
