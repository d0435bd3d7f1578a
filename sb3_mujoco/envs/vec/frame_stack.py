"""Stacks of the latest observations, oldest first."""

import copy
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper, VecFrameStack
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn
from stable_baselines3.common.vec_env.stacked_observations import StackedObservations

from sb3_mujoco.errors import ConfigError


class Stacker:
    """How the frames of one space are stacked. It keeps no state and changes no argument.

    Frames and stacks are arrays or dicts of arrays, with or without a leading batch axis.
    """

    def __init__(self, space: spaces.Space, n: int, padding: str) -> None:
        self.n, self._padding = n, padding
        self._parts: dict[str, Stacker] = {}
        self.frame_space = space
        self.space: spaces.Space
        if isinstance(space, spaces.Dict):
            self._parts = {key: Stacker(part, n, padding) for key, part in space.items()}
            self.space = spaces.Dict([(key, part.space) for key, part in self._parts.items()])
        elif isinstance(space, spaces.Box) and space.shape:
            channels_first = StackedObservations.compute_stacking(n, space)[0]
            self._axis = -len(space.shape) if channels_first else -1
            low, high = (np.concatenate([end] * n, self._axis) for end in (space.low, space.high))
            self.space = spaces.Box(low, high, dtype=space.dtype)
        else:
            raise ConfigError(f"frame_stack needs Box observations, and this env has {space}.")

    def start(self, frame: Any) -> Any:
        """The stack at the start of an episode."""
        if self._parts:
            return {key: part.start(frame[key]) for key, part in self._parts.items()}
        filler = frame if self._padding == "first" else np.zeros_like(frame)
        return np.concatenate([filler] * (self.n - 1) + [frame], self._axis)

    def push(self, stack: Any, frame: Any) -> Any:
        """`stack` without its oldest frame, and with `frame`."""
        if self._parts:
            return {key: part.push(stack[key], frame[key]) for key, part in self._parts.items()}
        later_axes = [slice(None)] * (-self._axis - 1)
        newer = (..., slice(frame.shape[self._axis], None), *later_axes)
        return np.concatenate((stack[newer], frame), self._axis)

    def advance(self, stack: Any, frame: Any, starts: np.ndarray | None) -> Any:
        """`push`, but `start` where there is no `stack` or `starts` marks a new episode."""
        if stack is None:
            return self.start(frame)
        if self._parts:
            return {
                key: part.advance(stack[key], frame[key], starts)
                for key, part in self._parts.items()
            }
        pushed = self.push(stack, frame)
        if starts is None or not np.any(starts):
            return pushed
        marks = np.reshape(starts, (-1, *[1] * (pushed.ndim - 1)))
        return np.where(marks, self.start(frame), pushed)


class FrameStack(VecFrameStack):
    """SB3's VecFrameStack, but an episode's first stack is filled with its first frame.

    `padding="zeros"` fills it as SB3 does.
    """

    snapshot_name = "vec_frame_stack"

    def __init__(self, venv: VecEnv, n_stack: int, padding: str = "first") -> None:
        self.stacker = Stacker(venv.observation_space, n_stack, padding)
        self._stacks: Any = None
        VecEnvWrapper.__init__(self, venv, observation_space=self.stacker.space)

    @property
    def stack_size(self) -> int:
        return self.stacker.n

    def reset(self) -> Any:
        self._stacks = self.stacker.start(self.venv.reset())
        return self._stacks

    def step_wait(self) -> VecEnvStepReturn:  # type: ignore[override]
        frames, rewards, dones, infos = self.venv.step_wait()
        previous, self._stacks = self._stacks, self.stacker.advance(self._stacks, frames, dones)
        for index in np.flatnonzero(dones).tolist():
            info = infos[index]
            if (last := info.get("terminal_observation")) is not None:
                info["terminal_observation"] = self.stacker.push(rows_of(previous, index), last)
        return self._stacks, rewards, dones, infos

    def get_snapshot(self) -> object:
        return copy.deepcopy(self._stacks)

    def set_snapshot(self, snapshot: object) -> None:
        self._stacks = copy.deepcopy(snapshot)


def rows_of(batch: Any, index: int | slice) -> Any:
    """Of an array of observations, or of each array in a dict."""
    if isinstance(batch, dict):
        return {key: rows[index] for key, rows in batch.items()}
    return batch[index]
