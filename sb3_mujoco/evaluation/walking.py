"""How well the agent of a `Locomotion` task follows its commands."""

from contextlib import closing
from typing import NamedTuple

import numpy as np

from sb3_mujoco.build.envs import build_evaluation_env
from sb3_mujoco.envs.step_types import SUCCESS
from sb3_mujoco.envs.tasks.locomotion.task import Locomotion
from sb3_mujoco.evaluation.agent import Agent

#: The test is an episode from each.
SEEDS = range(5000, 5020)


class Walking(NamedTuple):
    """Means over every timestep from the standing start on, in m/s, rad/s, m/s and Nm."""

    velocity_error: float
    turn_error: float
    slip: float
    torque: float
    falls: int


def is_steerable(agent: Agent) -> bool:
    cls = agent._plan.source.batched_task(agent.config)
    return cls is not None and issubclass(cls, Locomotion)


def measure_walking(agent: Agent, **env_changes: object) -> Walking:
    """As in its evaluations, and without `randomize` unless `env_changes` has it."""
    changes, count = {"randomize": False, **env_changes}, len(SEEDS)
    rows, falls, state = [], 0, None
    with closing(build_evaluation_env(agent._plan, agent._env, None, changes, count)) as env:
        env.seed(SEEDS[0])
        observations, is_live = np.asarray(env.reset()), np.ones(count, bool)
        while is_live.any():
            actions, state = agent.model.predict(observations, state, deterministic=True)
            results = env.step(actions)
            observations, dones, infos = np.asarray(results[0]), results[2], results[3]
            for index in np.flatnonzero(is_live).tolist():
                rows.append([infos[index].get(key, np.nan) for key in Walking._fields[:-1]])
                falls += bool(dones[index] and not infos[index].get(SUCCESS))
            is_live &= ~dones
    return Walking._make([*np.nanmean(rows, axis=0).tolist(), falls])
