"""MuJoCo Playground's tasks: a jitted, vmapped batch, and one of them as a Gymnasium env."""

import contextlib
import functools
import inspect
import io
import logging
import os
import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypedDict

import gymnasium
import numpy as np

from sb3_mujoco.attributes import Attributes, get_attributes, set_attributes
from sb3_mujoco.envs.batch.simulator import SingleCallSimulator, described
from sb3_mujoco.envs.divergence import diverged
from sb3_mujoco.envs.rendering.opengl import select_opengl
from sb3_mujoco.envs.step_types import Info, Step
from sb3_mujoco.errors import ConfigError
from sb3_mujoco.machine import cache_folder

select_opengl()  # before the imports below, which read the choice
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # torch needs the GPU too

import jax  # noqa: E402
import mujoco  # noqa: E402

from sb3_mujoco.envs.rendering.scene import Scene, find_camera  # noqa: E402

with contextlib.redirect_stdout(io.StringIO()):  # It reports on simulators that we do not use.
    from mujoco_playground import MjxEnv, State, registry

logger = logging.getLogger(__name__)

_TRACKING_MODES = (mujoco.mjtCamLight.mjCAMLIGHT_TRACK, mujoco.mjtCamLight.mjCAMLIGHT_TRACKCOM)


class _BatchSnapshot(TypedDict):
    leaves: list[np.ndarray]
    random: Attributes


