"""A VecEnv: the back end and its wrappers, inside out."""

import logging

from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space, is_image_space_channels_first
from stable_baselines3.common.vec_env import (
    VecEnv,
    VecEnvWrapper,
    VecTransposeImage,
)

from sb3_mujoco.config.arguments import error_prefix
from sb3_mujoco.config.env_options import Normalize, VecEnvOptions
from sb3_mujoco.config.imports import Importer
from sb3_mujoco.config.schema import RunOptions
from sb3_mujoco.envs.back_ends import BACK_ENDS, VecEnvRequest, choose_back_end
from sb3_mujoco.envs.batch.curriculum import VecCurriculum
from sb3_mujoco.envs.lookup import EnvName, find_source
from sb3_mujoco.envs.single import wrap
from sb3_mujoco.envs.vec.encode import VecEncode, build_encoder
from sb3_mujoco.envs.vec.float32 import Float32Observations
from sb3_mujoco.envs.vec.frame_stack import FrameStack
from sb3_mujoco.envs.vec.normalize import build_normalizer
from sb3_mujoco.envs.vec.privileged import AppendPrivileged
from sb3_mujoco.envs.vec.shared_task import task_of
from sb3_mujoco.envs.vec.taught import Predict, Taught
from sb3_mujoco.errors import ConfigError

logger = logging.getLogger(__name__)


def make_vec_env(
    env: EnvName,
    n_envs: int = 1,
    *,
    seed: int | None = None,
    vec_env: str = "auto",
    gamma: float = 0.99,
    render_mode: str | None = None,
    **options: object,
) -> VecEnv:
    """An SB3 VecEnv for any env id, env class or function that makes an env.

    :param seed: env `i` starts its first episode from `seed + i`.
    :param vec_env: `auto`, or a back end such as `batch`, `dummy` or `shmem`.
    :param gamma: the agent's discount, which reward normalization needs.
    :param options: the env keys of a hyperparameter file, such as `normalize` and `frame_stack`.
    """
    run = RunOptions.parse({"seed": seed})
    parsed = VecEnvOptions.parse({"n_envs": n_envs, **options})
    Normalize.parse({"gamma": gamma})
    request = VecEnvRequest(find_source(env, Importer()), parsed, render_mode)
    venv = build_vec_env(request, vec_env, gamma=gamma)
    if run.seed is not None:
        venv.seed(run.seed)
        venv.action_space.seed(run.seed)
    return venv


def build_vec_env(
    request: VecEnvRequest,
    vec_env: str,
    *,
    gamma: float,
    keeps_level: bool = False,
    channels_first: bool = False,
    hides_privileged: bool = False,
    float32: bool = False,
    teacher: Predict | None = None,
) -> VecEnv:
    """With `channels_first`, images are so whatever the options say: SB3's networks need it.

    :param keeps_level: whether a task with a curriculum stays at the level where it starts.
    :param hides_privileged: whether the algorithm keeps privileged observations from its actor.
    :param float32: give no float64 observations.
    """
    source, options, importer = request.source, request.options, request.source.importer
    if hides_state := bool(teacher and (pixels := options.pixels) and not pixels.with_state):
        both = options.pixels.model_copy(update={"with_state": True})  # type: ignore[union-attr]
        request = request._replace(options=options.model_copy(update={"pixels": both}))
    venv = BACK_ENDS[choose_back_end(vec_env, request)].build(request)
    try:
        if teacher:
            venv = Taught(venv, teacher, has_images=bool(options.pixels), hides_state=hides_state)
        if not keeps_level and source.top_level(options) is not None:
            venv = VecCurriculum(venv, task_of(venv))
        with error_prefix("vec_env_wrapper"):
            venv = wrap(venv, options.vec_env_wrapper, VecEnvWrapper, importer)
        if float32:
            venv = Float32Observations(venv)
        if options.encoder is not None:
            with error_prefix("encoder"):
                venv = VecEncode(venv, build_encoder(options.encoder, importer))
        # Stacking comes before normalizing, as replay buffers store what is under VecNormalize.
        stack = options.frame_stack
        normalizes_first = bool(stack and stack.normalize_first)
        if normalizes_first:
            venv = _normalized(venv, options, gamma)
        if stack and stack.n > 1:
            was_last = _has_channels_last(venv.observation_space)
            venv = FrameStack(venv, stack.n, stack.padding)
            if was_last and not _has_channels_last(venv.observation_space):
                logger.warning(
                    "A stack has as many channels as rows or columns, so a CNN mistakes its axes. "
                    "Use larger images or a lower frame_stack."
                )
        stay_last = options.pixels and options.pixels.channels_first is False
        if _has_channels_last(venv.observation_space) and (channels_first or not stay_last):
            venv = VecTransposeImage(venv)
        if _appends_privileged(venv.observation_space, request, hides_privileged):
            venv = AppendPrivileged(venv, is_hidden=options.privileged != "actor")
        if not normalizes_first:
            venv = _normalized(venv, options, gamma)
    except BaseException:
        venv.close()
        raise
    return venv


def _appends_privileged(space: spaces.Space, request: VecEnvRequest, by_default: bool) -> bool:
    obstacle, (source, options, _) = None, request
    if not source.family.has_privileged(source.spec):
        obstacle = "a Task with the method observe_privileged"
    elif not (isinstance(space, spaces.Box) and len(space.shape) == 1):
        obstacle = "observations that are one vector"
    elif options.frame_stack and options.frame_stack.normalize_first:
        obstacle = "a frame_stack without normalize_first"
    if options.privileged and obstacle:
        raise ConfigError(f"privileged: it needs {obstacle}.")
    return not obstacle and (by_default if options.privileged is None else bool(options.privileged))


def _normalized(venv: VecEnv, options: VecEnvOptions, gamma: float) -> VecEnv:
    if not (options.normalize or options.reward_scale):
        return venv
    with error_prefix("normalize"):
        return build_normalizer(venv, options.normalize, options.reward_scale, gamma)


def _has_channels_last(space: spaces.Space) -> bool:
    if isinstance(space, spaces.Dict):
        return any(map(_has_channels_last, space.values()))
    is_image = is_image_space(space)
    return is_image and isinstance(space, spaces.Box) and not is_image_space_channels_first(space)
