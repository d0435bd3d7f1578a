"""Telling whether a value of any type has changed."""

import hashlib
from collections.abc import Iterable
from enum import Enum
from pathlib import PurePath
from types import FunctionType, ModuleType

import numpy as np
import torch
from gymnasium import Env, Space
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.buffers import BaseBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.distributions import Distribution
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor, nn

from sb3_mujoco.attributes.writing import Plain, Writer

# They are saved in another way, or nothing of them outlasts an iteration.
_ACCOUNTED_FOR = (
    *(BaseAlgorithm, BaseBuffer, BaseCallback, Distribution, Env, Logger, Space, VecEnv),
    *(ModuleType, type),
)
_SIMPLE = (bool, int, float, str, bytes, np.generic, Enum, PurePath)
_FOR_OUTPUT = ("logging", "rich.", "torch.utils.tensorboard", "tqdm.", "wandb.")
#: How far it looks into objects that cannot be saved.
_DEPTH = 8


class Digests(Writer):
    """What belongs to one of `saved` counts as unchanged, wherever else it is held."""

    def __init__(self, saved: Iterable[object] = ()) -> None:
        super().__init__(None)
        parts = [part for each in saved for part in _torch_parts(each)]
        self._ids = set(map(id, parts))
        self._memory = {part.data_ptr() for part in parts if isinstance(part, Tensor)}

    def of(self, value: object) -> bytes:
        self._paths.clear()
        return hashlib.sha256(repr(self.plain(value, "")).encode()).digest()

    def is_fixed(self, value: object) -> bool:
        if isinstance(value, Tensor) and value.data_ptr() in self._memory:
            return True
        is_output = type(value).__module__.startswith(_FOR_OUTPUT)
        return is_output or id(value) in self._ids or isinstance(value, _ACCOUNTED_FOR)

    def array(self, array: np.ndarray) -> Plain:
        return hashlib.sha256(array.tobytes()).hexdigest()

    def unknown(self, value: object, path: str) -> Plain:
        parts: list[object] = [getattr(value, "__dict__", None)]
        if isinstance(value, FunctionType):  # A schedule may be replaced by another.
            parts.append(repr((value.__code__, plain_constants(value))))
        elif isinstance(value, PurePath):
            parts = [str(value)]
        elif isinstance(value, Tensor):
            parts = [value.detach().double()]
        elif isinstance(value, list | set | np.ndarray):
            parts = list(value)
        return self.plain(parts, path) if path.count(".") < _DEPTH else None


def plain_constants(function: FunctionType) -> list[object] | None:
    """What it encloses, if those are all numbers, so that nothing can change what it returns."""
    values = [cell.cell_contents for cell in function.__closure__ or ()]
    values += function.__defaults__ or ()
    return values if all(isinstance(value, _SIMPLE) for value in values) else None


def _torch_parts(value: object) -> list[object]:
    if isinstance(value, nn.Module):
        return [*value.modules(), *value.state_dict(keep_vars=True).values()]
    return [value] if isinstance(value, Tensor | torch.optim.Optimizer) else []
