"""Resume points: what, beside the checkpoint of the same timestep, a run needs to go on."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from sb3_mujoco.errors import RunError
from sb3_mujoco.runs.checkpoints import (
    Checkpoint,
    best_timesteps,
    checkpoint_path,
    read_checkpoint,
    summaries,
)
from sb3_mujoco.runs.files import (
    DamagedError,
    numbered_folders,
    read_from_folder,
    remove,
    remove_drafts,
    write_folder,
    writing,
)
from sb3_mujoco.runs.folder import Run
from sb3_mujoco.runs.replay_segments import Segment, read_segment
from sb3_mujoco.runs.state_file import state_from_bytes, state_to_bytes

logger = logging.getLogger(__name__)

_STATE = "state.npz"
_SEGMENTS = "segments.txt"  # so that pruning need not read the state
_SPARE_CHECKPOINT = "checkpoint"
_POINTS_KEPT = 2
_AUTOMATIC_CHECKPOINTS_KEPT = 3


class ResumePoint(NamedTuple):
    checkpoint: Checkpoint
    state: dict[str, Any]


def replay_folder(run: Run) -> Path:
    return run.path / "resume" / "replay"


def save_resume_point(run: Run, timesteps: int, state: Mapping[str, object]) -> None:
    """Call this before saving the checkpoint: a point counts once its checkpoint is there."""
    names = "".join(segment["file"] + "\n" for segment in _segments(state))
    files = {_STATE: state_to_bytes(state), _SEGMENTS: names.encode()}
    write_folder(run.path / "resume" / str(timesteps), files)


def newest_resume_point(run: Run) -> ResumePoint | None:
    """The newest point that is whole, or None for a run that has saved nothing yet."""
    damage, saved = [], run.metadata.get("timesteps", 0)
    if saved and not run.checkpoints:
        raise RunError(
            f"{run.path} was saved at timestep {saved:,}, and has no checkpoint now. "
            f"Put {run.path / 'checkpoints'} back."
        )
    for timesteps, path in reversed(_points(run).items()):
        spare = path / _SPARE_CHECKPOINT
        folder = spare if spare.exists() else checkpoint_path(run, timesteps)
        if not folder.exists():
            if timesteps <= saved:  # Otherwise the process was killed between the two writes.
                damage.append(f"{folder} is missing.")
            continue
        try:
            state = state_from_bytes(read_from_folder(path, _STATE))
            for segment in _segments(state):
                read_segment(replay_folder(run), segment)
            point = ResumePoint(read_checkpoint(folder), state)
        except DamagedError as error:
            damage.append(str(error))
            continue
        for reason in damage:
            logger.warning("%s Falling back to timestep %d.", reason, timesteps)
        return point
    if damage or run.checkpoints:
        raise RunError(
            f"{run.path} has no whole resume point. {' '.join(dict.fromkeys(damage))} "
            "Start a new run from its weights with --trained-agent."
        )
    return None


def discard_after(run: Run, timesteps: int) -> None:
    """Delete what was saved after `timesteps`, which the resumed run is about to redo."""
    with writing(run.path):
        remove_drafts(run.path)
        spare = run.path / "resume" / str(timesteps) / _SPARE_CHECKPOINT
        if spare.exists():
            spare.rename(checkpoint_path(run, timesteps))
        for parent in ("checkpoints", "resume"):
            for later, path in numbered_folders(run.path / parent).items():
                if later > timesteps:
                    remove(path)


def prune(run: Run, keep_checkpoints: int | None) -> None:
    """Keep the two newest resume points, the best checkpoint and the `keep_checkpoints` newest.

    Without a number, all checkpoints of `save_freq` stay, and the newest few of the others.
    """
    with writing(run.path):
        for path in list(_points(run).values())[:-_POINTS_KEPT]:
            remove(path)
        points = _points(run)
        with suppress(DamagedError):  # While it is unknown what a point needs, all segments stay.
            lists = (read_from_folder(path, _SEGMENTS).decode() for path in points.values())
            needed = set("".join(lists).split())
            for file in replay_folder(run).glob("*.npz"):
                if file.name not in needed:
                    file.unlink()

        known = summaries(run)
        kept = {
            *best_timesteps(run, known),
            *list(known)[-(keep_checkpoints or _AUTOMATIC_CHECKPOINTS_KEPT) :],
        }
        for timesteps, summary in known.items():
            if timesteps in kept or (keep_checkpoints is None and summary["periodic"]):
                continue
            if timesteps in points:
                checkpoint_path(run, timesteps).rename(points[timesteps] / _SPARE_CHECKPOINT)
            else:
                remove(checkpoint_path(run, timesteps))


def _points(run: Run) -> dict[int, Path]:
    return numbered_folders(run.path / "resume")


def _segments(state: Mapping[str, Any]) -> list[Segment]:
    return state["replay"]["segments"] if state["replay"] else []
