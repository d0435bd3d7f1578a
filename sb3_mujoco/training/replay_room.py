"""Making sure, before a run trains, that its replay buffer fits in memory and on the disk."""

import shutil
from pathlib import Path

from sb3_mujoco.algorithms.frames.buffer import FrameReplayBuffer
from sb3_mujoco.algorithms.frames.room import gigabytes, make_room, replay_bytes, too_large
from sb3_mujoco.assembly.learner import Learner
from sb3_mujoco.errors import InputError


def make_room_for_replay(learner: Learner, folder: Path) -> None:
    """`folder` is where the buffer is saved. It need not exist, and nothing is written to it."""
    buffer, config = getattr(learner.model, "replay_buffer", None), learner.config
    if buffer is None:
        return
    disk = next(path for path in (folder, *folder.absolute().parents) if path.is_dir())
    try:
        if config.scratch_folder is not None:
            if not isinstance(buffer, FrameReplayBuffer):
                raise InputError("--scratch-folder is for replay buffers of images. Leave it out.")
            buffer.use_scratch_file(config.scratch_folder)
        make_room(buffer, config.n_timesteps, disk)
    except OSError as error:
        raise InputError(
            f"Cannot make a scratch file in {config.scratch_folder or disk}: {error.strerror}. "
            "Name another folder with --scratch-folder."
        ) from None
    size, free = replay_bytes(buffer, config.n_timesteps), shutil.disk_usage(disk).free
    if size > free + sum(file.stat().st_size for file in folder.glob("*.npz")):
        problem = f"{gigabytes(free)} are free to save it on the disk of {disk}"
        raise too_large(buffer, size, problem, " or name another log folder with -f")
