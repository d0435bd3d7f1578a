"""One env: the task and its wrappers, inside out."""

import logging
from collections.abc import Iterable
from typing import TypeVar

import gymnasium
from gymnasium.envs.registration import EnvSpec
from gymnasium.wrappers import RecordEpisodeStatistics, TransformObservation, TransformReward
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv, VecMonitor

from sb3_mujoco.config.arguments import error_prefix
from sb3_mujoco.config.components import Component
from sb3_mujoco.config.env_options import Distractors, EnvOptions
from sb3_mujoco.config.imports import Importer
from sb3_mujoco.envs.distractors.noise import NoiseDimensions
from sb3_mujoco.envs.lookup import EnvSource, build_task, find_spec, with_outer_conventions
from sb3_mujoco.envs.protocols import require_scene
from sb3_mujoco.envs.randomization.wrapper import Randomize
from sb3_mujoco.envs.vec.encode import FrameEncoder, build_encoder
from sb3_mujoco.envs.wrappers.actions import ActionRepeat
from sb3_mujoco.envs.wrappers.discretize import DiscretizeAction
from sb3_mujoco.envs.wrappers.early_ends import ReportEarlyEnds
from sb3_mujoco.envs.wrappers.frame_stack import StackFrames
from sb3_mujoco.envs.wrappers.infos import RequireInfo
from sb3_mujoco.envs.wrappers.rewards import DelayReward

logger = logging.getLogger(__name__)

_Wrapped = TypeVar("_Wrapped", gymnasium.Env, VecEnv)


def make_env(
    env: EnvSource, *, seed: int | None = None, render_mode: str | None = None, **options: object
) -> gymnasium.Env:
    """A Gymnasium env for any env id, env class or function that makes an env.

    :param seed: seeds the action space and the episodes to come.
    :param render_mode: `human` opens a window. For MuJoCo tasks the default is `rgb_array`.
    :param options: the env keys of a hyperparameter file, such as `action_repeat` and `pixels`.
    """
    importer, parsed = Importer(), EnvOptions.parse(with_outer_conventions(options))
    made = build_env(find_spec(env, importer), parsed, importer, render_mode)
    # A VecEnv does these three for all its envs at once.
    if parsed.encoder is not None:
        with error_prefix("encoder"):
            encode = FrameEncoder(made.observation_space, build_encoder(parsed.encoder, importer))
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
    spec: EnvSpec,
    options: EnvOptions,
    importer: Importer,
    render_mode: str | None = None,
    index: int = 0,
) -> gymnasium.Env:
    """Env number `index` of a VecEnv."""
    env = build_task(spec, options, importer, render_mode)
    if options.action_repeat > 1:
        env = ActionRepeat(env, options.action_repeat)
    if options.randomize:
        with error_prefix("randomize"):
            env = Randomize(env, options.randomize, options.conventions)
    env = _with_observations(env, options, index)
    keywords = options.monitor_kwargs.info_keywords if options.monitor_kwargs else ()
    env = monitor = Monitor(RequireInfo(env, keywords) if keywords else env, info_keywords=keywords)
    if options.discretize:
        with error_prefix("discretize"):
            env = DiscretizeAction(env, options.discretize)
    delay = None
    if options.delay_reward:
        env = delay = DelayReward(env, options.delay_reward)
    with error_prefix("env_wrapper"):
        env = wrap(env, options.env_wrapper, gymnasium.Wrapper, importer)
    return ReportEarlyEnds(env, monitor, delay) if options.env_wrapper else env


def wrap(env: _Wrapped, wrappers: Iterable[Component], base: type, importer: Importer) -> _Wrapped:
    """`env` in the user's wrappers, except those that would replace the raw returns."""
    for wrapper in wrappers:
        cls, kwargs = wrapper.resolve(base, importer)
        if cls in (Monitor, VecMonitor, RecordEpisodeStatistics) and "stats_key" not in kwargs:
            logger.warning("%s is left out: raw returns are recorded without it.", cls.__name__)
        else:
            env = wrapper.build(base, importer, env)
    return env


def _with_observations(env: gymnasium.Env, options: EnvOptions, index: int) -> gymnasium.Env:
    distractors = options.distractors or Distractors()
    if distractors.noise_dims:
        scale = distractors.noise_scale[index % len(distractors.noise_scale)]
        with error_prefix("distractors"):
            env = NoiseDimensions(env, distractors.noise_dims, scale)
    if not options.pixels:
        return env
    with error_prefix("pixels"):
        require_scene(env)
    # These import mujoco, which must wait until an OpenGL platform is chosen.
    from sb3_mujoco.envs.distractors.visual import VisualDistractors
    from sb3_mujoco.envs.wrappers.pixels import PixelObservations

    if distractors.is_visual:
        with error_prefix("distractors"):
            env = VisualDistractors(env, distractors, options.pixels.size)
    with error_prefix("pixels"):
        return PixelObservations(env, options.pixels)
