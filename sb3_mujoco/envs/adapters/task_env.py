"""A user's `Task` as a Gymnasium env."""

import copy
from collections.abc import Collection, Mapping
from functools import partial
from typing import Any, TypedDict

import gymnasium
import mujoco
import numpy as np
from gymnasium import spaces

from sb3_mujoco.config.conventions import Conventions
from sb3_mujoco.envs.adapters.divergence import diverged_step
from sb3_mujoco.envs.adapters.task_steps import TaskSteps
from sb3_mujoco.envs.object_names import object_names
from sb3_mujoco.envs.rendering.scene import Scene, find_camera, following_camera
from sb3_mujoco.envs.snapshots.attributes import Attributes, Plain, get_attributes, set_attributes
from sb3_mujoco.envs.snapshots.rows import get_row, set_row
from sb3_mujoco.envs.snapshots.simulation import Simulation, get_simulation, set_simulation
from sb3_mujoco.envs.step_types import PRIVILEGED, Info, Step
from sb3_mujoco.envs.tasks.building import (
    compile_model,
    control_ranges,
    count_substeps,
    explaining_errors,
    new_task,
)
from sb3_mujoco.envs.tasks.outputs import named_features
from sb3_mujoco.envs.tasks.task import Task, overrides

_EPISODE_ATTRIBUTES = ("_frames", "_observation", "_np_random", "_np_random_seed")
_DTYPE = np.dtype(np.float32)
_STATE = mujoco.mjtState.mjSTATE_INTEGRATION


class _Snapshot(TypedDict):
    simulation: Simulation
    task: Plain
    episode: Attributes


