"""What only a new run is refused for. A stored one has run, and so always opens."""

import itertools
from collections.abc import Mapping

import gymnasium
import numpy as np
import torch
from stable_baselines3 import HerReplayBuffer
from stable_baselines3.common.vec_env import VecFrameStack

from sb3_mujoco.algorithms.description import Kind
from sb3_mujoco.algorithms.replay.capacity import gigabytes
from sb3_mujoco.assembly.algorithm_keys import default_settings
from sb3_mujoco.assembly.algorithms import algorithm_of
from sb3_mujoco.assembly.learner import Learner
from sb3_mujoco.config.schema import Config
from sb3_mujoco.errors import ConfigError
from sb3_mujoco.machine import available_bytes

_USUAL_WIDTHS = (256, 256)
#: A float32 with its gradient and Adam's two moments, or with the results that lead to it.
_BYTES_PER_NUMBER = 16


def check_network_memory(config: Config) -> None:
    """A rough sum, before anything is allocated. A GPU's own allocator refuses by itself."""
    if config.device != "cpu" and torch.cuda.is_available():
        return
    kwargs = config.algo_kwargs
    settings = {**default_settings(config), **kwargs, **(kwargs.get("policy_kwargs") or {})}
    layers = settings.get("net_arch") or _USUAL_WIDTHS
    widths = max(layers.values(), key=sum) if isinstance(layers, Mapping) else layers
    batch, copies = settings.get("batch_size") or 1, settings.get("n_critics", 1)
    if not all(isinstance(each, int) for each in (batch, copies, *widths)):  # a user's own forms
        return
    if algorithm_of(config).row.kind is Kind.ON_POLICY:
        batch = min(batch, settings.get("n_steps", batch) * config.n_envs)
    weights = sum(a * b for a, b in itertools.pairwise(widths))
    pairs_of_quantiles = copies * settings.get("n_quantiles", 0) ** 2
    size = _BYTES_PER_NUMBER * copies * (weights + batch * (sum(widths) + pairs_of_quantiles))
    if size > (free := available_bytes()):
        keys = [k for k in ("batch_size", "net_arch", "n_critics", "n_quantiles") if k in settings]
        raise ConfigError(
            f"An update needs about {gigabytes(size)}, and {gigabytes(free)} of memory are free. "
            f"Lower {' or '.join(keys)}."
        )


def check_rollout_memory(learner: Learner) -> None:
    fields = getattr(getattr(learner.model, "rollout_buffer", None), "__dict__", {}).values()
    arrays = [a for x in fields for a in (x.values() if isinstance(x, dict) else [x])]
    size = 2 * sum(a.nbytes for a in arrays if isinstance(a, np.ndarray))  # SB3 copies it once.
    if size > (free := available_bytes()):
        raise ConfigError(
            f"A rollout needs {gigabytes(size)}, and {gigabytes(free)} of memory are free. "
            "Lower n_steps or n_envs."
        )


def check_hindsight(learner: Learner) -> None:
    """HER asks the task for the rewards of other goals, past all that changes the real ones."""
    config = learner.config
    if not isinstance(getattr(learner.model, "replay_buffer", None), HerReplayBuffer):
        return
    components = (*config.env_wrapper, *config.vec_env_wrapper)
    wrappers = [each.resolve(object, config.importer)[0] for each in components]
    if any(hasattr(wrapper, "compute_reward") for wrapper in wrappers):
        return
    factors = {
        "action_repeat": config.action_repeat,
        "delay_reward": config.delay_reward or 1,
        "frame_stack": config.frame_stack.n if config.frame_stack else 1,
    }
    obstacles = [key for key, factor in factors.items() if factor > 1] + [
        wrapper.__name__
        for wrapper in wrappers
        if isinstance(wrapper, type)
        and issubclass(wrapper, gymnasium.RewardWrapper | VecFrameStack)
    ]
    if obstacles:
        raise ConfigError(
            f"With {' and '.join(obstacles)}, HerReplayBuffer would relabel transitions with other "
            "rewards than the real ones. Leave that out, or add an env_wrapper with a "
            "compute_reward that allows for it."
        )