class PlaygroundBatch(SingleCallSimulator):
    """Each new episode is drawn anew, and not copied from the first."""

    def __init__(
        self, name: str, count: int, overrides: Mapping[str, object], episode_length: int | None
    ) -> None:
        _use_compilation_cache()
        self.task, self._name = _load(name, overrides), name
        #: The task's own action repeat. So many of its steps make one frame.
        self.repeat = _repeat_of(self.task._config)
        shapes = jax.eval_shape(self.task.reset, jax.random.PRNGKey(0))
        example = described(
            gymnasium.spaces.Box(-np.inf, np.inf, self._state_entry(shapes).shape),
            gymnasium.spaces.Box(-1.0, 1.0, (self.task.action_size,)),
        )
        super().__init__(example, count, episode_length or _frames_of(self.task._config))
        #: With one row per env, once they have been reset.
        self.state: State = None
        self._stream = np.random.default_rng()
        self._reset, self._step = jax.jit(self._reset_some), jax.jit(self._step_all)
        self._shapes = shapes

    def _state_entry(self, state: State) -> jax.Array:
        if not isinstance(state.obs, Mapping):
            return state.obs
        if "state" not in state.obs:
            raise ConfigError(
                f"playground-{self._name} observes {list(state.obs)}, and no `state`. "
                "Only tasks with states are supported."
            )
        return state.obs["state"]

    def _reset_some(self, state: State, keys: jax.Array, chosen: jax.Array) -> State:
        def pick(old: jax.Array, new: jax.Array) -> jax.Array:
            mask = chosen.reshape(-1, *[1] * (old.ndim - 1))
            return jax.numpy.where(mask, new.astype(old.dtype), old)

        return jax.tree.map(pick, state, jax.vmap(self.task.reset)(keys))

    def _step_all(self, state: State, actions: jax.Array) -> State:
        """The types stay those of `state`, or each call would be compiled twice."""

        def step(state: State, _: None = None) -> tuple[State, jax.Array]:
            copied = jax.tree.map(lambda leaf: leaf, state)  # Tasks write into the state's dicts.
            stepped = jax.vmap(self.task.step)(copied, actions)
            state = jax.tree.map(lambda old, new: new.astype(old.dtype), state, stepped)
            return state, state.reward

        if self.repeat == 1:
            return step(state)[0]
        state, rewards = jax.lax.scan(
            step, state, length=self.repeat
        )  # as Playground's trainers do
        return state.replace(reward=rewards.sum(0))

    def seed(self, seed: int) -> None:
        self._stream = np.random.default_rng(seed)

    def start(self, indices: np.ndarray) -> np.ndarray:
        if self.state is None:
            logger.info(
                "Compiling playground-%s. The first time, this can take a minute.", self._name
            )
            leaves = jax.tree.leaves(self._shapes)
            self._set_leaves([np.zeros((self.count, *x.shape), x.dtype) for x in leaves])
        keys = self._stream.integers(2**32, size=(self.count, 2), dtype=np.uint32)
        self.state = self._reset(self.state, keys, np.isin(np.arange(self.count), indices))
        return np.array(self._state_entry(self.state), np.float32)[indices]

    def step(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        self.state = state = self._step(self.state, actions.astype(np.float32))
        observations = np.array(self._state_entry(state), np.float32)
        return observations, np.array(state.reward), np.array(state.done, bool)

    def _set_leaves(self, leaves: list[np.ndarray]) -> None:
        self.state = jax.tree.unflatten(jax.tree.structure(self._shapes), jax.device_put(leaves))

    def get_snapshot(self) -> tuple[list[None], _BatchSnapshot]:
        leaves = [np.array(leaf) for leaf in jax.tree.leaves(self.state)]
        return [None] * self.count, {"leaves": leaves, "random": get_attributes(self, ["_stream"])}

    def set_snapshot(self, each: list[None], shared: _BatchSnapshot) -> None:
        if shared["leaves"]:
            self._set_leaves(shared["leaves"])
        set_attributes(self, shared["random"])
        self._is_seeded = True


class PlaygroundEnv(gymnasium.Env[np.ndarray, np.ndarray]):
    """A batch of one, for evaluation, videos and wrappers. One step is one frame."""

    snapshot_name = "playground"
    render_mode = "rgb_array"

    def __init__(self, batch: PlaygroundBatch) -> None:
        self._batch, self.episode_length = batch, batch.episode_length
        self.observation_space = batch.example.observation_space
        self.action_space = batch.example.action_space
        self.metadata = {
            "render_modes": ["rgb_array"],
            "render_fps": 1 / (batch.task.dt * batch.repeat),
        }
        model = batch.task.mj_model
        self.scene = Scene(model, mujoco.MjData(model), _tracking_camera(model), self._pose)
        self._frames, self._observation = 0, np.empty(0)
        batch.seed(secrets.randbits(31))

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[np.ndarray, Info]:
        super().reset(seed=seed)
        if seed is not None:
            self._batch.seed(seed)
        self._frames, self._observation = 0, self._batch.start(np.arange(1))[0]
        return self._observation.copy(), {}

    def step(self, action: np.ndarray) -> Step[np.ndarray]:
        (observation,), (reward,), (terminated,) = self._batch.step(np.clip(action, -1, 1)[None])
        self._frames += 1
        if not np.isfinite(observation.sum() + reward):
            return self._observation.copy(), *diverged(action)
        self._observation = observation
        truncated = not terminated and self._frames == self.episode_length
        return observation.copy(), float(reward), bool(terminated), truncated, {}

    def _pose(self) -> None:
        """Bring the scene's own simulation to where JAX's stands."""
        for name in ("qpos", "qvel", "mocap_pos", "mocap_quat"):
            getattr(self.scene.data, name)[...] = getattr(self._batch.state.data, name)[0]
        mujoco.mj_forward(self.scene.model, self.scene.data)

    def render(self) -> np.ndarray:
        return self.scene.render(480, 360)

    def get_snapshot(self) -> tuple[_BatchSnapshot, Attributes]:
        return self._batch.get_snapshot()[1], get_attributes(self, ("_frames", "_observation"))

    def set_snapshot(self, snapshot: tuple[_BatchSnapshot, Attributes]) -> None:
        self._batch.set_snapshot([], snapshot[0])
        set_attributes(self, snapshot[1])

    def close(self) -> None:
        self.scene.close()


def task_names() -> tuple[str, ...]:
    """With those that the user has registered, which `registry.ALL_ENVS` leaves out."""
    suites = (registry.dm_control_suite, registry.locomotion, registry.manipulation)
    return tuple(name for suite in suites for name in suite.ALL_ENVS)


def default_episode_length(name: str) -> int:
    return _frames_of(registry.get_default_config(name))


def _repeat_of(config: Any) -> int:
    if (repeat := config.get("action_repeat", 1)) < 1:
        raise ConfigError(f"env_kwargs: action_repeat must be at least 1, got {repeat}.")
    return int(repeat)


def _frames_of(config: Any) -> int:
    return -(-int(config.episode_length) // _repeat_of(config))


def task_files(name: str) -> list[Path]:
    task = _load(name, {})
    return [Path(inspect.getfile(type(task))), Path(task.xml_path)]


def _load(name: str, overrides: Mapping[str, object]) -> MjxEnv:
    try:
        return registry.load(name, config_overrides={"impl": "jax", **overrides})
    except Exception as error:  # A wrong key, or a robot model that cannot be downloaded.
        reason = " ".join(str(error).split())[:300]
        raise ConfigError(f"Cannot create playground-{name}: {reason}") from error


def _tracking_camera(model: mujoco.MjModel) -> mujoco.MjvCamera:
    """The first camera that follows the body, else the first of all, else the free one."""
    tracking = np.flatnonzero(np.isin(model.cam_mode, [int(mode) for mode in _TRACKING_MODES]))
    return find_camera(model, int(tracking[0]) if len(tracking) else min(model.ncam, 1) - 1)


@functools.cache
def _use_compilation_cache() -> None:
    """A folder that the user gave JAX wins."""
    if not jax.config.values["jax_compilation_cache_dir"]:
        jax.config.update("jax_compilation_cache_dir", str(cache_folder() / "jax"))
