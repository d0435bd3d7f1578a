"""The VecEnvs of a config."""

from collections.abc import Mapping

from stable_baselines3.common.vec_env import VecEnv, unwrap_vec_normalize

from sb3_mujoco.algorithms.nn.privileged_policies import cannot_hide
from sb3_mujoco.assembly.algorithms import algorithm_of
from sb3_mujoco.config.arguments import defaults
from sb3_mujoco.config.schema import Config
from sb3_mujoco.config.values import FrozenDict
from sb3_mujoco.envs.back_ends import BACK_ENDS, REFERENCE, VecEnvRequest, evaluation_back_end
from sb3_mujoco.envs.episode_lengths import with_one_length
from sb3_mujoco.envs.lookup import find_spec
from sb3_mujoco.envs.statistics import get_statistics, set_statistics
from sb3_mujoco.envs.vec_env import build_vec_env
from sb3_mujoco.errors import ConfigError
from sb3_mujoco.runs.normalization import share_normalization

_SB3_DEFAULT_GAMMA = 0.99
_MOST_EVALUATION_ENVS = 16


def build_training_env(config: Config, render_mode: str | None = None) -> VecEnv:
    cls = algorithm_of(config).cls
    hides_privileged = getattr(cls, "privileged_policies", None) is not None
    if config.privileged and not hides_privileged:
        raise cannot_hide(config.algo)
    return build_vec_env(
        find_spec(config.env, config.importer),
        config,
        config.importer,
        config.vec_env,
        gamma=_gamma(config),
        render_mode=render_mode,
        channels_first=True,
        hides_privileged=hides_privileged,
        float32=config.device.startswith("mps"),
    )


def _gamma(config: Config) -> float:
    default = defaults(algorithm_of(config).cls).get("gamma")
    return config.algo_kwargs.get(
        "gamma", default if isinstance(default, float) else _SB3_DEFAULT_GAMMA
    )


def with_one_env(config: Config) -> Config:
    return config.model_copy(update={"n_envs": 1, "vec_env": REFERENCE})


def build_evaluation_env(
    config: Config,
    training_env: VecEnv,
    render_mode: str | None = None,
    changes: Mapping[str, object] = FrozenDict(),
    n_envs: int = 1,
) -> VecEnv:
    """Envs with raw rewards and the frozen statistics of `training_env`.

    It has the config's `eval_env_kwargs`, and then `changes`.
    """
    env = build_training_env(_for_evaluation(config, render_mode, changes, n_envs), render_mode)
    for kind in ("observation_space", "action_space"):
        if (ours := getattr(env, kind)) != (trained := getattr(training_env, kind)):
            env.close()
            raise ConfigError(
                f"The evaluation env has the {kind} {ours}, and the agent needs {trained}. "
                "Change only what keeps the spaces as they are."
            )
    set_statistics(env, get_statistics(training_env), frozen=True)
    if own := unwrap_vec_normalize(env):  # that of a `vec_env_wrapper`, or the one that is shared
        own.norm_reward = False
    return share_normalization(training_env, env) if config.normalize else env


def default_evaluation_envs(config: Config) -> int:
    """How many episodes a run's evaluations play at once. The scores are the same for any count."""
    alone = _for_evaluation(config, None, FrozenDict(), 1)
    request = VecEnvRequest(find_spec(config.env, config.importer), alone)
    # A video would draw every env, and a user's wrapper might mix them.
    needs_one = config.video_freq > 0 or alone.vec_env_wrapper
    if needs_one or not BACK_ENDS[alone.vec_env].favours_parallel_episodes(request):
        return 1
    return max(n for n in range(1, _MOST_EVALUATION_ENVS + 1) if config.eval_episodes % n == 0)


def _for_evaluation(
    config: Config, render_mode: str | None, changes: Mapping[str, object], n_envs: int
) -> Config:
    changed = config
    for layer in (config.eval_env_kwargs, changes):
        changed = with_one_length(changed.with_env_changes(layer), config.env, layer)
    changed = _with_equal_envs(changed, n_envs)
    request = VecEnvRequest(find_spec(config.env, config.importer), changed, render_mode)
    back_end = evaluation_back_end(config.vec_env, request)
    return changed.model_copy(update={"vec_env": back_end, "reward_scale": None})


def _with_equal_envs(config: Config, n_envs: int) -> Config:
    """Each is like the first."""
    update: dict[str, object] = {"n_envs": n_envs}
    if noise := config.distractors:
        update["distractors"] = noise.model_copy(update={"noise_scale": noise.noise_scale[:1]})
    return config.model_copy(update=update)
