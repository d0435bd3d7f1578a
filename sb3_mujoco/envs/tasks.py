"""From an env id to the bare task, whose step is one frame."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from sb3_mujoco.config.arguments import Converter, error_prefix
from sb3_mujoco.config.env_options import EnvOptions
from sb3_mujoco.config.extras import require_extra
from sb3_mujoco.config.imports import Importer
from sb3_mujoco.config.values import to_mutable
from sb3_mujoco.envs.env_ids import PLAYGROUND_PREFIX, resolve_env_id, without_module
from sb3_mujoco.envs.families.dm_control_suite import DMC_TASKS
from sb3_mujoco.envs.rendering.opengl import select_opengl
from sb3_mujoco.envs.wrappers.actions import ClipAction
from sb3_mujoco.errors import ConfigError, suggestion

if TYPE_CHECKING:
    from sb3_mujoco.envs.adapters.playground import PlaygroundBatch

#: An id, or an env's class, or a function that returns an env.
Task = str | Callable[..., gymnasium.Env]


def find_spec(env: Task, importer: Importer) -> EnvSpec:
    select_opengl()  # A package that registers envs may import mujoco.
    if callable(env):
        return _spec_of(env)
    if not isinstance(env, str):
        raise ConfigError(f"Expected an env's id, its class or a function that makes it: {env!r}.")
    env_id = resolve_env_id(env, importer)
    if env_id.startswith(PLAYGROUND_PREFIX):
        return EnvSpec(_playground_id(env_id))
    if without_module(env_id) in gymnasium.registry:
        return gymnasium.spec(without_module(env_id))
    return _spec_of(importer.import_function(env_id.replace(":", ".")))


def _playground_id(env_id: str) -> str:
    require_extra("playground")
    from sb3_mujoco.envs.adapters.playground import task_names

    known = {name.lower(): name for name in (PLAYGROUND_PREFIX + n for n in task_names())}
    if env_id.lower() not in known:
        raise ConfigError(f"Unknown env '{env_id}'.{suggestion(env_id, known.values())}")
    return known[env_id.lower()]


def playground_batch(spec: EnvSpec, n_envs: int, options: EnvOptions) -> "PlaygroundBatch":
    from sb3_mujoco.envs.adapters.playground import PlaygroundBatch

    return PlaygroundBatch(
        spec.id.removeprefix(PLAYGROUND_PREFIX), n_envs, to_mutable(options.env_kwargs)
    )


def _spec_of(factory: Callable[..., gymnasium.Env]) -> EnvSpec:
    name = getattr(factory, "__name__", "")
    return EnvSpec(f"custom/{name if name.isidentifier() else 'Env'}", factory)


def build_task(
    spec: EnvSpec, options: EnvOptions, importer: Importer, render_mode: str | None
) -> gymnasium.Env:
    select_opengl()
    kwargs = to_mutable(options.env_kwargs)
    render_mode = render_mode or kwargs.get("render_mode")
    kwargs.pop("render_mode", None)
    if spec.id in DMC_TASKS:
        env = _build_dmc(spec, {"episode_length": options.episode_length, **kwargs}, importer)
    elif spec.id.startswith(PLAYGROUND_PREFIX):
        from sb3_mujoco.envs.adapters.playground import PlaygroundEnv

        env = PlaygroundEnv(playground_batch(spec, 1, options), options.episode_length)
    else:
        env = _build_gymnasium(spec, options.episode_length, kwargs, render_mode)
    if render_mode == "human" and env.has_wrapper_attr("scene"):
        from sb3_mujoco.envs.rendering.window import LiveWindow

        env = LiveWindow(env, title=spec.id)
    return env


def _build_dmc(spec: EnvSpec, kwargs: dict[str, Any], importer: Importer) -> gymnasium.Env:
    from sb3_mujoco.envs.adapters.dmc import DMCEnv

    with error_prefix("env_kwargs"):
        kwargs = Converter(importer).arguments(DMCEnv, kwargs)
    return _make(spec, kwargs).unwrapped  # The adapter clips and keeps time by itself.


def _build_gymnasium(
    spec: EnvSpec, episode_length: int | None, kwargs: dict[str, Any], render_mode: str | None
) -> gymnasium.Env:
    if episode_length and "max_episode_steps" in kwargs:
        raise ConfigError("episode_length and env_kwargs.max_episode_steps say the same. Keep one.")
    kwargs = {"max_episode_steps": episode_length, **kwargs}
    env = _make(spec, kwargs)
    has_scene = env.has_wrapper_attr("scene")  # A factory may return one of our own envs.
    if (has_scene or _is_mujoco(env)) and render_mode in (None, "human", "rgb_array"):
        render_mode = None  # The adapter draws these.
    if render_mode is not None:
        env.close()
        env = _make(spec, {**kwargs, "render_mode": render_mode})
    if _is_mujoco(env) and not has_scene:
        from sb3_mujoco.envs.adapters.gym_mujoco import GymMujoco

        env = GymMujoco(env)
    return ClipAction(env) if isinstance(env.action_space, gymnasium.spaces.Box) else env


def _make(spec: EnvSpec, kwargs: dict[str, Any]) -> gymnasium.Env:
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
        reason = (str(error) or repr(error)).partition(" was raised from the environment creator")[
            0
        ]
        hint = " Check env_kwargs." if isinstance(error, TypeError | ValueError) else ""
        raise ConfigError(f"Cannot create {spec.id}: {reason.rstrip('.')}.{hint}") from error


def _is_mujoco(env: gymnasium.Env) -> bool:
    module = sys.modules.get("gymnasium.envs.mujoco.mujoco_env")
    return module is not None and isinstance(env.unwrapped, module.MujocoEnv)
