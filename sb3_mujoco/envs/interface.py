"""What a program needs to know about an env, in order to run a policy in its place."""

import itertools
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from sb3_mujoco.envs.object_names import object_names
from sb3_mujoco.envs.physics import Wiring, find_physics, measure_wiring
from sb3_mujoco.envs.protocols import find_scene


def describe_task(env: gymnasium.Env, action_repeat: int = 1) -> dict[str, Any]:
    """A MuJoCo task's timing, observation and actuators. What is not known is left out."""
    physics, task = find_physics(env), env.unwrapped
    if (source := physics or find_scene(env)) is None:
        return {}
    if physics is None:  # Another simulator steps it, and its model does not tell how.
        wiring = Wiring(1 / env.metadata["render_fps"], None)
    elif (ranges := getattr(task, "control_ranges", None)) is not None:  # Our adapters have them.
        wiring = Wiring(1 / env.metadata["render_fps"], ranges)
    else:
        wiring = measure_wiring(env)
    timestep = source.model.opt.timestep
    content: dict[str, Any] = {"physics_timestep": timestep}
    if wiring.seconds:
        period = action_repeat * wiring.seconds
        content |= {"control_period": round(period, 12), "physics_steps": round(period / timestep)}
    if sizes := _observation_sizes(env):
        starts = itertools.accumulate(sizes.values(), initial=0)
        content["observations"] = [
            {"name": name, "start": start, "size": size}
            for (name, size), start in zip(sizes.items(), starts, strict=False)
            if size
        ]
    if isinstance(space := env.action_space, spaces.Box):
        names = np.repeat(object_names(source.model, "actuator"), source.model.actuator_ctrlnum)
        content["actuators"] = _actuators(space, names.tolist(), wiring.control_ranges)
    return content


def _observation_sizes(env: gymnasium.Env) -> dict[str, int]:
    """Our adapters have `observation_parts`, and Gymnasium's v5 tasks `observation_structure`."""
    task = env.unwrapped
    if parts := getattr(task, "observation_parts", None):
        return dict(parts)
    if not isinstance(env.observation_space, spaces.Box):  # Each entry is an input of its own.
        return {}
    structure = getattr(task, "observation_structure", {})
    sizes = {name: int(size) for name, size in structure.items() if not name.startswith("skipped")}
    total = spaces.flatdim(env.observation_space)
    return sizes if sum(sizes.values()) == total else {"observation": total}


def _actuators(
    space: spaces.Box, names: list[str], controls: np.ndarray | None
) -> list[dict[str, object]]:
    actions = np.column_stack((space.low.ravel(), space.high.ravel())).tolist()
    entries: list[dict[str, object]] = [{"action_range": each} for each in actions]
    if controls is None:
        return entries
    names = names if len(names) == len(actions) else [""] * len(actions)
    return [
        {"name": name, **entry, "control_range": control}
        for name, entry, control in zip(names, entries, controls.tolist(), strict=True)
    ]
