"""The numbers that must change along with a drawn one, or MuJoCo would use them in its place."""

from collections.abc import Iterator
from typing import NamedTuple

import mujoco
import numpy as np

from sb3_mujoco.config.randomize import FieldChange
from sb3_mujoco.envs.randomization.contacts import can_move, contact_partners

#: For each column of a pair's friction, that of a geom's.
_GEOM_COLUMNS = np.array([0, 0, 1, 2, 2])
#: Where a free joint's position and orientation begin, and a keyframe's field for a mocap body.
_POSES = {"body_pos": (0, 3, "key_mpos"), "body_quat": (3, 4, "key_mquat")}


class Follower(NamedTuple):
    """`array[row, columns]` gets the draws of the field's `[sources, source_columns]`."""

    array: np.ndarray
    row: int
    columns: np.ndarray
    #: Places among the drawn rows and columns. Of several rows, the largest draw counts.
    sources: np.ndarray
    source_columns: np.ndarray
    #: Instead the smallest counts, and the follower is never raised.
    only_gives_way: bool = False


def followers_of(
    model: mujoco.MjModel,
    field: str,
    rows: np.ndarray,
    columns: np.ndarray,
    change: FieldChange,
    start: np.ndarray | None,
) -> Iterator[Follower]:
    """`start` is the task's own copy of `qpos0`, if it has one."""
    if field.startswith("geom_") and hasattr(model, paired := field.replace("geom_", "pair_")):
        yield from _pairs(model, getattr(model, paired), rows, columns)
    if field == "geom_friction":
        yield from _other_sides(model, rows, columns, change)
    if field in _POSES:
        yield from _start_poses(model, field, rows, columns, start)


def _pairs(
    model: mujoco.MjModel, array: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> Iterator[Follower]:
    """An explicit pair has contact parameters of its own."""
    if not model.npair:
        return
    array = array.reshape(model.npair, -1)
    is_friction = np.shares_memory(array, model.pair_friction)
    of_geom = _GEOM_COLUMNS if is_friction else np.arange(array.shape[1])
    (own,) = np.nonzero(np.isin(of_geom, columns))
    for pair, geoms in enumerate(zip(model.pair_geom1, model.pair_geom2, strict=True)):
        if len(sources := np.flatnonzero(np.isin(rows, geoms))):
            priorities = model.geom_priority[rows[sources]]
            sources = sources[priorities == priorities.max()]
            yield Follower(array, pair, own, sources, columns.searchsorted(of_geom[own]))


def _other_sides(
    model: mujoco.MjModel, rows: np.ndarray, columns: np.ndarray, change: FieldChange
) -> Iterator[Follower]:
    """A contact takes the friction of the geom with the higher priority, or else the larger one.

    So the ground follows a drawn foot where it would hide the draw, and the feet a drawn ground.
    """
    moves, friction, priority = can_move(model), model.geom_friction, model.geom_priority
    touches = contact_partners(model)[rows] & (moves[rows, None] != moves)
    touches[:, rows] = False
    own = friction[rows, columns[0]]
    lowest = change.lowest(own)
    for geom in np.flatnonzero(touches.any(axis=0)).tolist():
        is_equal = touches[:, geom] & (priority[rows] == priority[geom])
        theirs = friction[geom, columns[0]]
        decides = touches[:, geom] & (priority[rows] < priority[geom])
        if not change.range:
            decides |= is_equal & (theirs > own)
        hides = decides if decides.any() else is_equal & (theirs > lowest)
        if hides.any():
            every = np.arange(len(columns))
            yield Follower(friction, geom, columns, np.flatnonzero(hides), every, not decides.any())


def _start_poses(
    model: mujoco.MjModel,
    field: str,
    rows: np.ndarray,
    columns: np.ndarray,
    start: np.ndarray | None,
) -> Iterator[Follower]:
    """The pose of a free body or a mocap body is state, which starts from other fields."""
    offset, width, of_mocap = _POSES[field]
    for source, body in enumerate(rows.tolist()):
        joint, mocap = model.body_jntadr[body], model.body_mocapid[body]
        if joint >= 0 and model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_FREE.value:
            first = model.jnt_qposadr[joint] + offset
            arrays = [model.qpos0[None], model.key_qpos, *([] if start is None else [start[None]])]
        elif mocap >= 0:
            first, arrays = width * mocap, [getattr(model, of_mocap)]
        else:
            continue
        for array in (each[:, first : first + width] for each in arrays):
            for row in range(len(array)):
                yield Follower(array, row, columns, np.array([source]), np.arange(len(columns)))
