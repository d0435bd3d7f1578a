"""One of dm_control's manipulation tasks or locomotion examples as a Gymnasium env."""

import importlib.util
import inspect
import logging
import math
from pathlib import Path
from typing import Any, TypedDict
from unittest import mock

import gymnasium
import numpy as np
from gymnasium import spaces

from sb3_mujoco.config.extras import require_dm_control
from sb3_mujoco.envs.divergence import diverged
from sb3_mujoco.envs.rendering.opengl import require_opengl, select_opengl
from sb3_mujoco.envs.step_types import SUCCESS, Info, Step
from sb3_mujoco.errors import InputError, SnapshotError

require_dm_control()
select_opengl()  # before the imports below, which read the choice

from dm_control import composer, manipulation  # noqa: E402
from dm_control.composer.observation.observable import MJCFCamera  # noqa: E402
from dm_control.mujoco import Physics  # noqa: E402
from dm_control.rl.control import PhysicsError  # noqa: E402

from sb3_mujoco.attributes import (  # noqa: E402
    Attributes,
    get_attributes,
    set_attributes,
)
from sb3_mujoco.envs.mujoco_warnings import log_mujoco_warnings  # noqa: E402
from sb3_mujoco.envs.rendering.scene import Scene, find_camera  # noqa: E402
from sb3_mujoco.envs.snapshots.simulation import (  # noqa: E402
    Simulation,
    get_simulation,
    set_simulation,
)
from sb3_mujoco.envs.sources.dm_control_suite_env import without_own_opengl  # noqa: E402

#: The cameras for videos, and for an agent's pixels.
_CAMERAS = {
    "manipulation": ("front_close", "front_close"),
    "locomotion": ("walker/side", "walker/egocentric"),
}
_VISION_SIDE = 84
#: A manipulation task's reward is 1 at its goal, and falls off smoothly around it.
_REWARD_OF_SUCCESS = 0.95
_ORDERS = ("_initial_order", "_desired_order")
_EPISODE_ATTRIBUTES = ("_start", "_controls", "_observation", "_np_random", "_np_random_seed")

# dm_control warns of each start that the arm cannot reach, although it then draws another.
logging.getLogger("absl").addFilter(lambda record: record.module != "inverse_kinematics")


class _Snapshot(TypedDict):
    simulation: Simulation
    episode: Attributes


def _maker(domain: str, task: str) -> Any:
    if domain == "manipulation":
        return manipulation._registry.get_constructor(task)
    if importlib.util.find_spec("labmaze") is None:
        raise InputError(
            "dm_control's locomotion examples need labmaze, which has wheels only up to Python "
            "3.12. Use Python 3.11 or 3.12 for them."
        )
    module = "basic_cmu_2019" if task.startswith("cmu") else "basic_rodent_2020"
    return getattr(importlib.import_module(f"dm_control.locomotion.examples.{module}"), task)


def _blank_image(physics: Physics, height: int, width: int, *_: object, **__: object) -> np.ndarray:
    return np.zeros((height, width, 3), np.uint8)


def source_file(domain: str, task: str) -> Path:
    return Path(inspect.getfile(_maker(domain, task)))


