"""A dm_control suite task as a Gymnasium env."""

import math
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypedDict

import gymnasium
import numpy as np

from sb3_mujoco.config.extras import require_dm_control
from sb3_mujoco.envs.divergence import diverged
from sb3_mujoco.envs.rendering.opengl import select_opengl
from sb3_mujoco.envs.step_types import Info, Step

require_dm_control()
select_opengl()  # before the imports below, which read the choice

import mujoco  # noqa: E402
from dm_control import suite  # noqa: E402
from dm_control.mujoco import Physics  # noqa: E402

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

SUITE_FOLDER = Path(suite.__file__).parent
_FRAMES_WITHOUT_TIME_LIMIT = 1000  # for lqr, as in every other task
_DOMAINS_WITH_RANDOM_MODELS = ("lqr",)
_EPISODE_ATTRIBUTES = ("_frames", "_observation", "_np_random", "_np_random_seed")
_DEFAULT_CAMERAS = {"quadruped": 2}


@contextmanager
def without_own_opengl() -> Iterator[None]:
    """A task with a terrain uploads it to `physics.contexts`, which would start OpenGL."""
    start = Physics._make_rendering_contexts
    Physics._make_rendering_contexts = lambda _: None
    try:
        yield
    finally:
        Physics._make_rendering_contexts = start


class _Snapshot(TypedDict):
    simulation: Simulation
    model_seed: int
    task: Attributes
    episode: Attributes


