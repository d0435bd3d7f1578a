"""A stack of envs: the back end and its wrappers, inside out."""

from functools import partial
from typing import Any

from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from stable_baselines3.common.preprocessing import is_image_space, is_image_space_channels_first
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    VecEnv,
    VecEnvWrapper,
    VecNormalize,
    VecTransposeImage,
)

from sb3_mujoco.config.arguments import blame
from sb3_mujoco.config.imports import Importer
from sb3_mujoco.config.schema import Normalize, RunOptions, VecEnvOptions
from sb3_mujoco.envs.single import build_env, find_spec
from sb3_mujoco.envs.vec.frame_stack import FrameStack
from sb3_mujoco.envs.vec.subproc import SubprocVecEnv
from sb3_mujoco.errors import ConfigError


def make_vec_env(
    env: str,
    n_envs: int = 1,
    *,
    seed: int | None = None,
    vec_env: str = "auto",
    gamma: float = 0.99,
    render_mode: str | None = None,
    **options: Any,
) -> VecEnv:
    """An SB3 VecEnv for any env id.

    :param seed: env `i` starts its first episode from `seed + i`.
    :param vec_env: the back end: `auto`, `dummy` (in this process) or `subproc`.
    :param gamma: the agent's discount, which reward normalization needs.
    :param options: the env keys of a hyperparameter file, such as `normalize` and `frame_stack`.
    """
    run = RunOptions.parse({"seed": seed, "vec_env": vec_env})
    parsed = VecEnvOptions.parse({"n_envs": n_envs, **options})
    importer = Importer()
    spec = find_spec(env, importer)
    venv = build_stack(spec, parsed, importer, run.vec_env, gamma=gamma, render_mode=render_mode)
    if run.seed is not None:
        venv.seed(run.seed)
        venv.action_space.seed(run.seed)
    return venv


def choose_back_end(vec_env: str) -> str:
    """One process per env costs more in messages than MuJoCo's steps take, so `auto` avoids it."""
    return "dummy" if vec_env == "auto" else vec_env


def build_stack(
    spec: EnvSpec,
    options: VecEnvOptions,
    importer: Importer,
    vec_env: str,
    *,
    gamma: float,
    render_mode: str | None = None,
) -> VecEnv:
    factory = partial(build_env, spec, options, importer, render_mode)
    back_end = {"dummy": DummyVecEnv, "subproc": SubprocVecEnv}[choose_back_end(vec_env)]
    venv: VecEnv = back_end([factory] * options.n_envs)
    try:
        with blame("vec_env_wrapper"):
            for wrapper in options.vec_env_wrapper:
                venv = wrapper.build(VecEnvWrapper, importer, venv)
        # Stacking comes before normalizing, as replay buffers store what is under VecNormalize.
        if options.frame_stack and options.frame_stack.n > 1:
            venv = FrameStack(venv, options.frame_stack.n, options.frame_stack.padding)
        if any(map(_is_channels_last_image, _entries(venv.observation_space).values())):
            venv = VecTransposeImage(venv)
        if options.normalize:
            with blame("normalize"):
                venv = _normalize(venv, options.normalize, gamma)
    except BaseException:
        venv.close()
        raise
    return venv


def _normalize(venv: VecEnv, options: Normalize, gamma: float) -> VecNormalize:
    """VecNormalize over the real-valued observations. Images are left as they are."""
    entries = _entries(venv.observation_space)
    keys = [
        key
        for key, space in entries.items()
        if isinstance(space, spaces.Box) and not is_image_space(space)
    ]
    if options.norm_obs_keys is not None:
        if unknown := [key for key in options.norm_obs_keys if key not in keys]:
            raise ConfigError(f"norm_obs_keys: {unknown} are not among {list(filter(None, keys))}.")
        keys = list(options.norm_obs_keys)
    is_dict = isinstance(venv.observation_space, spaces.Dict)
    return VecNormalize(
        venv,
        norm_obs=options.norm_obs and bool(keys),
        norm_reward=options.norm_reward,
        clip_obs=options.clip_obs,
        clip_reward=options.clip_reward,
        gamma=gamma if options.gamma is None else options.gamma,
        epsilon=options.epsilon,
        norm_obs_keys=keys if is_dict else None,
    )


def _entries(space: spaces.Space) -> dict[str, spaces.Space]:
    return dict(space.spaces) if isinstance(space, spaces.Dict) else {"": space}


def _is_channels_last_image(space: spaces.Space) -> bool:
    return (
        isinstance(space, spaces.Box)
        and is_image_space(space)
        and not is_image_space_channels_first(space)
    )
