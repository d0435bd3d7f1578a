"""Stable-Baselines3 for MuJoCo. The names in `__all__` are the public API; all else is private.

Each is imported when it is first used, so that `import sb3_mujoco` loads neither torch nor MuJoCo.
"""

import importlib
from typing import TYPE_CHECKING, Any

from sb3_mujoco import errors
from sb3_mujoco.config.import_times import watch_imports
from sb3_mujoco.envs.registration import register_when_gymnasium_loads
from sb3_mujoco.runs.migrations import keep_moved_modules_importable

if TYPE_CHECKING:
    from sb3_mujoco import dmc2gym
    from sb3_mujoco.algorithms.base.autograd import AutogradAlgorithm
    from sb3_mujoco.algorithms.crossq import CrossQ
    from sb3_mujoco.algorithms.dqn import DQN
    from sb3_mujoco.algorithms.drqv2 import DrQv2
    from sb3_mujoco.algorithms.flashsac import FlashSAC
    from sb3_mujoco.algorithms.nn.autograd_policy import AutogradPolicy
    from sb3_mujoco.algorithms.nn.images import random_shift
    from sb3_mujoco.algorithms.nn.training import frozen_copy, minimize, polyak_update
    from sb3_mujoco.algorithms.ppo import PPO
    from sb3_mujoco.algorithms.replay.frame_buffer import FrameReplayBuffer
    from sb3_mujoco.algorithms.replay.transitions import Transitions
    from sb3_mujoco.algorithms.sac import SAC
    from sb3_mujoco.algorithms.sac_ae import SACAE
    from sb3_mujoco.algorithms.td3 import DDPG, TD3
    from sb3_mujoco.algorithms.tqc import TQC
    from sb3_mujoco.algorithms.xqc import XQC
    from sb3_mujoco.config.schema import Config
    from sb3_mujoco.envs.single import make_env
    from sb3_mujoco.envs.snapshots.state import freeze, get_state, set_state
    from sb3_mujoco.envs.tasks.simulations import Simulations
    from sb3_mujoco.envs.tasks.task import Task
    from sb3_mujoco.envs.vec.encode import VecEncode
    from sb3_mujoco.envs.vec.shmem import ShmemVecEnv
    from sb3_mujoco.envs.vec_env import make_vec_env
    from sb3_mujoco.evaluation.agent import Agent
    from sb3_mujoco.evaluation.episodes import Scores
    from sb3_mujoco.export.formats import export_agent
    from sb3_mujoco.loading.agents import load_agent, load_pretrained
    from sb3_mujoco.loading.configs import load_config
    from sb3_mujoco.runs.folder import Run
    from sb3_mujoco.runs.normalization import (
        load_normalization,
        save_normalization,
        share_normalization,
    )
    from sb3_mujoco.training.api import resume, train

__version__ = "0.4.0"

__all__ = [
    "DDPG",
    "DQN",
    "PPO",
    "SAC",
    "SACAE",
    "TD3",
    "TQC",
    "XQC",
    "Agent",
    "AutogradAlgorithm",
    "AutogradPolicy",
    "Config",
    "CrossQ",
    "DrQv2",
    "FlashSAC",
    "FrameReplayBuffer",
    "Run",
    "Scores",
    "ShmemVecEnv",
    "Simulations",
    "Task",
    "Transitions",
    "VecEncode",
    "dmc2gym",
    "errors",
    "export_agent",
    "freeze",
    "frozen_copy",
    "get_state",
    "load_agent",
    "load_config",
    "load_normalization",
    "load_pretrained",
    "make_env",
    "make_vec_env",
    "minimize",
    "polyak_update",
    "random_shift",
    "resume",
    "save_normalization",
    "set_state",
    "share_normalization",
    "train",
]

_NAMES_BY_MODULE = {
    "algorithms.base.autograd": ("AutogradAlgorithm",),
    "algorithms.crossq": ("CrossQ",),
    "algorithms.dqn": ("DQN",),
    "algorithms.drqv2": ("DrQv2",),
    "algorithms.nn.autograd_policy": ("AutogradPolicy",),
    "algorithms.nn.images": ("random_shift",),
    "algorithms.nn.training": ("frozen_copy", "minimize", "polyak_update"),
    "algorithms.replay.transitions": ("Transitions",),
    "algorithms.replay.frame_buffer": ("FrameReplayBuffer",),
    "algorithms.ppo": ("PPO",),
    "algorithms.flashsac": ("FlashSAC",),
    "algorithms.xqc": ("XQC",),
    "algorithms.sac": ("SAC",),
    "algorithms.sac_ae": ("SACAE",),
    "algorithms.td3": ("DDPG", "TD3"),
    "algorithms.tqc": ("TQC",),
    "loading.configs": ("load_config",),
    "config.schema": ("Config",),
    "envs.single": ("make_env",),
    "envs.snapshots.state": ("freeze", "get_state", "set_state"),
    "envs.tasks.simulations": ("Simulations",),
    "envs.tasks.task": ("Task",),
    "envs.vec_env": ("make_vec_env",),
    "envs.vec.encode": ("VecEncode",),
    "envs.vec.shmem": ("ShmemVecEnv",),
    "evaluation.agent": ("Agent",),
    "evaluation.episodes": ("Scores",),
    "export.formats": ("export_agent",),
    "loading.agents": ("load_agent", "load_pretrained"),
    "runs.folder": ("Run",),
    "runs.normalization": ("load_normalization", "save_normalization", "share_normalization"),
    "training.api": ("resume", "train"),
}


def __getattr__(name: str) -> Any:
    if name == "dmc2gym":
        return importlib.import_module(f"{__name__}.{name}")
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module '{__name__}' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__


register_when_gymnasium_loads()
keep_moved_modules_importable()
watch_imports()
