"""What a first task needs to know about a model, beside its bodies."""

import copy
import math
import os
from pathlib import Path

import mujoco
import numpy as np

from sb3_mujoco.envs.batch.poses import start_pose

_TRIALS, _CONTROLS_IN_A_TRIAL, _SECONDS_FOR_A_CONTROL = 4, 12, 0.1


def last_body(model: mujoco.MjModel, bodies: np.ndarray) -> int:
    """The one with the most joints between it and the world, and of several such the last."""
    depths = model.body_dofnum.copy()
    for body in bodies.tolist():
        depths[body] += depths[model.body_parentid[body]]
    return int(bodies[::-1][depths[bodies[::-1]].argmax()])


def steady_physics(model: mujoco.MjModel, ranges: np.ndarray) -> tuple[bool, float] | None:
    """Whether to integrate implicitly, and the timestep, so that random controls do no harm."""
    model, timestep = copy.copy(model), model.opt.timestep
    for attempt, divisor in enumerate((1, 1, 2, 4)):
        if attempt:
            model.opt.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        model.opt.timestep = timestep / divisor
        if not any(_diverges(model, ranges, seed) for seed in range(_TRIALS)):
            return attempt > 0, model.opt.timestep
    return None


def _diverges(model: mujoco.MjModel, ranges: np.ndarray, seed: int) -> bool:
    data, rng = start_pose(model), np.random.default_rng(seed)
    for _ in range(_CONTROLS_IN_A_TRIAL):
        data.ctrl = rng.uniform(*ranges.T)
        mujoco.mj_step(model, data, math.ceil(_SECONDS_FOR_A_CONTROL / model.opt.timestep))
    return bool(data.warning.number.any())


def seen_from(folder: Path, file: Path) -> str:
    """A relative path if the two lie close together, and so will be moved together."""
    folder, file = folder.resolve(), file.resolve()
    is_near = any(file.is_relative_to(each) for each in (folder, folder.parent))
    return Path(os.path.relpath(file, folder) if is_near else file).as_posix()
