"""What only a new run is refused for. A stored one has run, and so always opens."""

from contextlib import closing

import gymnasium
import numpy as np
from sb3_contrib import RecurrentPPO
from stable_baselines3 import HerReplayBuffer
from stable_baselines3.common.vec_env import VecFrameStack

from sb3_mujoco.algorithms.replay.capacity import gigabytes
from sb3_mujoco.build.learner import Learner
from sb3_mujoco.config.arguments import error_prefix
from sb3_mujoco.errors import ConfigError
from sb3_mujoco.machine import available_bytes
from sb3_mujoco.random_streams import preserved_random_state
from sb3_mujoco.resolve.plan import Plan


def check_draws(plan: Plan) -> None:
    config, evaluated = plan.config, plan.config.with_env_changes(plan.config.eval_env_kwargs)
    for options in [config, evaluated] if config.eval_env_kwargs else [config]:
        if options.randomize:
            bare = options.model_copy(update={"pixels": None, "distractors": None})
            with preserved_random_state():
                episodes = plan.source.episodes(bare, apart=True)
                with closing(episodes.simulator), error_prefix("randomize"):
                    episodes.refuse_undone_draws()


def check_rollout_memory(learner: Learner) -> None:
    fields = getattr(getattr(learner.model, "rollout_buffer", None), "__dict__", {}).values()
    arrays = [a for x in fields for a in (x.values() if isinstance(x, dict) else [x])]
    size = 2 * sum(a.nbytes for a in arrays if isinstance(a, np.ndarray))  # SB3 copies it once.
    if size > (free := available_bytes()):
        raise ConfigError(
            f"A rollout needs {gigabytes(size)}, and {gigabytes(free)} of memory are free. "
            "Lower n_steps or n_envs."
        )


def check_recurrent_batches(learner: Learner) -> None:
    """sb3-contrib divides each batch's advantages by their spread, which is NaN for one."""
    model = learner.model
    if isinstance(model, RecurrentPPO) and model.normalize_advantage:
        count = model.n_steps * model.n_envs
        if (count - 1) % (model.batch_size or count) == 0:
            raise ConfigError(
                f"With batch_size {model.batch_size} and n_steps {model.n_steps}, a batch has one "
                "timestep, whose advantage cannot be normalized. Choose a batch_size above 1 that "
                "divides n_steps x n_envs."
            )


def check_hindsight(learner: Learner) -> None:
    """HER asks the task for the rewards of other goals, past all that changes the real ones."""
    config = learner.config
    if not isinstance(getattr(learner.model, "replay_buffer", None), HerReplayBuffer):
        return
    components = (*config.env_wrapper, *config.vec_env_wrapper)
    wrappers = [each.resolve(object, config.importer)[0] for each in components]
    if any(hasattr(wrapper, "compute_reward") for wrapper in wrappers):
        return
    factors = {
        "action_repeat": config.action_repeat,
        "delay_reward": config.delay_reward or 1,
        "frame_stack": config.frame_stack.n if config.frame_stack else 1,
    }
    obstacles = [key for key, factor in factors.items() if factor > 1] + [
        wrapper.__name__
        for wrapper in wrappers
        if isinstance(wrapper, type)
        and issubclass(wrapper, gymnasium.RewardWrapper | VecFrameStack)
    ]
    if obstacles:
        raise ConfigError(
            f"With {' and '.join(obstacles)}, HerReplayBuffer would relabel transitions with other "
            "rewards than the real ones. Leave that out, or add an env_wrapper with a "
            "compute_reward that allows for it."
        )
