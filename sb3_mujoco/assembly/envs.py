"""The env stacks of a config."""

from collections.abc import Mapping
from typing import Any

from stable_baselines3.common.vec_env import VecEnv

from sb3_mujoco.config.schema import Config
from sb3_mujoco.config.values import FrozenDict
from sb3_mujoco.envs.stack import build_stack
from sb3_mujoco.envs.tasks import find_spec
from sb3_mujoco.errors import ConfigError
from sb3_mujoco.runs.normalization import share_normalization

_SB3_DEFAULT_GAMMA = 0.99


def build_training_env(config: Config, render_mode: str | None = None) -> VecEnv:
    return build_stack(
        find_spec(config.env, config.importer),
        config,
        config.importer,
        config.vec_env,
        gamma=config.algo_kwargs.get("gamma", _SB3_DEFAULT_GAMMA),
        render_mode=render_mode,
        channels_first=True,
    )


def with_one_env(config: Config) -> Config:
    return config.model_copy(update={"n_envs": 1, "vec_env": "dummy"})


def build_evaluation_env(
    config: Config,
    training_env: VecEnv,
    render_mode: str | None = None,
    changes: Mapping[str, Any] = FrozenDict(),
) -> VecEnv:
    """One env in this process, with raw rewards and the frozen statistics of `training_env`.

    It has the config's `eval_env_kwargs`, and then `changes`.
    """
    changed = config.with_env_changes(config.eval_env_kwargs).with_env_changes(changes)
    changed = with_one_env(changed).model_copy(update={"reward_scale": None})
    env = build_training_env(changed, render_mode)
    for kind in ("observation_space", "action_space"):
        if (ours := getattr(env, kind)) != (trained := getattr(training_env, kind)):
            env.close()
            raise ConfigError(
                f"The evaluation env has the {kind} {ours}, and the agent needs {trained}. "
                "Change only what keeps the spaces as they are."
            )
    return share_normalization(training_env, env) if config.normalize else env
