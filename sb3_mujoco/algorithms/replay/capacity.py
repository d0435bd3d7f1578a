"""Whether a replay buffer fits, found out before training and not hours into it."""

import logging
import shutil
from pathlib import Path

import numpy as np
import torch
from stable_baselines3.common.buffers import ReplayBuffer

from sb3_mujoco.algorithms.replay.frame_buffer import FrameReplayBuffer
from sb3_mujoco.errors import ConfigError
from sb3_mujoco.machine import available_bytes

logger = logging.getLogger(__name__)

_SHARE_OF_MEMORY = 0.8  # The networks, the envs and the saving need the rest.


def replay_bytes(buffer: ReplayBuffer, timesteps: int) -> int:
    """The size of `buffer` after so many timesteps, without the first frames of episodes."""
    fields = [vars(buffer).get(name, {}) for name in ("observations", "next_observations")]
    arrays = [buffer.actions, buffer.rewards, buffer.dones, buffer.timeouts]
    for field in fields:
        arrays += [field] if isinstance(field, np.ndarray) else field.values()
    per_row = sum(array[0].nbytes for array in arrays)
    if isinstance(buffer, FrameReplayBuffer):
        per_row += buffer.frame_bytes_per_row
    return per_row * _rows(buffer, timesteps)


def reserve_capacity(
    buffer: ReplayBuffer, timesteps: int, spare_folder: Path | None = None
) -> None:
    """Make sure that `buffer` can take `timesteps` in all, or refuse.

    Images that do not fit in memory go to a scratch file in `spare_folder`, if there is one.
    """
    size = replay_bytes(buffer, timesteps)
    missing = size - replay_bytes(buffer, buffer.size() * buffer.n_envs)
    memory = _SHARE_OF_MEMORY * available_bytes()
    if not isinstance(buffer, FrameReplayBuffer):
        if missing > memory:
            raise too_large(buffer, size, f"{gigabytes(memory)} of memory are free for it")
        return
    if buffer.scratch_folder is None and missing > memory:
        if spare_folder is None:
            raise too_large(
                buffer,
                size,
                f"{gigabytes(memory)} of memory are free for it",
                " or keep it on a disk with replay_buffer_kwargs={'scratch_folder': ...}",
            )
        buffer.use_scratch_file(spare_folder)
        logger.warning(
            "The replay buffer's %s do not fit in memory, and go to a scratch file in %s. That is "
            "slower; a lower buffer_size avoids it.",
            gigabytes(size),
            spare_folder,
        )
    if buffer.scratch_folder is not None:
        _reserve(buffer, buffer.scratch_folder, timesteps)


def check_device_memory(buffer: ReplayBuffer) -> None:
    """Our algorithms keep a whole copy of a buffer of states on their GPU."""
    if buffer.device.type == "cuda" and not isinstance(buffer, FrameReplayBuffer):
        size = replay_bytes(buffer, buffer.buffer_size * buffer.n_envs)
        free = _SHARE_OF_MEMORY * torch.cuda.mem_get_info(buffer.device)[0]
        if size > free:
            problem = f"{gigabytes(free)} are free for it on the GPU"
            raise too_large(buffer, size, problem, " or use --device cpu")


def _reserve(buffer: FrameReplayBuffer, folder: Path, timesteps: int) -> None:
    size, free = replay_bytes(buffer, timesteps), shutil.disk_usage(folder).free
    problem = f"{gigabytes(free)} are free on the disk of {folder}"
    if size <= free + sum(store.reserved_bytes for store in buffer.stores.values()):
        try:
            for store in buffer.stores.values():
                store.reserve(_rows(buffer, timesteps))
        except OSError as error:
            problem = f"{folder} cannot hold it ({error.strerror})"
        else:
            return
    raise too_large(buffer, size, problem, " or name another folder with --scratch-folder")


def too_large(buffer: ReplayBuffer, size: float, problem: str, other_fix: str = "") -> ConfigError:
    return ConfigError(
        f"The replay buffer needs {gigabytes(size)}, and {problem}. Lower buffer_size, which is "
        f"{buffer.buffer_size * buffer.n_envs:,},{other_fix or ' or the size of the observations'}."
    )


def _rows(buffer: ReplayBuffer, timesteps: int) -> int:
    return min(buffer.buffer_size, -(-timesteps // buffer.n_envs))


def gigabytes(size: float) -> str:
    return f"{size / 1e9:,.1f} GB"