class ComposerEnv(gymnasium.Env[Any, np.ndarray]):
    """One step is one frame. Observations are the task's entries without its cameras, as float32.

    A `_vision` task gives them as `state`, beside its camera's `pixels`. Actions are in [-1, 1].

    These tasks keep their state in many objects, and compile a new model for each episode. So a
    snapshot holds the episode's random start and its controls, and is restored by playing those.
    """

    snapshot_name = "composer"
    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(
        self,
        domain: str,
        task: str,
        *,
        episode_length: int | None = None,
        render_mode: str | None = "rgb_array",
        width: int = 480,
        height: int = 360,
        camera: int | str | None = None,
    ) -> None:
        if min(width, height) < 1:
            raise ValueError("width and height must be above 0")
        log_mujoco_warnings()
        self._has_goal, self._has_vision = domain == "manipulation", task.endswith("_vision")
        self._has_other_streams = task.endswith(("_forage", "_two_touch"))
        if self._has_vision:
            require_opengl()
        # dm_control would draw each camera once, before it can be turned off.
        with without_own_opengl(), mock.patch.object(Physics, "render", _blank_image):
            self._env: composer.Environment = (
                manipulation.load(task) if self._has_goal else _maker(domain, task)()
            )
        #: dm_control's `composer.Task`.
        self.task = self._env.task
        for observable in self.task.observables.values():
            observable.enabled &= not isinstance(observable, MJCFCamera)
        # Some shuffle an order in place, so that an episode would depend on those before it.
        self._orders = {k: v.copy() for k, v in vars(self.task).items() if k in _ORDERS}
        seconds = self._env.control_timestep()
        self.episode_length = episode_length or math.ceil(round(self._env._time_limit / seconds, 6))
        self._env._time_limit = math.inf

        model, data = self.physics.model.ptr, self.physics.data.ptr
        self.scene = Scene(model, data, find_camera(model, _CAMERAS[domain][1]))
        self.scene.camera = find_camera(model, _CAMERAS[domain][0] if camera is None else camera)
        self.render_mode, self._size = render_mode, (width, height)
        self.metadata = {**self.metadata, "render_fps": 1 / seconds}

        spec = self._env.action_spec()
        #: [actions, 2]
        self.control_ranges = np.stack(np.broadcast_arrays(spec.minimum, spec.maximum), axis=1)
        self.action_space = spaces.Box(-1.0, 1.0, spec.shape)
        self._start_episode()
        self.observation_space = spaces.Box(-np.inf, np.inf, self._observation.shape)
        if self._has_vision:
            image = spaces.Box(0, 255, (_VISION_SIDE, _VISION_SIDE, 3), np.uint8)
            self.observation_space = spaces.Dict(pixels=image, state=self.observation_space)

    @property
    def physics(self) -> Any:
        """dm_control's `Physics`, which is a new one in each episode."""
        return self._env.physics

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        """With a seed, the episode is dm_control's first after `random_state.seed(seed)`."""
        super().reset(seed=seed)
        if seed is not None:
            self._env.random_state.seed(seed % 2**32)
        self._start_episode()
        return self._seen(), {}

    def _start_episode(self) -> None:
        self._start = np.random.RandomState()
        self._start.set_state(self._env.random_state.get_state())
        for name, order in self._orders.items():
            vars(self.task)[name][:] = order
        self._controls: list[np.ndarray] = []
        with without_own_opengl():
            self._note(self._env.reset().observation)
        self.scene.replace_model(self.physics.model.ptr, self.physics.data.ptr)

    def step(self, action: np.ndarray) -> Step[Any]:
        low, high = self.control_ranges.T
        try:
            step = self._advance((high + low) / 2 + (high - low) / 2 * np.clip(action, -1.0, 1.0))
        except PhysicsError:
            return self._seen(), *diverged(action)
        reward, terminated = float(step.reward), bool(step.last() and step.discount == 0)
        is_over = step.last() or len(self._controls) >= self.episode_length
        info: Info = {SUCCESS: reward >= _REWARD_OF_SUCCESS} if self._has_goal else {}
        return self._seen(), reward, terminated, is_over and not terminated, info

    def _advance(self, control: np.ndarray) -> Any:
        step = self._env.step(control)
        self._controls.append(control)
        self._note(step.observation)
        return step

    def _note(self, entries: dict[str, np.ndarray]) -> None:
        #: The name and the size of each part of the observation.
        self.observation_parts = {name: np.size(entry) for name, entry in entries.items()}
        self._observation = np.concatenate([*entries.values()], axis=None, dtype=np.float32)

    def _seen(self) -> Any:
        if not self._has_vision:
            return self._observation.copy()
        image = self.scene.render(_VISION_SIDE, _VISION_SIDE, self.scene.task_camera)
        return {"pixels": image, "state": self._observation.copy()}

    def get_snapshot(self) -> _Snapshot:
        if self._has_other_streams:
            raise SnapshotError("dm_control draws parts of this task from unseeded random streams.")
        return {
            "simulation": get_simulation(self.scene.model, self.scene.data),
            "episode": get_attributes(self, _EPISODE_ATTRIBUTES),
        }

    def set_snapshot(self, snapshot: _Snapshot) -> None:
        set_attributes(self, snapshot["episode"])
        controls = self._controls
        self._env.random_state.set_state(self._start.get_state())
        self._start_episode()
        for number, control in enumerate(controls, 1):
            if self._advance(control).last() and number < len(controls):
                raise SnapshotError("Its episode, played again without `randomize`, ends early.")
        # What `randomize` did to the episode is not in its controls.
        set_simulation(self.scene.model, self.scene.data, snapshot["simulation"])
        set_attributes(self, snapshot["episode"])

    def render(self) -> np.ndarray:
        return self.scene.render(*self._size)

    def close(self) -> None:
        self.scene.close()