class DMCEnv(gymnasium.Env[np.ndarray, np.ndarray]):
    """One step is one frame. Observations are the task's entries in its order, as float32.

    Actions in [-1, 1] are clipped and mapped to the actuators' ranges; actuators without a range
    get them unscaled. The time limit truncates an episode, and a discount of 0 terminates it.
    """

    snapshot_name = "dm_control"
    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(
        self,
        domain: str,
        task: str,
        *,
        episode_length: int | None = None,
        time_limit: float | None = None,
        task_kwargs: dict[str, Any] | None = None,
        environment_kwargs: dict[str, object] | None = None,
        visualize_reward: bool = False,
        render_mode: str | None = "rgb_array",
        width: int = 480,
        height: int = 360,
        camera: int | str | None = None,
        dtype: str = "float32",
    ) -> None:
        if min(width, height) < 1 or (time_limit is not None and time_limit <= 0):
            raise ValueError("width, height and time_limit must be above 0")
        if episode_length and time_limit is not None:
            raise ValueError("episode_length and time_limit both end an episode. Keep one")
        self._dtype = np.dtype(dtype)
        self.domain = domain
        self._task_name = task
        self._task_kwargs = dict(task_kwargs or {})
        if time_limit is not None:
            self._task_kwargs["time_limit"] = time_limit
        self._environment_kwargs = environment_kwargs
        self._visualize_reward = visualize_reward
        self._load(self._task_kwargs.pop("random", secrets.randbits(32)))

        limit = self._env._step_limit
        #: Frames per episode.
        self.episode_length = episode_length or (
            math.ceil(limit) if math.isfinite(limit) else _FRAMES_WITHOUT_TIME_LIMIT
        )
        self._frames = 0
        self._observation = self._observe()
        self.observation_space = gymnasium.spaces.Box(
            -np.inf, np.inf, self._observation.shape, self._dtype.type
        )

        spec = self._env.action_spec()
        has_range = self.physics.model.actuator_ctrllimited.astype(bool)
        self.action_center = np.where(has_range, (spec.maximum + spec.minimum) / 2, 0.0)
        self.action_scale = np.where(has_range, (spec.maximum - spec.minimum) / 2, 1.0)
        self.action_space = gymnasium.spaces.Box(-1.0, 1.0, spec.shape)

        self.render_mode = render_mode
        self.metadata = {**self.metadata, "render_fps": 1 / self._env.control_timestep()}
        self._size = (width, height)
        own_camera = find_camera(self._model, _DEFAULT_CAMERAS.get(domain, 0))
        self.scene = Scene(self._model, self._data, own_camera)
        if camera is not None:
            self.scene.camera = find_camera(self._model, camera)

    @property
    def control_ranges(self) -> np.ndarray:
        return self.action_center[:, None] + self.action_scale[:, None] * [-1, 1]

    @property
    def observation_parts(self) -> dict[str, int]:
        return {name: np.size(x) for name, x in self.task.get_observation(self.physics).items()}

    def _load(self, seed: int) -> None:
        self._model_seed = seed
        log_mujoco_warnings()
        self._env = suite.load(
            self.domain,
            self._task_name,
            task_kwargs={**self._task_kwargs, "random": seed},
            environment_kwargs=self._environment_kwargs,
            visualize_reward=self._visualize_reward,
        )
        #: dm_control's `Physics` and `Task`.
        self.physics, self.task = self._env.physics, self._env.task
        self._model, self._data = self.physics.model.ptr, self.physics.data.ptr
        self._warnings = self._data.warning.number
        self._uses_rk4 = self._model.opt.integrator == mujoco.mjtIntegrator.mjINT_RK4

    def _rebuild(self, seed: int, *, reseed: bool = False) -> None:
        if reseed or seed != self._model_seed:
            self._load(seed)
            self.scene.replace_model(self._model, self._data)

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[np.ndarray, Info]:
        """With a seed, the episode is the first of `suite.load(task_kwargs={"random": seed})`."""
        super().reset(seed=seed)
        if seed is not None and self.domain in _DOMAINS_WITH_RANDOM_MODELS:
            self._rebuild(seed % 2**32, reseed=True)
        elif seed is not None:
            self.task.random.seed(seed % 2**32)
        with without_own_opengl():
            self._env.reset()
        self._terrain_may_have_changed()
        self._warnings[:] = 0
        self._frames = 0
        self._observation = self._observe()
        return self._observation.copy(), {}

    def step(self, action: np.ndarray) -> Step[np.ndarray]:
        outcome = self.advance(action)
        return self.observe(), *outcome

    def advance(self, action: np.ndarray) -> tuple[float, bool, bool, Info]:
        physics, task = self.physics, self.task
        control = self.action_center + self.action_scale * np.minimum(np.maximum(action, -1.0), 1.0)
        task.before_step(control, physics)
        self._step_physics()
        self._frames += 1
        if np.count_nonzero(self._warnings):
            return diverged(action)
        task.after_step(physics)
        reward = float(task.get_reward(physics))
        discount = 1.0 if self._frames >= self.episode_length else task.get_termination(physics)
        return reward, bool(discount == 0), bool(discount), {}

    def observe(self) -> np.ndarray:
        """After a divergence, the last good observation."""
        if not np.count_nonzero(self._warnings):
            self._observation = self._observe()
        return self._observation.copy()

    def _step_physics(self) -> None:
        """`physics.step`, without its costly check. MuJoCo's warning counters tell the same."""
        model, data, substeps = self._model, self._data, self._env._n_sub_steps
        if not self.physics.legacy_step:
            mujoco.mj_step(model, data, substeps)
            return
        if self._uses_rk4:
            mujoco.mj_step(model, data, substeps)
        else:
            mujoco.mj_step2(model, data)
            if substeps > 1:
                mujoco.mj_step(model, data, substeps - 1)
        mujoco.mj_step1(model, data)  # so that positions and sensors belong to the new state

    def _observe(self) -> np.ndarray:
        entries = self.task.get_observation(self.physics).values()
        return np.concatenate(list(entries), axis=None, dtype=self._dtype)

    def get_snapshot(self) -> _Snapshot:
        return {
            "simulation": get_simulation(self._model, self._data),
            "model_seed": self._model_seed,
            "task": get_attributes(self.task),
            "episode": get_attributes(self, _EPISODE_ATTRIBUTES),
        }

    def set_snapshot(self, snapshot: _Snapshot) -> None:
        if self.domain in _DOMAINS_WITH_RANDOM_MODELS:
            self._rebuild(snapshot["model_seed"])
        set_simulation(self._model, self._data, snapshot["simulation"])
        set_attributes(self.task, snapshot["task"])
        set_attributes(self, snapshot["episode"])
        self._terrain_may_have_changed()

    def _terrain_may_have_changed(self) -> None:
        if self._model.nhfield:
            self.scene.reload_assets()

    def render(self) -> np.ndarray:
        return self.scene.render(*self._size)

    def close(self) -> None:
        self.scene.close()
