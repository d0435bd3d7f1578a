"""Where the envs of a stack run. A rule and not a timing decides, so that a command repeats."""

import logging
from functools import partial

from gymnasium.envs.registration import EnvSpec
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv

from sb3_mujoco.config.env_options import EnvOptions, VecEnvOptions
from sb3_mujoco.config.extras import has_extra, require_extra
from sb3_mujoco.config.imports import Importer
from sb3_mujoco.config.sections import Fact
from sb3_mujoco.envs.adapters.envpool import EnvPoolBatch, envpool_id, known_difference
from sb3_mujoco.envs.env_ids import PLAYGROUND_PREFIX
from sb3_mujoco.envs.families.dm_control_suite import DMC_TASKS
from sb3_mujoco.envs.single import build_env
from sb3_mujoco.envs.tasks import build_task, playground_batch
from sb3_mujoco.envs.vec.batched import BatchedVecEnv
from sb3_mujoco.envs.vec.shmem import ShmemVecEnv
from sb3_mujoco.envs.vec.subproc import SubprocVecEnv
from sb3_mujoco.errors import ConfigError
from sb3_mujoco.machine import usable_cores

logger = logging.getLogger(__name__)

_ENVS_FOR_ENVPOOL = 8
_PER_ENV_KEYS = EnvOptions.keys_with(Fact.PER_ENV)
# Workers pay once a step of all envs takes several times as long as waking them.
_MICROSECONDS_THAT_PAY = 600
_MICROSECONDS_PER_FRAME = {"light": 30, "heavy": 100}
_LIGHT_TASKS = """
    acrobot ball_in_cup cartpole cheetah finger lqr pendulum point_mass reacher
    HalfCheetah InvertedDoublePendulum InvertedPendulum Pusher Reacher
""".split()


def choose_back_end(
    vec_env: str, spec: EnvSpec, options: VecEnvOptions, render_mode: str | None = None
) -> str:
    """The back end that `auto` stands for. One that is named must be able to honour `options`."""
    is_playground = spec.id.startswith(PLAYGROUND_PREFIX)
    if vec_env in ("envpool", "playground"):
        if obstacle := _obstacle(vec_env, spec, options, render_mode):
            raise ConfigError(f"The {vec_env} back end {obstacle}. Use --vec-env auto.")
        require_extra(vec_env)
    if vec_env != "auto":
        return vec_env
    if is_playground:
        return "dummy" if _obstacle("playground", spec, options, render_mode) else "playground"
    if (
        options.n_envs >= _ENVS_FOR_ENVPOOL
        and not _obstacle("envpool", spec, options, render_mode)
        and not known_difference(spec)
        and has_extra("envpool")
    ):
        logger.info(
            "The %d envs run on EnvPool. A seed gives other episodes there, and a resume starts "
            "new ones. To turn it off, add --vec-env shmem or --vec-env dummy.",
            options.n_envs,
        )
        return "envpool"
    return "shmem" if render_mode != "human" and _workers_pay(spec, options) else "dummy"


def _obstacle(name: str, spec: EnvSpec, options: EnvOptions, render_mode: str | None) -> str | None:
    is_envpool = name == "envpool"
    if not (envpool_id(spec) if is_envpool else spec.id.startswith(PLAYGROUND_PREFIX)):
        return f"does not have the task {spec.id}"
    keys = [*_PER_ENV_KEYS, "env_kwargs"] if is_envpool else _PER_ENV_KEYS
    if used := [key for key in keys if getattr(options, key)]:
        return f"cannot honour {', '.join(used)}"
    return "cannot draw" if render_mode else None


def _workers_pay(spec: EnvSpec, options: VecEnvOptions) -> bool:
    """Envs of other packages stay in process: their cost is unknown, and they may not pickle."""
    is_mujoco = spec.id in DMC_TASKS or "gymnasium.envs.mujoco." in str(spec.entry_point)
    if not is_mujoco or min(options.n_envs, usable_cores()) < 2:
        return False
    return bool(options.pixels) or _is_worth_waking(spec, options.n_envs * options.action_repeat)


def _is_worth_waking(spec: EnvSpec, frames: int) -> bool:
    """Whether so many frames in one call pay for handing them to other cores."""
    family = DMC_TASKS[spec.id][0] if spec.id in DMC_TASKS else spec.name
    per_frame = _MICROSECONDS_PER_FRAME["light" if family in _LIGHT_TASKS else "heavy"]
    return frames * per_frame >= _MICROSECONDS_THAT_PAY


def build_back_end(
    name: str, spec: EnvSpec, options: VecEnvOptions, importer: Importer, render_mode: str | None
) -> VecEnv:
    n_envs = options.n_envs
    if name == "playground":
        batch = playground_batch(spec, n_envs, options)
        return BatchedVecEnv(batch, options.action_repeat, options.episode_length)
    if name == "envpool":
        if difference := known_difference(spec):
            logger.warning(
                "EnvPool's %s is not the task that agents are scored on: %s. Use --vec-env auto.",
                spec.id,
                difference,
            )
        n_threads = min(usable_cores(), n_envs) if _is_worth_waking(spec, n_envs) else 1
        with build_task(spec, EnvOptions(), importer, None) as reference:
            pool = EnvPoolBatch(spec, n_envs, n_threads, reference)
        return BatchedVecEnv(pool, options.action_repeat, options.episode_length)
    back_end = {"dummy": DummyVecEnv, "shmem": ShmemVecEnv, "subproc": SubprocVecEnv}[name]
    factory = partial(build_env, spec, options, importer, render_mode)
    return back_end([partial(factory, index) for index in range(n_envs)])
