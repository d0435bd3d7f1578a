"""The MuJoCo simulation behind any env, and what its actions and steps mean there."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces

from sb3_mujoco.envs.protocols import find_scene
from sb3_mujoco.errors import ConfigError

if TYPE_CHECKING:
    import mujoco

_N_PROBES = 5


class Physics(NamedTuple):
    """As they are now. Some tasks build new ones for each episode."""

    model: mujoco.MjModel
    data: mujoco.MjData

    def recompute(self) -> None:
        """Bring what follows from the state up to date, after a change to the model."""
        import mujoco

        mujoco.mj_forward(self.model, self.data)


def find_physics(env: gymnasium.Env) -> Physics | None:
    """None unless MuJoCo's own engine steps `env`. A goal env has it as `model` and `data`."""
    if scene := find_scene(env):
        return Physics(scene.model, scene.data) if scene.is_simulated else None
    mujoco, task = sys.modules.get("mujoco"), env.unwrapped
    model, data = getattr(task, "model", None), getattr(task, "data", None)
    if mujoco and isinstance(model, mujoco.MjModel) and isinstance(data, mujoco.MjData):
        return Physics(model, data)
    return None


def require_physics(env: gymnasium.Env) -> Physics:
    if (physics := find_physics(env)) is None:
        raise ConfigError(
            "model fields and pushes need a task that MuJoCo's own engine steps, and that has "
            "its MjModel and MjData as `model` and `data`. This env takes only action_delay "
            "and observation_noise."
        )
    return physics


def holding_action(env: gymnasium.Env) -> np.ndarray:
    """The action that keeps servos where they are. It is 0 where that is not known."""
    space, task = env.action_space, env.unwrapped
    zeros = np.zeros(space.shape or (), space.dtype)
    physics = find_physics(env)
    if physics is None or not isinstance(space, spaces.Box) or zeros.shape != (physics.model.nu,):
        return zeros
    from sb3_mujoco.envs.actuators import holding_controls  # It imports mujoco.

    bounds, controls = np.column_stack((space.low, space.high)), holding_controls(*physics)
    if not hasattr(task, "control_ranges"):
        takes_controls = np.allclose(bounds, physics.model.actuator_ctrlrange)
        return controls.clip(*bounds.T).astype(space.dtype) if takes_controls else zeros
    if not getattr(task, "control_ranges_are_of_actuators", True):
        return zeros
    low, high = task.control_ranges.T
    shares = np.divide(2 * controls - low - high, high - low, out=0 * low, where=low != high)
    return shares.clip(-1, 1).astype(space.dtype)


class Wiring(NamedTuple):
    """Each is None if it is not the same in every step."""

    #: The simulated time of one step.
    seconds: float | None
    #: [actions, 2]: the controls that the ends of each action's range give, with a line between.
    control_ranges: np.ndarray | None


def measure_wiring(env: gymnasium.Env) -> Wiring:
    """Only its steps tell what a user's env does with an action. This starts a new episode."""
    space = env.action_space
    if is_bounded := isinstance(space, spaces.Box) and space.is_bounded():
        low, high = space.low.ravel().astype(float), space.high.ravel().astype(float)
        shares = np.random.default_rng(0).random((_N_PROBES, len(low)))
        shares[:2] = [[0], [1]]
        actions = (low + (high - low) * shares).reshape(-1, *space.shape).astype(space.dtype)
    else:
        actions = np.array([space.sample() for _ in range(_N_PROBES)])
    seconds, controls, is_over = [], [], True
    for action in actions:
        if is_over:
            env.reset(seed=0)
        physics = find_physics(env)
        assert physics is not None
        before = physics.data.time
        is_over = any(env.step(action)[2:4])
        seconds.append(physics.data.time - before)
        controls.append(physics.data.ctrl.copy())
    is_steady = seconds[0] > 0 and np.allclose(seconds, seconds[0])
    ranges = None
    if is_bounded and len(controls[0]) == len(low):
        line = controls[0] + (controls[1] - controls[0]) * shares
        if (controls[0] != controls[1]).all() and np.allclose(controls, line, 1e-5, 1e-6):
            ranges = np.column_stack(controls[:2])
    return Wiring(round(seconds[0], 12) if is_steady else None, ranges)
