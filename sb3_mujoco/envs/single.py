"""One env: the task and its wrappers, inside out."""

import sys
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec
from stable_baselines3.common.monitor import Monitor

from sb3_mujoco.config.arguments import Converter, blame
from sb3_mujoco.config.dmc_tasks import DMC_TASKS
from sb3_mujoco.config.env_ids import resolve_env_id, without_module
from sb3_mujoco.config.imports import Importer
from sb3_mujoco.config.schema import EnvOptions
from sb3_mujoco.config.values import thaw
from sb3_mujoco.envs.rendering.backend import select_backend
from sb3_mujoco.envs.wrappers.actions import ActionRepeat, ClipAction
from sb3_mujoco.envs.wrappers.early_ends import ReportEarlyEnds
from sb3_mujoco.errors import ConfigError


def make_env(
    env: str, *, seed: int | None = None, render_mode: str | None = None, **options: Any
) -> gymnasium.Env:
    """A Gymnasium env for any env id.

    :param seed: seeds the action space and the episodes to come.
    :param render_mode: `human` opens a window. For MuJoCo tasks the default is `rgb_array`.
    :param options: the env keys of a hyperparameter file, such as `action_repeat`.
    """
    importer = Importer()
    made = build_env(find_spec(env, importer), EnvOptions.parse(options), importer, render_mode)
    if seed is not None:
        made.reset(seed=seed)
        made.action_space.seed(seed)
    return made


def find_spec(env: str, importer: Importer) -> EnvSpec:
    select_backend()  # A package that registers envs may import mujoco.
    return gymnasium.spec(without_module(resolve_env_id(env, importer)))


def build_env(
    spec: EnvSpec, options: EnvOptions, importer: Importer, render_mode: str | None = None
) -> gymnasium.Env:
    env = _build_task(spec, options, importer, render_mode)
    if options.action_repeat > 1:
        env = ActionRepeat(env, options.action_repeat)
    env = monitor = Monitor(env, **dict(options.monitor_kwargs or {}))
    with blame("env_wrapper"):
        for wrapper in options.env_wrapper:
            env = wrapper.build(gymnasium.Wrapper, importer, env)
    return ReportEarlyEnds(env, monitor) if options.env_wrapper else env


def _build_task(
    spec: EnvSpec, options: EnvOptions, importer: Importer, render_mode: str | None
) -> gymnasium.Env:
    select_backend()
    kwargs = thaw(options.env_kwargs)
    render_mode = render_mode or kwargs.get("render_mode")
    kwargs.pop("render_mode", None)
    if spec.id in DMC_TASKS:
        env = _build_dmc(spec, {"episode_length": options.episode_length, **kwargs}, importer)
    else:
        env = _build_gymnasium(spec, options.episode_length, kwargs, render_mode)
    if render_mode == "human" and env.has_wrapper_attr("scene"):
        from sb3_mujoco.envs.rendering.window import LiveWindow

        env = LiveWindow(env, title=spec.id)
    return env


def _build_dmc(spec: EnvSpec, kwargs: dict[str, Any], importer: Importer) -> gymnasium.Env:
    from sb3_mujoco.envs.adapters.dmc import DMCEnv

    with blame("env_kwargs"):
        kwargs = Converter(importer).arguments(DMCEnv, kwargs)
    return _make(spec, kwargs).unwrapped  # The adapter clips and keeps time by itself.


def _build_gymnasium(
    spec: EnvSpec, episode_length: int | None, kwargs: dict[str, Any], render_mode: str | None
) -> gymnasium.Env:
    kwargs = {"max_episode_steps": episode_length, **kwargs}
    env = _make(spec, kwargs)
    if _is_mujoco(env) and render_mode in (None, "human", "rgb_array"):
        render_mode = None  # The adapter draws these.
    if render_mode is not None:
        env.close()
        env = _make(spec, {**kwargs, "render_mode": render_mode})
    if _is_mujoco(env):
        from sb3_mujoco.envs.adapters.gym_mujoco import GymMujoco

        env = GymMujoco(env)
    return ClipAction(env) if isinstance(env.action_space, gymnasium.spaces.Box) else env


def _make(spec: EnvSpec, kwargs: dict[str, Any]) -> gymnasium.Env:
    try:
        return gymnasium.make(spec, **{"disable_env_checker": True, **kwargs})
    except (TypeError, ValueError, OSError, ImportError, gymnasium.error.Error) as error:
        reason = str(error).partition(" was raised from the environment creator")[0]
        hint = " Check env_kwargs." if isinstance(error, TypeError | ValueError) else ""
        raise ConfigError(f"Cannot create {spec.id}: {reason.rstrip('.')}.{hint}") from error


def _is_mujoco(env: gymnasium.Env) -> bool:
    module = sys.modules.get("gymnasium.envs.mujoco.mujoco_env")
    return module is not None and isinstance(env.unwrapped, module.MujocoEnv)
