"""Making sure, before a run trains, that its replay buffer fits in memory and on the disk."""

import logging
import shutil
from pathlib import Path

from sb3_mujoco.algorithms.base.compiled import SB3
from sb3_mujoco.algorithms.replay.capacity import (
    check_device_memory,
    gigabytes,
    replay_bytes,
    reserve_capacity,
    too_large,
)
from sb3_mujoco.algorithms.replay.frame_buffer import FrameReplayBuffer
from sb3_mujoco.build.learner import Learner

logger = logging.getLogger(__name__)


def reserve_replay_capacity(learner: Learner, folder: Path) -> None:
    """`folder` is where the buffer is saved. It need not exist, and nothing is written to it."""
    buffer, config = getattr(learner.model, "replay_buffer", None), learner.config
    if config.scratch_folder is not None:
        if isinstance(buffer, FrameReplayBuffer):
            buffer.use_scratch_file(config.scratch_folder)
        else:
            logger.warning("--scratch-folder is not used: it is for replay buffers of images.")
    if buffer is None:
        return
    if getattr(learner.model, "active_update", SB3) != SB3:
        check_device_memory(buffer)
    disk = next(path for path in (folder, *folder.absolute().parents) if path.is_dir())
    reserve_capacity(buffer, config.n_timesteps, disk)
    size, free = replay_bytes(buffer, config.n_timesteps), shutil.disk_usage(disk).free
    if size > free + sum(file.stat().st_size for file in folder.glob("*.npz")):
        problem = f"{gigabytes(free)} are free to save it on the disk of {disk}"
        raise too_large(buffer, size, problem, " or name another log folder with -f")
