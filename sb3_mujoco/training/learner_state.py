"""What a model and its envs hold beside weights and statistics, so that a resume is exact."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sb3_contrib import ARS
from stable_baselines3 import HerReplayBuffer
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.vec_env import VecEnv

from sb3_mujoco.algorithms.replay.retention import (
    Stretch,
    end_episodes,
    places_of,
    separate_blocks,
    stored_stretches,
)
from sb3_mujoco.attributes import from_plain, get_attributes, set_attributes, to_plain
from sb3_mujoco.config.schema import MAX_SEED
from sb3_mujoco.envs.snapshots.state import State, get_state, set_state
from sb3_mujoco.envs.vec.shared_task import task_of
from sb3_mujoco.errors import SnapshotError
from sb3_mujoco.random_streams import get_random_state, set_random_state
from sb3_mujoco.runs.replay_segments import Segment, load_replay, save_replay

logger = logging.getLogger(__name__)

#: Those of every algorithm, and our `_ledgers`. Others are declared, and saved with the checkpoint.
MODEL_ATTRIBUTES = (
    "num_timesteps",
    "_n_updates",
    "_episode_num",
    "_current_progress_remaining",
    "_last_obs",
    "_last_original_obs",
    "_last_episode_starts",
    "_ledgers",
    "action_noise",
    "ep_info_buffer",
    "ep_success_buffer",
)
#: What a callback may set on VecNormalize. It is restored even if the envs inside are not.
_SETTINGS = ("training", "norm_obs", "norm_reward", "clip_obs", "clip_reward", "gamma")


class LearnerState:
    """Takes and restores the state of `model`, which trains on `env`, between two iterations."""

    def __init__(self, model: BaseAlgorithm, env: VecEnv, replay_folder: Path) -> None:
        self._model = model
        self._env = env
        self._buffer: ReplayBuffer | None = getattr(model, "replay_buffer", None)
        self._replay_folder = replay_folder
        # Its rows less the env steps: more with demonstrations, and fewer once it was emptied.
        self._first_rows = 0 if self._buffer is None else self._buffer.size()
        self._segments: list[Segment] = []
        # The buffer's rows after which a resume had to start new episodes.
        self._cuts: list[int] = []

    def save(self) -> dict[str, object]:
        """Write the replay buffer's new rows, and return the rest as plain data."""
        model, log = self._model, self._model.logger
        try:
            env: dict[str, object] = {"state": get_state(self._env)}
        except SnapshotError as error:
            env = {"obstacle": str(error)}
        replay, normalizer, task = None, model.get_vec_normalize_env(), task_of(self._env)
        if self._buffer is not None:
            rows = self._first_rows + model.num_timesteps // model.n_envs
            stretches = stored_stretches(self._buffer, rows)
            replay = save_replay(self._buffer, stretches, self._replay_folder, self._segments)
            self._segments = replay["segments"]
        pending = {k: v for k, v in log.name_to_value.items() if np.isscalar(v)}
        return {
            "model": get_attributes(model, [x for x in MODEL_ATTRIBUTES if hasattr(model, x)]),
            "warm_up_actions": model.action_space.np_random.bit_generator.state,
            "gradients": to_plain({name: x.grad for name, x in _weights_of(model).items()}),
            "random": get_random_state(),
            "pending_log": [(k, v, log.name_to_excluded[k]) for k, v in pending.items()],
            "env": env,
            "normalizer": get_attributes(normalizer, _SETTINGS) if normalizer else {},
            "level": task.level if task and task.top_level is not None else None,
            "replay": replay,
            "cuts": self._cuts,
            "first_rows": self._first_rows,
        }

    def restore(self, state: dict[str, Any]) -> bool:
        """Call this after the checkpoint is loaded. True if the envs' episodes go on."""
        model = self._model
        restore_counters(model, state)
        model.action_space.np_random.bit_generator.state = state["warm_up_actions"]
        for name, weight in _weights_of(model).items():
            gradient = from_plain(state["gradients"].get(name), None)
            weight.grad = None if gradient is None else gradient.to(weight.device)
        set_attributes(model.get_vec_normalize_env(), state["normalizer"])
        for key, value, excluded in state["pending_log"]:
            model.logger.record(key, value, excluded)
        buffer = self._buffer if state["replay"] else None
        self._first_rows = -(model.num_timesteps // model.n_envs)
        if buffer is not None:
            load_replay(buffer, self._replay_folder, state["replay"])
            self._first_rows = state["first_rows"]
            self._segments, self._cuts = state["replay"]["segments"], state["cuts"]
        if obstacle := state["env"].get("obstacle") or self._restore_env(state["env"]["state"]):
            logger.warning("New episodes start here, so this resume is not exact. %s", obstacle)
            self._start_new_episodes(state["level"])
        if buffer is not None:
            if obstacle:
                self._cuts.append(state["replay"]["rows"] - 1)
            self._mark_cuts(buffer, state["replay"]["stretches"])
        set_random_state(state["random"])
        return not obstacle

    def _restore_env(self, state: State) -> str | None:
        try:
            set_state(self._env, state)
        except SnapshotError as error:
            return str(error)
        return None

    def _start_new_episodes(self, level: float | None) -> None:
        model, task = self._model, task_of(self._env)
        if level is not None and task and task.top_level is not None:
            task.level = min(level, task.top_level)
        # The run's own seed would replay its first episodes.
        self._env.seed(((model.seed or 0) + model.num_timesteps) % (MAX_SEED - model.n_envs))
        model._last_obs = self._env.reset()  # type: ignore[assignment]
        model._last_episode_starts = np.ones(model.n_envs, dtype=bool)
        if normalizer := model.get_vec_normalize_env():
            model._last_original_obs = normalizer.get_original_obs()
        if model.action_noise is not None:
            model.action_noise.reset()
        if isinstance(self._buffer, HerReplayBuffer):
            self._buffer.truncate_last_trajectory()

    def _mark_cuts(self, buffer: ReplayBuffer, stretches: list[Stretch]) -> None:
        """These ends were marked after their rows were saved. No n-step return may span one."""
        places = places_of(self._cuts, stretches, buffer.buffer_size)
        self._cuts = list(places)
        end_episodes(buffer, list(places.values()))
        separate_blocks(buffer)


def _weights_of(model: BaseAlgorithm) -> dict[str, torch.Tensor]:
    """A user's step may add up their gradients over several calls."""
    found: dict[torch.Tensor, str] = {}
    for name, module in sorted(vars(model).items()):
        if isinstance(module, torch.nn.Module):
            found |= {weight: path for path, weight in module.named_parameters(name)}
    return {path: weight for weight, path in found.items()}


def restore_counters(model: BaseAlgorithm, state: dict[str, Any]) -> None:
    set_attributes(model, state["model"])
    model._num_timesteps_at_start = model.num_timesteps


def adopt_loaded_weights(model: BaseAlgorithm) -> None:
    """ARS searches around a vector of its own, which loading the policy does not set."""
    if isinstance(model, ARS):
        vector = torch.nn.utils.parameters_to_vector(model.policy.parameters())
        model.weights = vector.detach()  # type: ignore[assignment]
