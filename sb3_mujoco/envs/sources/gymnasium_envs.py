"""Every env that `gymnasium.make` can build: another package's, or a user's class or function."""

from __future__ import annotations

import inspect
import sys
import traceback
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sb3_mujoco.envs.sources.family import TaskFamily, TaskSettings
from sb3_mujoco.errors import ConfigError

if TYPE_CHECKING:
    from collections.abc import Mapping

    import gymnasium
    from gymnasium.envs.registration import EnvSpec


class GymnasiumEnvs(TaskFamily):
    """Their cost is unknown and they may not pickle, so `auto` keeps them in this process."""

    def ids(self) -> list[str]:
        return []

    def build(self, spec: EnvSpec, settings: TaskSettings) -> gymnasium.Env:
        from sb3_mujoco.envs.mujoco_warnings import log_mujoco_warnings
        from sb3_mujoco.envs.protocols import find_scene

        log_mujoco_warnings()
        kwargs = {"max_episode_steps": settings.episode_length, **settings.kwargs}
        env = make_from_spec(spec, kwargs)
        has_scene = find_scene(env) is not None  # A factory may return one of our own envs.
        render_mode = settings.render_mode
        if (has_scene or is_mujoco(env)) and render_mode in ("human", "rgb_array"):
            render_mode = None  # The adapter draws these.
        if render_mode is not None:
            env.close()
            env = make_from_spec(spec, {**kwargs, "render_mode": render_mode})
        if is_mujoco(env) and not has_scene:
            from sb3_mujoco.envs.sources.gymnasium_mujoco_env import GymMujoco

            env = GymMujoco(env)
        return env

    def own_code(self, spec: EnvSpec) -> object:
        from gymnasium.envs.registration import load_env_creator

        from sb3_mujoco.envs.rendering.opengl import select_opengl

        select_opengl()  # The env's module may import mujoco.
        creator = spec.entry_point
        return load_env_creator(creator) if isinstance(creator, str) else creator

    def source_files(self, spec: EnvSpec) -> list[Path]:
        module = inspect.getmodule(self.own_code(spec))
        file = getattr(module, "__file__", None)  # A notebook's code has none.
        return [Path(file)] if file else []


def make_from_spec(spec: EnvSpec, kwargs: Mapping[str, Any]) -> gymnasium.Env:
    """`gymnasium.make`, with a short error for what the user can mend."""
    import gymnasium

    try:
        return gymnasium.make(spec, **{"disable_env_checker": True, **kwargs})
    except (
        TypeError,
        ValueError,
        OSError,
        ImportError,
        AssertionError,
        gymnasium.error.Error,
    ) as error:
        reason, *_ = str(error).partition(" was raised from the environment creator")
        reason = reason or _where_it_failed(error)
        hint = " Check env_kwargs." if isinstance(error, TypeError | ValueError) else ""
        raise ConfigError(f"Cannot create {spec.id}: {reason.rstrip('.')}.{hint}") from error


def _where_it_failed(error: Exception) -> str:
    """For an error without a message, such as a bare `assert`."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = f"{type(error).__name__} in {frame.filename}, line {frame.lineno}: {frame.line}"
    if "gymnasium_robotics" in frame.filename and "mjtJoint" in str(frame.line):
        return (
            "this version of Gymnasium-Robotics cannot build its Fetch and Hand tasks on this "
            f"MuJoCo, whatever the settings. Try a newer one, or its mazes. ({place})"
        )
    return place


def is_mujoco(env: gymnasium.Env) -> bool:
    module = sys.modules.get("gymnasium.envs.mujoco.mujoco_env")
    return module is not None and isinstance(env.unwrapped, module.MujocoEnv)
