"""One simulation of a user's `Task`, as the bare Gymnasium env inside the wrappers."""

import copy
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import gymnasium
import mujoco
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec

from sb3_mujoco.config.env_options import EnvOptions
from sb3_mujoco.envs.batch.episodes import Episodes
from sb3_mujoco.envs.batch.outputs import named_features
from sb3_mujoco.envs.batch.single_env import SingleEnv
from sb3_mujoco.envs.batch.task import overrides
from sb3_mujoco.envs.object_names import object_names
from sb3_mujoco.envs.rendering.scene import Scene, find_camera, following_camera, tracking_camera
from sb3_mujoco.envs.step_types import Info, Step

if TYPE_CHECKING:
    from sb3_mujoco.envs.batch.own_task import OwnTask


@dataclass(frozen=True)
class View:
    """Of videos."""

    render_width: int = 480
    render_height: int = 360
    render_camera: int | str | None = None


class TaskEnv(gymnasium.Env[np.ndarray, np.ndarray]):
    """One step is one frame. Actions in [-1, 1] are clipped, and mapped to the control ranges.

    `model` and `data` have the values of the simulation at `index`, and changes to them reach it.
    Without an index, they are only a place in which simulations are shown.
    """

    render_mode = "rgb_array"

    def __init__(self, simulator: "OwnTask", index: int | None) -> None:
        self._simulator, self._index, recipe = simulator, index, simulator.recipe
        self.task, self.control_ranges = simulator.task, simulator.control_ranges
        self.n_privileged = simulator.n_privileged
        self.episode_length = recipe.episode_length or self.task.episode_length
        self.observation_space = spaces.Box(-np.inf, np.inf, (simulator.n_observations,))
        self.action_space = spaces.Box(-1.0, 1.0, (len(self.control_ranges),))
        seconds = simulator.substeps * simulator.model.opt.timestep
        self.metadata = {"render_modes": ["rgb_array"], "render_fps": 1 / seconds}
        self.spec = EnvSpec(recipe.spec_id, recipe.new_env)
        if (camera := recipe.view.render_camera) is not None:
            find_camera(simulator.model, camera)  # It fails now for a wrong name.

    @cached_property
    def scene(self) -> Scene:
        """It has a copy of the model, which is made only if it is needed."""
        model, view = copy.copy(self._simulator.model), self._simulator.recipe.view
        scene = self.scene = Scene(model, mujoco.MjData(model), following_camera(model))
        if view.render_camera is not None:
            scene.camera = find_camera(model, view.render_camera)
        elif self.task._roams:
            scene.camera = tracking_camera(model)
        if self._index is not None:
            self._simulator.follow(self._index, self)
        return scene

    @property
    def model(self) -> mujoco.MjModel:
        return self.scene.model

    @property
    def data(self) -> mujoco.MjData:
        return self.scene.data

    @property
    def _np_random(self) -> np.random.Generator:
        return self._simulator.sim.rngs[self._index or 0]

    @_np_random.setter
    def _np_random(self, rng: np.random.Generator) -> None:
        self._simulator.sim.rngs[self._index or 0] = rng

    @property
    def observation_parts(self) -> dict[str, int]:
        """The name and the size of each part of the observation."""
        model, sim = self._simulator.model, self._simulator.sim
        if overrides(type(self.task), "observe"):
            parts = named_features(self.task.observe(sim), sim.nsim, "observe")
            return {name: part.shape[1] for name, part in parts.items()}
        sensors = enumerate(object_names(model, "sensor"))
        sizes = {f"sensor:{name or i}": int(model.sensor_dim[i]) for i, name in sensors}
        return {"qpos": model.nq, "qvel": model.nv, **sizes}

    @property
    def has_own_act(self) -> bool:
        return any(overrides(type(self.task), x) for x in ("act", "before_physics_step"))

    @property
    def control_ranges_are_of_actuators(self) -> bool:
        """False if the task has controls of its own, such as changes of a servo's target."""
        return not (self.has_own_act and overrides(type(self.task), "control_ranges"))

    @cached_property
    def _without_options(self) -> SingleEnv:
        simulator = self._simulator
        episodes = Episodes(lambda *_, **__: simulator, EnvOptions(), range(simulator.count))
        return SingleEnv(episodes, self._index or 0, self)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        self._np_random_seed = self._np_random_seed if seed is None else seed
        return self._without_options.reset(seed=seed, options=options)

    def step(self, action: np.ndarray) -> Step[np.ndarray]:
        self._without_options.own_batch.is_over[:] = False  # A wrapper may have reset it.
        *results, info = self._without_options.step(action)
        info.pop("episode", None)
        return (*results, info)  # type: ignore[return-value]

    def get_snapshot(self) -> object:
        return self._without_options.get_snapshot()

    def set_snapshot(self, snapshot: Any) -> None:
        self._without_options.set_snapshot(snapshot)

    def render(self) -> np.ndarray:
        view = self._simulator.recipe.view
        return self.scene.render(view.render_width, view.render_height)

    def close(self) -> None:
        self._simulator.close()

    def __deepcopy__(self, memo: dict[int, object]) -> "TaskEnv":
        """A `mujoco.batch.Batch` cannot be copied, so the copy is built anew."""
        twin = self._simulator.recipe.build(self._simulator.count).env(self._index or 0)
        twin.set_snapshot(self.get_snapshot())
        return twin
