"""One env: a batch of one, and the wrappers around it."""

import logging
from collections.abc import Iterable
from typing import TypeVar

import gymnasium
from gymnasium.wrappers import RecordEpisodeStatistics, TransformObservation, TransformReward
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv, VecMonitor

from sb3_mujoco.config.arguments import error_prefix
from sb3_mujoco.config.components import Component
from sb3_mujoco.config.env_options import EnvOptions
from sb3_mujoco.config.imports import Importer
from sb3_mujoco.envs.batch.curriculum import Curriculum
from sb3_mujoco.envs.batch.single_env import SingleEnv
from sb3_mujoco.envs.lookup import EnvName, Source, find_source, with_outer_conventions
from sb3_mujoco.envs.protocols import find_scene
from sb3_mujoco.envs.vec.encode import FrameEncoder, build_encoder
from sb3_mujoco.envs.wrappers import ReportEarlyEnds, StackFrames

logger = logging.getLogger(__name__)

_Wrapped = TypeVar("_Wrapped", gymnasium.Env, VecEnv)


def make_env(
    env: EnvName, *, seed: int | None = None, render_mode: str | None = None, **options: object
) -> gymnasium.Env:
    """A Gymnasium env for any env id, env class or function that makes an env.

    :param seed: seeds the action space and the episodes to come.
    :param render_mode: `human` opens a window. For MuJoCo tasks the default is `rgb_array`.
    :param options: the env keys of a hyperparameter file, such as `action_repeat` and `pixels`.
    """
    parsed = EnvOptions.parse(with_outer_conventions(options))
    source = find_source(env, Importer())
    made = build_env(source, parsed, render_mode)
    # A VecEnv does these four for all its envs at once.
    if source.top_level(parsed) is not None:
        made = Curriculum(made)
    if parsed.encoder is not None:
        with error_prefix("encoder"):
            encoder = build_encoder(parsed.encoder, source.importer)
            encode = FrameEncoder(made.observation_space, encoder)
        made = TransformObservation(made, encode.__call__, encode.space)
    if parsed.frame_stack and parsed.frame_stack.n > 1:
        made = StackFrames(made, parsed.frame_stack.n, parsed.frame_stack.padding)
    if (scale := parsed.reward_scale) is not None:
        made = TransformReward(made, lambda reward: scale * float(reward))
    if seed is not None:
        made.reset(seed=seed)
        made.action_space.seed(seed)
    return made


def build_env(
    source: Source, options: EnvOptions, render_mode: str | None = None, index: int = 0
) -> gymnasium.Env:
    """Env number `index` of a VecEnv."""
    inside = SingleEnv(source.episodes(options, render_mode, range(index, index + 1), apart=True))
    env: gymnasium.Env = inside
    is_live = (render_mode or options.env_kwargs.get("render_mode")) == "human"
    if is_live and find_scene(env) is not None:
        from sb3_mujoco.envs.rendering.window import LiveWindow

        env = LiveWindow(env, title=source.spec.id)
    with error_prefix("env_wrapper"):
        env = wrap(env, options.env_wrapper, gymnasium.Wrapper, source.importer)
    return ReportEarlyEnds(env, inside) if options.env_wrapper else env


def wrap(env: _Wrapped, wrappers: Iterable[Component], base: type, importer: Importer) -> _Wrapped:
    """`env` in the user's wrappers, except those that would replace the raw returns."""
    for wrapper in wrappers:
        cls, kwargs = wrapper.resolve(base, importer)
        if cls in (Monitor, VecMonitor, RecordEpisodeStatistics) and "stats_key" not in kwargs:
            logger.warning("%s is left out: raw returns are recorded without it.", cls.__name__)
        else:
            env = wrapper.build(base, importer, env)
    return env