class TaskEnv(gymnasium.Env[np.ndarray, np.ndarray]):
    """One step is one frame. Actions in [-1, 1] are clipped, and mapped to the control ranges.

    The task runs on `count` simulations, and this env stands for the one at `index`: `model` and
    `data` have its values, and changes to them reach it. Only the `batch` back end asks for more
    than one, and it steps them itself.
    """

    snapshot_name = "task"
    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(
        self,
        task: type[Task],
        arguments: Mapping[str, Any] | None = None,
        *,
        count: int = 1,
        episode_length: int | None = None,
        conventions: Conventions = Task._conventions,
        drawn: Collection[str] = (),
        render_mode: str | None = "rgb_array",
        render_width: int = 480,
        render_height: int = 360,
        render_camera: int | str | None = None,
    ) -> None:
        """`drawn` are the fields of the model that `randomize` will change."""
        same: dict[str, Any] = {"render_width": render_width, "render_height": render_height}
        same |= {"render_mode": render_mode, "render_camera": render_camera}
        same |= {"episode_length": episode_length, "conventions": conventions, "drawn": drawn}
        self._build_twin = partial(TaskEnv, task, arguments, **same)
        with explaining_errors(task):
            self.task = new_task(task, arguments or {})
            self.task._conventions = conventions
            self.model = model = compile_model(self.task, drawn)
            substeps = count_substeps(self.task, model)
            #: [actions, 2]
            self.control_ranges = control_ranges(self.task, model)
            self.steps = TaskSteps(self.task, model, count, substeps, own_terrains=False)
            for index in range(count):  # Observations may need what only a reset sets.
                self._start_episode(index)
            self._observation = self.steps.observe(_DTYPE)[0]
            privileged = self.steps.privileged()
        self.index, self._frames, self.data = 0, 0, mujoco.MjData(model)
        self._show()
        self.episode_length = episode_length or self.task.episode_length
        self.n_privileged = 0 if privileged is None else privileged.shape[1]
        self.observation_space = spaces.Box(-np.inf, np.inf, self._observation.shape)
        self.action_space = spaces.Box(-1.0, 1.0, (len(self.control_ranges),))
        low, high = self.control_ranges.T
        self._center, self._radius = (high + low) / 2, (high - low) / 2

        self.render_mode, self._size = render_mode, (render_width, render_height)
        self.metadata = {**self.metadata, "render_fps": 1 / (substeps * model.opt.timestep)}
        self.scene = Scene(model, self.data, following_camera(model))
        if render_camera is not None:
            self.scene.camera = find_camera(model, render_camera)

    @property
    def observation_parts(self) -> dict[str, int]:
        """The name and the size of each part of the observation."""
        model, steps = self.model, self.steps
        if overrides(type(self.task), "observe"):
            parts = named_features(self.task.observe(steps.sim), steps.count, "observe")
            return {name: part.shape[1] for name, part in parts.items()}
        sensors = enumerate(object_names(model, "sensor"))
        sizes = {f"sensor:{name or i}": int(model.sensor_dim[i]) for i, name in sensors}
        return {"qpos": model.nq, "qvel": model.nv, **sizes}

    @property
    def has_own_act(self) -> bool:
        return overrides(type(self.task), "act")

    @property
    def control_ranges_are_of_actuators(self) -> bool:
        """False if the task has controls of its own, such as changes of a servo's target."""
        return not (self.has_own_act and overrides(type(self.task), "control_ranges"))

    def controls(self, actions: np.ndarray) -> np.ndarray:
        return self._center + self._radius * actions

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[np.ndarray, Info]:
        super().reset(seed=seed)
        steps, index = self.steps, self.index
        steps.sim.rngs[index] = self.np_random
        steps.models.take(index)
        self._start_episode(index)
        self._show()
        self._frames, self._observation = 0, steps.observe(_DTYPE)[index].copy()
        privileged = steps.privileged()
        info: Info = {} if privileged is None else {PRIVILEGED: privileged[index].copy()}
        return self._observation.copy(), info

    def _start_episode(self, index: int) -> None:
        sim = self.steps.sim
        sim.reset([index], min(0, self.model.nkey - 1), mujoco.mjtStage.mjSTAGE_VEL)
        self.task.reset(sim, index, sim.rngs[index])
        sim.forward([index])

    def step(self, action: np.ndarray) -> Step[np.ndarray]:
        return self.hold(action, 1)

    def hold(self, action: np.ndarray, frames: int) -> Step[np.ndarray]:
        """`step` for several frames, or to the episode's end. Only the last one is observed."""
        steps, total = self.steps, 0.0
        self._take_changes()
        steps.act(self.controls(np.clip(action, -1.0, 1.0).reshape(1, -1)))
        for _ in range(frames):
            rewards, terminated, diverged = steps.advance()
            self._frames += 1
            if diverged is not None:
                self._show()
                return diverged_step(action, self._observation, total)
            total += float(rewards[0])
            if (truncated := self._frames >= self.episode_length) or terminated is not None:
                break
        self._show()
        self._observation = steps.observe(_DTYPE)[0]
        (info,) = steps.fill([{}])
        return self._observation.copy(), total, terminated is not None, truncated, info

    def _show(self) -> None:
        self.steps.models.give(self.index)
        self.steps.sim.get_data(self.index, self.data)

    def _take_changes(self) -> None:
        self.steps.models.take(self.index)
        mujoco.mj_getState(self.model, self.data, self.steps.sim.state[self.index], _STATE)

    def get_snapshot(self) -> _Snapshot:
        return {
            "simulation": get_simulation(self.model, self.data),
            "task": get_row(self.task, self.index, self.steps.sim),
            "episode": get_attributes(self, _EPISODE_ATTRIBUTES),
        }

    def set_snapshot(self, snapshot: _Snapshot) -> None:
        sim, index = self.steps.sim, self.index
        set_simulation(self.model, self.data, snapshot["simulation"])
        set_attributes(self, snapshot["episode"])
        sim.rngs[index] = self._np_random or sim.rngs[index]
        set_row(self.task, index, sim, snapshot["task"])
        self._take_changes()
        sim.warning[index] = 0
        if sleep := snapshot["simulation"].get("sleep"):
            sim.put_sleep_states(index, np.asarray(sleep["tree_asleep"]))
        sim.forward([index], mujoco.mjtStage.mjSTAGE_VEL)
        sim.put_outputs(index, snapshot["simulation"]["data"])

    def render(self) -> np.ndarray:
        return self.scene.render(*self._size)

    def close(self) -> None:
        self.scene.close()

    def __deepcopy__(self, memo: dict[int, object]) -> "TaskEnv":
        """A `mujoco.batch.Batch` cannot be copied, so the copy is built anew."""
        twin = memo[id(self)] = self._build_twin()
        twin.spec = copy.deepcopy(self.spec, memo)
        twin.set_snapshot(self.get_snapshot())
        return twin
