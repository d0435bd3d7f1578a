"""The VecEnvs of a plan."""

from collections.abc import Mapping
from dataclasses import replace

from stable_baselines3.common.utils import set_random_seed
from stable_baselines3.common.vec_env import VecEnv, unwrap_vec_normalize

from sb3_mujoco.algorithms.nn.privileged_policies import cannot_hide
from sb3_mujoco.config.arguments import defaults
from sb3_mujoco.config.values import FrozenDict
from sb3_mujoco.envs.back_ends import BACK_ENDS, REFERENCE, evaluation_back_end
from sb3_mujoco.envs.episode_lengths import with_one_length
from sb3_mujoco.envs.statistics import get_statistics, set_statistics
from sb3_mujoco.envs.vec.taught import Predict
from sb3_mujoco.envs.vec_env import build_vec_env
from sb3_mujoco.errors import ConfigError
from sb3_mujoco.random_streams import preserved_random_state
from sb3_mujoco.resolve.plan import Plan
from sb3_mujoco.runs.normalization import share_normalization

_SB3_DEFAULT_GAMMA = 0.99
_MOST_EVALUATION_ENVS = 16


def build_training_env(
    plan: Plan,
    render_mode: str | None = None,
    *,
    keeps_level: bool = False,
    teacher: Predict | None = None,
) -> VecEnv:
    config, cls = plan.config, plan.algorithm.cls
    hides_privileged = getattr(cls, "privileged_policies", None) is not None
    if config.privileged is True and not hides_privileged:
        raise cannot_hide(config.algo)
    default = defaults(cls).get("gamma")
    gamma = default if isinstance(default, float) else _SB3_DEFAULT_GAMMA
    return build_vec_env(
        plan.request(render_mode),
        config.vec_env,
        gamma=config.algo_kwargs.get("gamma", gamma),
        keeps_level=keeps_level,
        channels_first=True,
        hides_privileged=hides_privileged,
        float32=config.device.startswith("mps"),
        teacher=teacher,
    )


def with_one_env(plan: Plan) -> Plan:
    return plan.changed(n_envs=1, vec_env=REFERENCE)


def build_evaluation_env(
    plan: Plan,
    training_env: VecEnv,
    render_mode: str | None = None,
    changes: Mapping[str, object] = FrozenDict(),
    n_envs: int = 1,
) -> VecEnv:
    """Envs with raw rewards and the frozen statistics of `training_env`.

    They are at a curriculum's top level, with the config's `eval_env_kwargs` and then `changes`.
    """
    changed = for_evaluation(plan, render_mode, changes, n_envs)
    with preserved_random_state():
        set_random_seed(plan.config.seed or 0)  # An env may draw its goals as it is built.
        env = build_training_env(changed, render_mode, keeps_level=True)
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
    return share_normalization(training_env, env) if plan.config.normalize else env


def default_evaluation_envs(plan: Plan) -> int:
    """How many episodes a run's evaluations play at once. The scores are the same for any count."""
    config, alone = plan.config, for_evaluation(plan, None, FrozenDict(), 1)
    # A video would draw every env, and a user's wrapper might mix them.
    needs_one = config.video_freq > 0 or config.vec_env_wrapper
    if needs_one or not BACK_ENDS[alone.back_end].favours_parallel_episodes(alone.request()):
        return 1
    return max(n for n in range(1, _MOST_EVALUATION_ENVS + 1) if config.eval_episodes % n == 0)


def for_evaluation(
    plan: Plan, render_mode: str | None, changes: Mapping[str, object], n_envs: int
) -> Plan:
    config = plan.config
    for layer in (plan.source.when_evaluated(config), config.eval_env_kwargs, changes):
        config = with_one_length(config.with_env_changes(layer), config.env, layer)
    plan = replace(plan, config=config).changed(n_envs=n_envs, reward_scale=None)
    if noise := config.distractors:  # Each env is like the first.
        first = noise.model_copy(update={"noise_scale": noise.noise_scale[:1]})
        plan = plan.changed(distractors=first)
    return plan.changed(vec_env=evaluation_back_end(config.vec_env, plan.request(render_mode)))
