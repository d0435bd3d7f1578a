"""What a program needs to know about an env, in order to run a policy in its place."""

import itertools
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np

from sb3_mujoco.envs.object_names import object_names
from sb3_mujoco.envs.protocols import find_scene

if TYPE_CHECKING:
    import mujoco


def describe_task(env: gymnasium.Env) -> dict[str, Any]:
    """The parts of a MuJoCo task's observation and its actuators, in their order."""
    if (scene := find_scene(env)) is None:
        return {}
    task, model = env.unwrapped, scene.model
    sizes = _observation_sizes(task)
    starts = itertools.accumulate(sizes.values(), initial=0)
    return {
        "physics_timestep": model.opt.timestep,
        "observations": [
            {"name": name, "start": start, "size": size}
            for (name, size), start in zip(sizes.items(), starts, strict=False)
            if size
        ],
        "actuators": _actuators(task, model),
    }


def _observation_sizes(task: gymnasium.Env) -> dict[str, int]:
    """Our adapters have `observation_parts`, and Gymnasium's v5 tasks `observation_structure`."""
    if parts := getattr(task, "observation_parts", None):
        return dict(parts)
    structure = getattr(task, "observation_structure", {})
    sizes = {name: int(size) for name, size in structure.items() if not name.startswith("skipped")}
    total = gymnasium.spaces.flatdim(task.observation_space)
    return sizes if sum(sizes.values()) == total else {"observation": total}


def _actuators(task: gymnasium.Env, model: "mujoco.MjModel") -> list[dict[str, object]]:
    """A task without `control_ranges` takes its actions as they are."""
    if not isinstance(space := task.action_space, gymnasium.spaces.Box):
        return []
    actions = np.stack((space.low.ravel(), space.high.ravel()), axis=1)
    controls = getattr(task, "control_ranges", actions)
    names = object_names(model, "actuator") if len(actions) == model.nu else [""] * len(actions)
    return [
        {"name": name, "action_range": action.tolist(), "control_range": control.tolist()}
        for name, action, control in zip(names, actions, controls, strict=True)
    ]
