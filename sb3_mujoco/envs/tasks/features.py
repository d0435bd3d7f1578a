"""The pieces of observations. Arrays have one row for each simulation."""

from collections.abc import Iterable

import mujoco
import numpy as np

#: Places in a flat rotation matrix, such as `xmat`. `XZ` is the world's x of the body's z axis.
XX, XZ, ZX, ZZ = 0, 2, 6, 8
#: The x and z of a position, for models that move in that plane.
PLANE = slice(0, 3, 2)


def join(*columns: np.ndarray) -> np.ndarray:
    return np.concatenate(columns, axis=1)


def flat(array: np.ndarray) -> np.ndarray:
    return array.reshape(len(array), -1)


def length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.vecdot(vectors, vectors))


def in_frame(vectors: np.ndarray, xmat: np.ndarray) -> np.ndarray:
    """World vectors, one or several for each simulation, in the frame `xmat`. The rows are flat."""
    count = len(xmat)
    return flat(vectors.reshape(count, -1, 3) @ xmat.reshape(count, 3, 3))


def sensor_columns(model: mujoco.MjModel, sensors: Iterable[int | str]) -> np.ndarray:
    """Where these sensors lie in `sensordata`."""
    found = map(model.sensor, sensors)
    return np.concatenate([sensor.adr[0] + np.arange(sensor.dim[0]) for sensor in found])


def joint_columns(
    model: mujoco.MjModel, joints: Iterable[int | str]
) -> tuple[np.ndarray, np.ndarray]:
    """Where these hinges or sliders lie in `qpos`, and where in `qvel`."""
    ids = [model.joint(joint).id for joint in joints]
    return model.jnt_qposadr[ids], model.jnt_dofadr[ids]


def hinges(model: mujoco.MjModel) -> list[int]:
    return np.flatnonzero(model.jnt_type == int(mujoco.mjtJoint.mjJNT_HINGE)).tolist()
