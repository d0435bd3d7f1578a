"""Collecting a dataset of transitions."""

from collections.abc import Callable, Mapping
from contextlib import closing
from typing import Annotated, Any, SupportsFloat

import gymnasium
import numpy as np
from stable_baselines3.common.utils import set_random_seed
from stable_baselines3.common.vec_env import VecEnv

from sb3_mujoco.build.envs import build_evaluation_env, with_one_env
from sb3_mujoco.compiler.torch_threads import torch_threads
from sb3_mujoco.config.env_options import EnvOptions, Pixels
from sb3_mujoco.config.imports import Importer
from sb3_mujoco.config.schema import Hyperparameters, Seed
from sb3_mujoco.config.sections import PositiveInt, Section, nested, section_to_plain
from sb3_mujoco.config.values import to_mapping, to_plain
from sb3_mujoco.envs.back_ends import REFERENCE, VecEnvRequest
from sb3_mujoco.envs.batch.rows import row
from sb3_mujoco.envs.batch.senses import Camera
from sb3_mujoco.envs.env_ids import resolve_env_id
from sb3_mujoco.envs.lookup import Source, find_source
from sb3_mujoco.envs.protocols import find_scene
from sb3_mujoco.envs.vec_env import build_vec_env
from sb3_mujoco.errors import InputError
from sb3_mujoco.evaluation.agent import Agent
from sb3_mujoco.evaluation.dataset_file import Dataset, unnested
from sb3_mujoco.evaluation.observations import Observation
from sb3_mujoco.machine import available_bytes
from sb3_mujoco.random_streams import preserved_random_state
from sb3_mujoco.resolve.sources import task_files
from sb3_mujoco.runs.names import short_name
from sb3_mujoco.runs.sources import fingerprint

_AFTER_THE_RECORDER = ("pixels", "encoder", "frame_stack", "reward_scale")


class Request(Section):
    n_timesteps: PositiveInt
    seed: Seed
    frames: Annotated[Pixels | None, nested(Pixels)] = None


def collect(
    agent: Agent, env_changes: Mapping[str, Any], request: Request, *, deterministic: bool
) -> Dataset:
    state = None

    def act(observation: Observation, starts: np.ndarray) -> np.ndarray:
        nonlocal state
        action, state = agent.model.predict(observation, state, starts, deterministic)
        return action

    # The recorder wraps a single env, which only the reference back end has.
    config, plan = agent.config, with_one_env(agent._plan)
    env = build_evaluation_env(plan, agent._env, changes=env_changes)
    changed = config.with_env_changes(config.eval_env_kwargs).with_env_changes(env_changes)
    about = _about(config.env, short_name(config.algo), changed, plan.source, request)
    return _record(env, act, request, about)


def collect_at_random(
    env_id: str, packages: tuple[str, ...], env_changes: Mapping[str, object], request: Request
) -> Dataset:
    importer = Importer(packages=packages)
    options = Hyperparameters(n_timesteps=request.n_timesteps).with_env_changes(env_changes)
    source = find_source(env_id, importer)
    env = build_vec_env(VecEnvRequest(source, options), REFERENCE, gamma=1.0, keeps_level=True)
    env.action_space.seed(request.seed)
    about = _about(resolve_env_id(env_id, importer), "random", options, source, request)
    return _record(env, lambda *_: np.array([env.action_space.sample()]), request, about)


def _about(
    env: str, algo: str, options: Hyperparameters, source: Source, request: Request
) -> dict[str, Any]:
    """Its `env_keys` are those with which `make_env` gives what the recorder has seen."""
    keys = [key for key in EnvOptions.model_fields if key not in _AFTER_THE_RECORDER]
    values = {key: section_to_plain(getattr(options, key)) for key in keys}
    if options.pixels and options.distractors:
        noise = to_mapping(values["distractors"])
        values["distractors"] = to_plain({k: x for k, x in noise.items() if k.startswith("noise")})
    return {
        "env": env,
        "algo": algo,
        "seed": request.seed,
        "action_repeat": options.action_repeat,
        "task": fingerprint(task_files(source, options)),
        "env_keys": {key: value for key, value in values.items() if value},
    }


def _record(
    env: VecEnv,
    act: Callable[[Any, np.ndarray], np.ndarray],
    request: Request,
    about: dict[str, Any],
) -> Dataset:
    with closing(env), preserved_random_state(), torch_threads(1):
        envs = env.unwrapped.envs  # type: ignore[attr-defined]
        recorder = envs[0] = _Recorder(envs[0], request)
        set_random_seed(request.seed)
        env.seed(request.seed)
        observation, starts = env.reset(), np.ones(1, dtype=bool)
        for _ in range(request.n_timesteps):
            observation, _, starts, _ = env.step(act(observation, starts))
    seen = recorder.own_camera.state_space if recorder.own_camera else recorder.observation_space
    return Dataset(recorder.arrays, about, (seen, recorder.action_space))


class _Recorder(gymnasium.Wrapper[Observation, np.ndarray, Observation, np.ndarray]):
    """Sits under the stack's wrappers, and so sees observations that are not normalized."""

    def __init__(self, env: gymnasium.Env, request: Request) -> None:
        super().__init__(env)
        self.arrays: dict[str, np.ndarray] = {}
        self._size, self._row = request.n_timesteps, 0
        self._now: dict[str, np.ndarray] = {}
        self._is_start = True
        episodes, self._camera = env.get_wrapper_attr("own_batch"), None
        self.own_camera = episodes.camera
        if request.frames:
            if find_scene(env) is None:
                raise InputError("--frames needs a dm_control task or a Gymnasium MujocoEnv.")
            self._camera = Camera(episodes.look_at, env.observation_space, request.frames)

    def reset(
        self, *, seed: int | None = None, options: dict[str, object] | None = None
    ) -> tuple[Observation, dict[str, object]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._now, self._is_start = self._look(observation), True
        return observation, info

    def step(
        self, action: np.ndarray
    ) -> tuple[Observation, SupportsFloat, bool, bool, dict[str, object]]:
        result = observation, reward, terminated, truncated, _ = self.env.step(action)
        before, self._now = self._now, self._look(observation)
        values: dict[str, object] = {
            **before,
            **{f"next_{name}": value for name, value in self._now.items()},
        }
        values.update(actions=action, rewards=np.float32(reward), episode_starts=self._is_start)
        self._store({**values, "terminated": terminated, "truncated": truncated})
        self._is_start = False
        return result

    def _look(self, observation: Observation) -> dict[str, np.ndarray]:
        if self.own_camera:  # A pixel agent's images are no state.
            observation = row(self.own_camera.states, 0)
        seen = unnested(observation, "observations")
        if self._camera:
            seen["frames"] = self._camera.image(0)
        return seen

    def _store(self, values: dict[str, object]) -> None:
        if not self.arrays:
            first = {name: np.asarray(value) for name, value in values.items()}
            needed = self._size * sum(value.nbytes for value in first.values())
            if needed > available_bytes():
                raise InputError(
                    f"This dataset takes {needed / 1e9:.1f} GB, which does not fit in memory. "
                    "Lower -n or --frames."
                )
            self.arrays = {k: np.empty((self._size, *v.shape), v.dtype) for k, v in first.items()}
        for name, value in values.items():
            self.arrays[name][self._row] = value
        self._row += 1
