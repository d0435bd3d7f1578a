"""The env stacks of a config."""

from stable_baselines3.common.vec_env import VecEnv

from sb3_mujoco.config.schema import Config
from sb3_mujoco.envs.single import find_spec
from sb3_mujoco.envs.stack import build_stack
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
    )


def with_one_env(config: Config) -> Config:
    return config.model_copy(update={"n_envs": 1, "vec_env": "dummy"})


def build_evaluation_env(
    config: Config, training_env: VecEnv, render_mode: str | None = None
) -> VecEnv:
    """One env in this process, with raw rewards and the frozen statistics of `training_env`."""
    env = build_training_env(with_one_env(config), render_mode)
    return share_normalization(training_env, env) if config.normalize else env
