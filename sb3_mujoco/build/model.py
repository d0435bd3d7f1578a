"""The SB3 model of a config."""

import errno
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.noise import (
    ActionNoise,
    NormalActionNoise,
    OrnsteinUhlenbeckActionNoise,
)
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.vec_env import VecEnv

from sb3_mujoco.algorithms.base.categorical import CategoricalSAC
from sb3_mujoco.algorithms.replay.choice import frame_buffer_for
from sb3_mujoco.algorithms.replay.n_step import NStepDictReplayBuffer
from sb3_mujoco.algorithms.sac import SAC
from sb3_mujoco.algorithms.table import ALGORITHMS
from sb3_mujoco.build.envs import build_training_env, with_one_env
from sb3_mujoco.build.hardware import device_of
from sb3_mujoco.config.arguments import defaults, parameters
from sb3_mujoco.config.schema import Config
from sb3_mujoco.config.values import to_frozen, to_mutable
from sb3_mujoco.errors import ConfigError, Error
from sb3_mujoco.resolve.algorithm_keys import algorithm_kwargs, policy_class
from sb3_mujoco.resolve.plan import Plan

_NOISES = {"normal": NormalActionNoise, "ornstein-uhlenbeck": OrnsteinUhlenbeckActionNoise}


def build_model(plan: Plan, env: VecEnv) -> BaseAlgorithm:
    """A new model. With a seed in its config, it seeds the env and the global random streams."""
    config, algorithm = plan.config, plan.algorithm.cls
    accepted, _ = parameters(algorithm)
    kwargs = algorithm_kwargs(config, plan.algorithm, build=True)
    if "precision" in accepted:
        kwargs["precision"] = config.precision
    _check_actions(plan, env.action_space)
    if config.noise_type:
        kwargs["action_noise"] = _action_noise(config, env.action_space)
    if "replay_buffer_class" in accepted:
        kwargs.update(_n_step_buffer(algorithm, kwargs, env.observation_space))
    name = config.policy or _default_policy(plan, env.observation_space)
    policy = policy_class(config, plan.algorithm, name)
    device = device_of(plan, env.observation_space)
    try:
        model = _construct(algorithm, policy, env, seed=config.seed, device=device, **kwargs)
    except Error:
        raise
    except RuntimeError as error:
        if "Kernel size" not in str(error):
            raise
        raise ConfigError(
            "The images are too small for the CNN. SB3's default needs 36 pixels."
        ) from error
    except (MemoryError, OSError) as error:
        if isinstance(error, OSError) and error.errno != errno.ENOMEM:
            raise
        key = "buffer_size" if "buffer_size" in accepted else "n_steps"
        raise ConfigError(f"The buffer does not fit in memory ({error}). Lower {key}.") from error
    except (AssertionError, TypeError, ValueError, NotImplementedError) as error:
        raise ConfigError(
            f"{config.algo} cannot be set up for {config.env} with these hyperparameters: {error}"
        ) from error
    if isinstance(model, CategoricalSAC):
        model._returns.is_guarded = config.conventions.guarded_scale
    if isinstance(model, SAC) and not config.conventions.sac_keys_apply:
        vars(model).update(SAC.as_in_sb3)
    return model


def _construct(algorithm: type, *arguments: object, **kwargs: object) -> BaseAlgorithm:
    """SB3's own off-policy algorithms get the frame buffer here, and ours take it themselves.

    A user's constructor may count on a model that is set up, so it is called in the usual way.
    """
    is_stock = algorithm.__init__.__module__.startswith(("stable_baselines3.", "sb3_contrib."))  # type: ignore[misc]
    if not (is_stock and issubclass(algorithm, OffPolicyAlgorithm)):
        return algorithm(*arguments, **kwargs)
    constructor: Callable[..., OffPolicyAlgorithm] = algorithm
    model = constructor(*arguments, _init_setup_model=False, **kwargs)
    with frame_buffer_for(model):
        model._setup_model()
    return model


def build_model_for_replay(plan: Plan) -> BaseAlgorithm:
    """A new model on one env, and without the replay buffer's gigabytes."""
    lean = with_one_env(plan)
    if "buffer_size" in parameters(plan.algorithm.cls)[0]:
        kwargs = {**to_mutable(plan.config.algo_kwargs), "buffer_size": 1}
        (kwargs.get("replay_buffer_kwargs") or {}).pop("scratch_folder", None)
        lean = lean.changed(algo_kwargs=to_frozen(kwargs))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "You have specified a mini-batch size")  # for one env
        return build_model(lean, build_training_env(lean))


def _default_policy(plan: Plan, space: spaces.Space) -> str:
    aliases = plan.algorithm.cls.policy_aliases
    if len(aliases) == 1:  # It says itself what is wrong with observations that it cannot take.
        return next(iter(aliases))
    kind = "Mlp"
    if isinstance(space, spaces.Dict):
        kind = "MultiInput"
    elif is_image_space(space):
        kind = "Cnn"
    return f"{kind}Policy"


def _check_actions(plan: Plan, space: spaces.Space) -> None:
    config, actions = plan.config, plan.algorithm.row.actions
    if actions == "discrete" and not isinstance(space, spaces.Discrete):
        raise ConfigError(
            f"{config.algo} needs one discrete action, and {config.env} gives it {space}. "
            "For continuous actions set `discretize: 3`, which must not be factored."
        )
    if actions == "continuous" and config.discretize:
        others = ", ".join(name for name, row in ALGORITHMS.items() if row.actions != "continuous")
        raise ConfigError(
            f"discretize: {config.algo} needs continuous actions. Use one of {others}."
        )


def _action_noise(config: Config, space: spaces.Space) -> ActionNoise:
    if not isinstance(space, spaces.Box):
        raise ConfigError(f"noise_type needs continuous actions, and {config.env} has {space}.")
    sigma = np.full(space.shape, config.noise_std)
    return _NOISES[str(config.noise_type)](np.zeros(space.shape), sigma)


def _n_step_buffer(algorithm: type, kwargs: dict[str, Any], space: spaces.Space) -> dict[str, Any]:
    """Keywords that honour `n_steps` where SB3 would refuse or ignore it."""
    settings = {"n_steps": 1, "gamma": 0.99, **defaults(algorithm), **kwargs}
    n_steps = settings["n_steps"]
    buffer = kwargs.get("replay_buffer_class")
    if n_steps == 1 or (buffer is None and not isinstance(space, spaces.Dict)):
        return {}
    buffer = buffer or NStepDictReplayBuffer
    if "n_steps" not in parameters(buffer)[0]:
        raise ConfigError(f"{buffer.__name__} has no n-step returns. Set n_steps: 1.")
    own = {"n_steps": n_steps, "gamma": settings["gamma"]}
    return {
        "n_steps": 1,  # SB3 would warn that it ignores another value.
        "replay_buffer_class": buffer,
        "replay_buffer_kwargs": {**own, **(kwargs.get("replay_buffer_kwargs") or {})},
    }
