"""Starting an off-policy algorithm's replay buffer with the transitions of a dataset."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3 import HerReplayBuffer
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.vec_env import VecNormalize

from sb3_mujoco.algorithms.base.categorical import CategoricalSAC
from sb3_mujoco.algorithms.replay.frame_buffer import FrameReplayBuffer
from sb3_mujoco.build.learner import Learner
from sb3_mujoco.config.arguments import error_prefix
from sb3_mujoco.errors import ConfigError
from sb3_mujoco.evaluation.dataset_file import Dataset, nested, read_npz
from sb3_mujoco.interop.minari_dataset import read_minari
from sb3_mujoco.training.dataset_origin import check_origin

logger = logging.getLogger(__name__)

_Arrays = dict[str, np.ndarray]


def load_demonstrations(learner: Learner) -> None:
    """They are stored like the agent's own first transitions."""
    config, model = learner.config, learner.model
    if (path := config.demonstrations) is None:
        return
    with error_prefix("demonstrations"):
        if not isinstance(model, OffPolicyAlgorithm) or model.replay_buffer is None:
            raise ConfigError(f"{config.algo} has no replay buffer. Use one such as sac or xqc.")
        buffer = model.replay_buffer
        if isinstance(buffer, HerReplayBuffer | FrameReplayBuffer) or buffer.optimize_memory_usage:
            raise ConfigError("they cannot be used with images, HER or optimize_memory_usage.")
        if not path.exists():
            raise ConfigError(f"there is no {path}. Write a dataset with `sb3-mujoco collect`.")
        dataset = read_minari(path) if path.is_dir() else read_npz(path)
        check_origin(dataset.about, path, learner.plan)
        arrays = _checked_arrays(dataset, path, model)
        count = len(arrays["rewards"])
        if -(-count // buffer.n_envs) >= buffer.buffer_size:
            raise ConfigError(f"{path} has {count:,} transitions. Raise buffer_size above that.")
    _store(arrays, model)
    logger.info("The replay buffer starts with the %s transitions of %s.", f"{count:,}", path)


def _checked_arrays(dataset: Dataset, path: Path, model: OffPolicyAlgorithm) -> _Arrays:
    space, actions = model.observation_space, model.action_space
    if dataset.spaces and dataset.spaces[1] != actions:
        raise ConfigError(f"{path} has actions in {dataset.spaces[1]}, and this run in {actions}.")
    seen = {"observations": space.shape}
    if isinstance(space, spaces.Dict):
        seen = {f"observations.{key}": part.shape for key, part in space.items()}
    shapes = {**seen, **{f"next_{name}": shape for name, shape in seen.items()}}
    shapes |= {"actions": actions.shape, "rewards": (), "terminated": (), "truncated": ()}
    arrays = dataset.arrays
    shapes |= {"episode_starts": ()} if "episode_starts" in arrays else {}
    if missing := [name for name in shapes if name not in arrays]:
        raise ConfigError(f"{path} has no `{missing[0]}`. It has: {', '.join(arrays)}.")
    if not (count := arrays["rewards"].size):
        raise ConfigError(f"{path} has no transitions.")
    for name, shape in shapes.items():
        if arrays[name].shape != (count, *(shape or ())):
            raise ConfigError(
                f"{path} has `{name}` of the shape {arrays[name].shape}, and this run needs "
                f"{(count, *(shape or ()))}. Use a dataset of this task, with no frame_stack or "
                "encoder and with privileged: false."
            )
        if arrays[name].dtype.kind not in "biuf" or not np.isfinite(arrays[name]).all():
            raise ConfigError(f"{path} has `{name}` that are not finite numbers.")
    if not _contains(actions, arrays["actions"]):
        raise ConfigError(f"{path} has actions outside of {actions}.")
    return {name: arrays[name] for name in shapes}


def _contains(space: spaces.Space, actions: np.ndarray) -> bool:
    if isinstance(space, spaces.Box):
        rounding = 1e-5 * (space.high - space.low)
        return bool(((space.low - rounding <= actions) & (actions <= space.high + rounding)).all())
    return all(map(space.contains, np.unique(actions, axis=0)))


def _store(arrays: _Arrays, model: OffPolicyAlgorithm) -> None:
    """Each env's column of the buffer gets one stretch of them, which ends as a time limit would.

    The last stretch is filled up with the first transitions.
    """
    buffer, count = model.replay_buffer, len(arrays["rewards"])
    assert buffer is not None
    terminated = arrays["terminated"].astype(bool)
    is_last = np.append(arrays.get("episode_starts", np.zeros(count))[1:], True).astype(bool)
    ends = terminated | arrays["truncated"].astype(bool) | is_last
    if isinstance(model.action_space, spaces.Box):
        arrays = {**arrays, "actions": model.policy.scale_action(arrays["actions"])}
    n_rows = -(-count // buffer.n_envs)
    order = np.arange(n_rows * buffer.n_envs).reshape(buffer.n_envs, n_rows).T % count
    dones = ends[order]
    dones[-1] = True
    cuts = dones & ~terminated[order]
    for places, done, cut in zip(order, dones, cuts, strict=True):
        row = {name: values[places] for name, values in arrays.items()}
        seen = nested(row, "observations"), nested(row, "next_observations")
        infos = [{"TimeLimit.truncated": bool(each)} for each in cut]
        buffer.add(*seen, row["actions"], row["rewards"], done, infos)
    rewards = arrays["rewards"][order]
    if normalizer := model.get_vec_normalize_env():
        _widen_statistics(normalizer, nested(arrays, "observations"))
        _count_returns(normalizer, rewards, dones)
        rewards = normalizer.normalize_reward(rewards)
    if isinstance(model, CategoricalSAC):  # so that their returns fit on the critic's atoms
        for reward, done, cut in zip(rewards, dones, cuts, strict=True):
            model._returns.observe(reward, done, cut.nonzero()[0].tolist(), model.gamma)
        model._returns.start_episodes(buffer.n_envs)


def _count_returns(normalizer: VecNormalize, rewards: np.ndarray, dones: np.ndarray) -> None:
    """As if its envs had earned them. Otherwise every demonstrated reward might be clipped."""
    own, normalizer.returns = normalizer.returns, np.zeros(rewards.shape[1])
    for reward, done in zip(rewards, dones, strict=True):
        normalizer._update_reward(reward)
        normalizer.returns[done] = 0
    normalizer.returns = own


def _widen_statistics(normalizer: VecNormalize, observations: Any) -> None:
    """Otherwise states that the agent has not reached itself would be clipped."""
    if not normalizer.norm_obs:
        return
    if not isinstance(normalizer.obs_rms, dict):
        normalizer.obs_rms.update(observations)
        return
    for key, statistics in normalizer.obs_rms.items():
        statistics.update(observations[key])
