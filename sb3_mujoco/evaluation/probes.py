"""Observations with the actions that `predict` gives for them, to check an export against."""

import copy
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.running_mean_std import RunningMeanStd

from sb3_mujoco.errors import ExportError
from sb3_mujoco.evaluation.agent import Agent
from sb3_mujoco.evaluation.observations import Observation
from sb3_mujoco.privileged import PrivilegedBox

_STEPS = 6
_SPREADS = (0.3, 1, 1, 3, 12)  # in standard deviations, for each row; the last reaches the clipping
_TOLERANCE = 1e-4  # of the largest action


class Probe(NamedTuple):
    given: Observation  # the batch that `predict` got
    observation: Observation  # the same, raw and stacked
    action: np.ndarray


def probes(agent: Agent, batch_size: int) -> Iterator[Probe]:
    """The first steps of made-up episodes."""
    rng, state, stack = np.random.default_rng(batch_size), None, None
    normalizer, stacker = agent.model.get_vec_normalize_env(), agent._late_stacker
    statistics = normalizer.obs_rms if normalizer and normalizer.norm_obs else None
    space = stacker.frame_space if stacker else agent.model.observation_space
    for _ in range(_STEPS):
        observation = _draw(space, statistics, batch_size, rng)
        if isinstance(space, PrivilegedBox):
            observation = np.asarray(observation)[:, : -space.n_privileged].copy()
        action, state = agent.predict(observation, state)
        stack = stacker.advance(stack, observation, None) if stacker else observation
        yield Probe(observation, stack, action)


def _draw(
    space: spaces.Space,
    statistics: RunningMeanStd | dict[str, RunningMeanStd] | None,
    size: int,
    rng: np.random.Generator,
) -> Observation:
    by_key = statistics if isinstance(statistics, dict) else {"": statistics}
    if isinstance(space, spaces.Dict):
        return {key: _draw_array(part, by_key.get(key), size, rng) for key, part in space.items()}
    return _draw_array(space, by_key[""], size, rng)


def _draw_array(
    space: spaces.Space, statistics: RunningMeanStd | None, size: int, rng: np.random.Generator
) -> np.ndarray:
    if isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating):
        mean, std = (statistics.mean, np.sqrt(statistics.var)) if statistics else (0, 1)
        noise = (rng.normal(size=(size, *space.shape)).T * np.resize(_SPREADS, size)).T
        return (mean + std * noise).astype(np.float32)
    space = copy.deepcopy(space)
    space.seed(int(rng.integers(2**31)))
    return np.array([space.sample() for _ in range(size)])


def compare(exported: np.ndarray, expected: np.ndarray) -> float:
    """The largest difference. One that rounding does not explain is an error."""
    is_same_shape = exported.shape == expected.shape
    difference = float(np.abs(exported - expected).max()) if is_same_shape else np.inf
    if not difference <= _TOLERANCE * max(1.0, float(np.abs(expected).max())):
        raise ExportError(
            f"The export's actions differ from the agent's by {difference:.3g}, so it is not kept. "
            "A custom policy must act in `_predict` alone, and without randomness."
        )
    return difference
