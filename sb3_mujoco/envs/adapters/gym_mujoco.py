"""Gymnasium's MuJoCo tasks, with the same rendering and divergence handling as dm_control's."""

import copy
from typing import TypedDict, cast

import gymnasium
import mujoco
import numpy as np
from gymnasium.core import RenderFrame
from gymnasium.envs.mujoco import MujocoEnv

from sb3_mujoco.envs.adapters.divergence import diverged_step
from sb3_mujoco.envs.rendering.scene import Scene, find_camera
from sb3_mujoco.envs.snapshots.attributes import Attributes, get_attributes, set_attributes
from sb3_mujoco.envs.snapshots.simulation import Simulation, get_simulation, set_simulation
from sb3_mujoco.envs.step_types import Info, SameSpacesWrapper, Step


class GymMujoco(SameSpacesWrapper[object, np.ndarray]):
    """Wraps any `MujocoEnv`. Observations, actions and rewards pass through unchanged."""

    snapshot_name = "gymnasium_mujoco"

    def __init__(self, env: gymnasium.Env[object, np.ndarray]) -> None:
        super().__init__(env)
        self._task = cast("MujocoEnv", env.unwrapped)
        # On divergence MuJoCo quietly restarts from the model's initial pose, and counts it here.
        self._warnings = self._task.data.warning.number
        self._observation: object = None
        self.scene = Scene(self._task.model, self._task.data, _default_camera(self._task))
        for named in (self._task.camera_id, self._task.camera_name):
            if named is not None:
                self.scene.camera = find_camera(self._task.model, named)
        self.metadata = {**env.metadata, "render_fps": 1 / self._task.dt}

    @property
    def render_mode(self) -> str:  # type: ignore[override]
        return self.env.render_mode or "rgb_array"

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[object, Info]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._warnings[:] = 0
        self._observation = copy.copy(observation)
        return observation, info

    def step(self, action: np.ndarray) -> Step[object]:
        result = self.env.step(action)
        if np.count_nonzero(self._warnings):
            return diverged_step(action, self._observation)
        self._observation = copy.copy(result[0])
        return result

    def get_snapshot(self) -> object:
        return copy.deepcopy(self._observation)

    def set_snapshot(self, snapshot: object) -> None:
        self._observation = copy.deepcopy(snapshot)

    def render(self) -> RenderFrame | list[RenderFrame] | None:
        if self.render_mode != "rgb_array":
            return self.env.render()
        return self.scene.render(self._task.width, self._task.height)

    def close(self) -> None:
        self.scene.close()
        super().close()


class _TaskSnapshot(TypedDict):
    simulation: Simulation
    random: Attributes


class StockTaskSnapshots:
    """Saves one of Gymnasium's own tasks, which keep nothing else that outlives a step."""

    def __init__(self, task: gymnasium.Env) -> None:
        self._task = cast("MujocoEnv", task)

    def get_snapshot(self) -> _TaskSnapshot:
        return {
            "simulation": get_simulation(self._task.model, self._task.data),
            "random": get_attributes(self._task, ("_np_random", "_np_random_seed")),
        }

    def set_snapshot(self, snapshot: _TaskSnapshot) -> None:
        set_simulation(self._task.model, self._task.data, snapshot["simulation"])
        set_attributes(self._task, snapshot["random"])


def _default_camera(task: MujocoEnv) -> mujoco.MjvCamera:
    """The model's tracking camera, else Gymnasium's view."""
    if mujoco.mj_name2id(task.model, mujoco.mjtObj.mjOBJ_CAMERA, "track") >= 0:
        return find_camera(task.model, "track")
    camera = find_camera(task.model, -1)
    for name, value in (task.mujoco_renderer.default_cam_config or {}).items():
        setattr(camera, name, value)
    return camera
