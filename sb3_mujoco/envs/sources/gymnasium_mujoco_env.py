"""Gymnasium's MuJoCo tasks, with the same rendering and divergence handling as dm_control's."""

from typing import TypedDict, cast

import gymnasium
import mujoco
import numpy as np
from gymnasium.core import RenderFrame
from gymnasium.envs.mujoco import MujocoEnv

from sb3_mujoco.attributes import (
    Attributes,
    changing_names,
    get_attributes,
    set_attributes,
)
from sb3_mujoco.envs.divergence import diverged
from sb3_mujoco.envs.rendering.scene import Scene, find_camera
from sb3_mujoco.envs.snapshots.simulation import Simulation, get_simulation, set_simulation
from sb3_mujoco.envs.step_types import Info, SameSpacesWrapper, Step

_NOT_STATE = """
    mujoco_renderer render_mode width height camera_name camera_id fullpath
    _ezpickle_args _ezpickle_kwargs
""".split()


class GymMujoco(SameSpacesWrapper[object, np.ndarray]):
    """Wraps any `MujocoEnv`. Observations, actions and rewards pass through unchanged."""

    snapshot_name = "gymnasium_mujoco"

    def __init__(self, env: gymnasium.Env[object, np.ndarray]) -> None:
        super().__init__(env)
        self._task = cast("MujocoEnv", env.unwrapped)
        # On divergence MuJoCo quietly restarts from the model's initial pose, and counts it here.
        self._warnings = self._task.data.warning.number
        self.scene = Scene(self._task.model, self._task.data, _default_camera(self._task))
        for named in (self._task.camera_id, self._task.camera_name):
            if named is not None:
                self.scene.camera = find_camera(self._task.model, named)
        self.metadata = {**env.metadata, "render_fps": 1 / self._task.dt}
        self._has_own_render = type(self._task).render is not MujocoEnv.render
        if self._has_own_render:
            self._task.render_mode = self._task.render_mode or "rgb_array"

    def _follow_the_task(self) -> None:
        """Some tasks build a new model for each episode."""
        task = self._task
        if task.model is not self.scene.model or task.data is not self.scene.data:
            self.scene.replace_model(task.model, task.data)
            self._warnings = task.data.warning.number

    def _terrain_may_have_changed(self) -> None:
        if self._task.model.nhfield:
            self.scene.reload_assets()

    @property
    def render_mode(self) -> str:  # type: ignore[override]
        return self.env.render_mode or "rgb_array"

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[object, Info]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._follow_the_task()
        self._terrain_may_have_changed()
        self._warnings[:] = 0
        return observation, info

    def step(self, action: np.ndarray) -> Step[object]:
        result = self.env.step(action)
        self._follow_the_task()
        return (result[0], *diverged(action)) if np.count_nonzero(self._warnings) else result

    def get_snapshot(self) -> None:
        """The simulation is saved with the task."""

    def set_snapshot(self, snapshot: None) -> None:
        self._follow_the_task()
        self._terrain_may_have_changed()

    def render(self) -> RenderFrame | list[RenderFrame] | None:
        if self.render_mode != "rgb_array" or self._has_own_render:
            return self.env.render()
        return self.scene.render(self._task.width, self._task.height)

    def close(self) -> None:
        self.scene.close()
        super().close()


class _TaskSnapshot(TypedDict):
    simulation: Simulation
    #: The random stream, and the attributes of a user's subclass.
    random: Attributes


class TaskSnapshots:
    """Saves a `MujocoEnv`. Beside the physics, Gymnasium's own keep only a random stream."""

    def __init__(self, task: gymnasium.Env, *, is_stock: bool) -> None:
        self._task, self._is_stock = cast("MujocoEnv", task), is_stock

    def get_snapshot(self) -> _TaskSnapshot:
        own = [] if self._is_stock else changing_names(self._task)
        names = ["_np_random", "_np_random_seed", *(n for n in own if n not in _NOT_STATE)]
        return {
            "simulation": get_simulation(self._task.model, self._task.data),
            "random": get_attributes(self._task, names),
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
