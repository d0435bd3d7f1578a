"""Telling whether a value of any type has changed."""

import hashlib
import random
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping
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

from sb3_mujoco.envs.snapshots.attributes import HasStateDict

# They are saved in another way, or nothing of them outlasts an iteration.
_ACCOUNTED_FOR = (
    *(BaseAlgorithm, BaseBuffer, BaseCallback, Distribution, Env, Logger, Space, VecEnv),
    *(ModuleType, type),
)
_SIMPLE = (bool, int, float, str, bytes, np.generic, Enum, PurePath)
_FOR_OUTPUT = ("logging", "rich.", "torch.utils.tensorboard", "tqdm.", "wandb.")
_DEPTH = 6


class Digests:
    """What belongs to one of `saved` counts as unchanged, wherever else it is held."""

    def __init__(self, saved: Iterable[object]) -> None:
        parts = [part for each in saved for part in _torch_parts(each)]
        self._ids = set(map(id, parts))
        self._memory = {part.data_ptr() for part in parts if isinstance(part, Tensor)}

    def is_accounted_for(self, value: object) -> bool:
        if isinstance(value, Tensor) and value.data_ptr() in self._memory:
            return True
        is_output = type(value).__module__.startswith(_FOR_OUTPUT)
        return is_output or id(value) in self._ids or isinstance(value, _ACCOUNTED_FOR)

    def of(self, value: object) -> bytes:
        return hashlib.sha256(b"\0".join(self._contents(value, _DEPTH))).digest()

    def _contents(self, value: object, depth: int) -> Iterator[bytes]:
        if depth == 0 or self.is_accounted_for(value):
            return
        parts: Collection[object] = ()
        if isinstance(value, Tensor):
            yield value.detach().cpu().double().numpy().tobytes()
        elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
            yield value.tobytes()
        elif value is None or isinstance(value, _SIMPLE):
            yield repr(value).encode()
        elif isinstance(value, HasStateDict):
            parts, depth = [value.state_dict()], depth + 2
        elif isinstance(value, np.random.Generator):
            parts = [value.bit_generator.state]
        elif isinstance(value, np.random.RandomState | torch.Generator):
            parts = [value.get_state()]
        elif isinstance(value, random.Random):
            parts = [value.getstate()]
        elif isinstance(value, Mapping):
            parts = [*value, *value.values()]
        elif isinstance(value, list | tuple | set | deque | np.ndarray):
            parts = list(value)
        else:
            if isinstance(value, FunctionType):  # A schedule may be replaced by another.
                yield repr((value.__code__, plain_constants(value))).encode()
            parts = list(getattr(value, "__dict__", {}).values())
        for part in parts:
            yield from self._contents(part, depth - 1)


def plain_constants(function: FunctionType) -> list[object] | None:
    """What it encloses, if those are all numbers, so that nothing can change what it returns."""
    values = [cell.cell_contents for cell in function.__closure__ or ()]
    values += function.__defaults__ or ()
    return values if all(isinstance(value, _SIMPLE) for value in values) else None


def _torch_parts(value: object) -> list[object]:
    if isinstance(value, nn.Module):
        return [*value.modules(), *value.state_dict(keep_vars=True).values()]
    return [value] if isinstance(value, Tensor | torch.optim.Optimizer) else []
