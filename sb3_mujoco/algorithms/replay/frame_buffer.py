"""SB3's replay buffer over `FrameStore`s. From one seed it gives the batches of SB3's own."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.buffers import BaseBuffer, ReplayBuffer
from stable_baselines3.common.preprocessing import get_obs_shape, is_image_space
from stable_baselines3.common.vec_env import VecNormalize

from sb3_mujoco.algorithms.replay.frame_store import NEXT, NOW, FrameStore
from sb3_mujoco.algorithms.replay.n_step import Rows, draw_envs, samples_at
from sb3_mujoco.errors import InputError


class FrameReplayBuffer(ReplayBuffer):
    """Stores each frame once, and builds stacks and n-step returns when it is sampled.

    It takes images with their channels first, or dicts that hold some.

    :param n_stack: the frames in one observation.
    :param scratch_folder: keep the images in a memory-mapped file there, and not in memory.
    """

    def __init__(
        self,
        buffer_size: int,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        device: torch.device | str = "auto",
        n_envs: int = 1,
        optimize_memory_usage: bool = False,
        handle_timeout_termination: bool = True,
        n_stack: int = 1,
        n_steps: int = 1,
        gamma: float = 0.99,
        scratch_folder: str | PathLike[str] | None = None,
    ) -> None:
        rows = max(buffer_size // n_envs, 1)
        # ReplayBuffer's own would make the arrays of observations that this class does without.
        BaseBuffer.__init__(self, rows, observation_space, action_space, device, n_envs)
        self.optimize_memory_usage = False  # SB3's way to halve the memory has nothing to add here.
        self.handle_timeout_termination = handle_timeout_termination
        self.n_steps, self.gamma = n_steps, gamma
        self.actions = np.zeros(
            (rows, n_envs, self.action_dim), self._maybe_cast_dtype(action_space.dtype)
        )
        self.rewards, self.dones, self.timeouts = np.zeros((3, rows, n_envs), np.float32)
        #: By the dict's key, with a dot before it; the key of plain observations is empty.
        self.stores = {
            key: _new_store(rows, n_envs, space, n_stack)
            for key, space in _by_key(observation_space).items()
        }
        self.scratch_folder: Path | None = None
        if scratch_folder is not None:
            self.use_scratch_file(Path(scratch_folder).expanduser())

    @property
    def frame_bytes_per_row(self) -> int:
        return sum(store.bytes_per_row for store in self.stores.values())

    def use_scratch_file(self, folder: Path) -> None:
        try:
            for store in self.stores.values():
                store.use_scratch_file(folder)
        except OSError as error:
            raise InputError(
                f"Cannot make a scratch file in {folder}: {error.strerror}. "
                "Name another folder with --scratch-folder."
            ) from None
        self.scratch_folder = folder

    def __getstate__(self) -> dict[str, object]:
        """A pickled buffer comes back in memory."""
        return {**vars(self), "scratch_folder": None}

    def __getattr__(self, name: str) -> Rows:
        """SB3's `observations` and `next_observations`, as copies that cannot be written to."""
        if name not in ("observations", "next_observations"):
            raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")
        which = NOW if name == "observations" else NEXT
        arrays = {key[1:]: store.unpacked(self.size(), which) for key, store in self.stores.items()}
        return arrays if isinstance(self.observation_space, spaces.Dict) else arrays[""]

    def add(
        self,
        obs: Rows,
        next_obs: Rows,
        action: np.ndarray,
        reward: np.ndarray,
        done: np.ndarray,
        infos: list[dict[str, object]],
    ) -> None:
        now, later = _by_key(obs), _by_key(next_obs)
        for key, store in self.stores.items():
            store.add(now[key], later[key])
        self.actions[self.pos] = action.reshape(self.n_envs, self.action_dim)
        self.rewards[self.pos], self.dones[self.pos] = reward, done
        if self.handle_timeout_termination:
            self.timeouts[self.pos] = [info.get("TimeLimit.truncated", False) for info in infos]
        self.pos = (self.pos + 1) % self.buffer_size
        self.full = self.full or self.pos == 0

    def reset(self) -> None:
        super().reset()
        for store in self.stores.values():
            store.restart()

    def _get_samples(self, batch_inds: np.ndarray, env: VecNormalize | None = None) -> Any:
        samples = samples_at(self, draw_envs(self, batch_inds), self.n_steps, self.gamma, env)
        return samples if self.n_steps > 1 else samples._replace(discounts=None)

    def take(self, name: str, places: np.ndarray) -> Rows:
        """The `observations` or `next_observations` at these places."""
        which = NOW if name == "observations" else NEXT
        taken = {key[1:]: store.take(places, which) for key, store in self.stores.items()}
        return taken if isinstance(self.observation_space, spaces.Dict) else taken[""]

    def pack_observations(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """The observations of consecutive `rows`, as arrays that need no other row."""
        arrays = {}
        for key, store in self.stores.items():
            arrays[f"frames{key}"], arrays[f"stacks{key}"] = store.pack(rows)
        return arrays

    def unpack_observations(self, arrays: Mapping[str, np.ndarray], row: int, skip: int) -> None:
        """Take what `pack_observations` gave, or a plain buffer's rows, without the first `skip`.

        `row` is the number of the first that is taken, counted from the first ever added.
        """
        for key, store in self.stores.items():
            store.continue_at(row)
            if f"frames{key}" in arrays:
                frames = arrays[f"frames{key}"]
                pairs: Iterable[Sequence[np.ndarray]] = (
                    frames[row].swapaxes(0, 1) for row in arrays[f"stacks{key}"][skip:]
                )
            else:
                whole = (arrays[f"{name}observations{key}"][skip:] for name in ("", "next_"))
                pairs = zip(*whole, strict=True)
            for now, later in pairs:
                store.add(now, later)


def _by_key(value: Any) -> dict[str, Any]:
    is_dict = isinstance(value, Mapping)  # as spaces.Dict is too
    return {f".{key}": part for key, part in value.items()} if is_dict else {"": value}


def _new_store(rows: int, n_envs: int, space: spaces.Space, n_stack: int) -> FrameStore:
    shape = get_obs_shape(space)
    assert isinstance(shape, tuple)
    is_stack = is_image_space(space) and shape[0] % n_stack == 0
    return FrameStore(rows, n_envs, shape, space.dtype, n_stack if is_stack else 1)
