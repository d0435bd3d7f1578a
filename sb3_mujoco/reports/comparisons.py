"""Methods side by side over several tasks, on scores that are brought to one scale."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from sb3_mujoco.envs.families import family_of
from sb3_mujoco.envs.lookup import known_spec
from sb3_mujoco.reports.grouping import Group, by_key
from sb3_mujoco.reports.statistics import (
    Estimate,
    interquartile_mean,
    profile,
    stratified_bootstrap,
)

THRESHOLDS = np.linspace(0, 1, 201)
#: The first of these that a config sets is the length of its scored episodes.
_LENGTHS = (
    "eval_env_kwargs.env_kwargs.episode_length",
    "eval_env_kwargs.episode_length",
    "env_kwargs.episode_length",
    "episode_length",
)


class Aggregate(NamedTuple):
    method: str
    n_runs: int
    iqm: Estimate
    profile: Estimate  # over THRESHOLDS


class Comparison(NamedTuple):
    #: For each task, the returns that count as 0 and as 1.
    scales: dict[str, tuple[float, float]]
    aggregates: list[Aggregate]


def compare(groups: Sequence[Group]) -> list[Comparison]:
    """One for the tasks that a method finished, and one for those that two methods share.

    Each has all the methods that finished its tasks.
    """
    scales = {env: _scale(env, on_env) for env, on_env in by_key(groups, lambda g: g.env).items()}
    finished = by_key((group for group in groups if group.finished), lambda group: group.method)
    methods = [{group.env: group for group in own} for own in finished.values()]
    shared = {tuple(sorted(one.keys() & other.keys())) for one in methods for other in methods}
    comparisons = []
    for envs in sorted(shared - {()}, key=lambda envs: (-len(envs), envs)):
        entrants = [[own[env] for env in envs] for own in methods if own.keys() >= set(envs)]
        aggregates = [_aggregate(entrant, scales) for entrant in entrants]
        comparisons.append(Comparison({env: scales[env] for env in envs}, aggregates))
    return comparisons


def _scale(env: str, groups: Sequence[Group]) -> tuple[float, float]:
    """Where a task has no known bounds, the lowest and the highest evaluation stand in."""
    if (spec := known_spec(env)) and (bounds := family_of(spec).return_range(spec)):
        usual_length = family_of(spec).episode_length(spec)
        if all(_is_scored_at(usual_length, group) for group in groups):
            return bounds
    returns = np.concatenate([record.returns for group in groups for record in group.records])
    low, high = float(returns.min()), float(returns.max())
    return (low, high) if low < high else (high - 1, high)


def _is_scored_at(usual_length: int | None, group: Group) -> bool:
    settings = group.settings
    frames = next((settings[key] for key in _LENGTHS if key in settings), usual_length)
    return frames == usual_length and not any(key.endswith("time_limit") for key in settings)


def _aggregate(groups: Sequence[Group], scales: dict[str, tuple[float, float]]) -> Aggregate:
    scores = []
    for group in groups:
        low, high = scales[group.env]
        scores.append((np.array([r.returns[-1] for r in group.finished]) - low) / (high - low))
    return Aggregate(
        groups[0].method,
        sum(map(len, scores)),
        stratified_bootstrap(interquartile_mean, scores),
        stratified_bootstrap(partial(profile, thresholds=THRESHOLDS), scores),
    )
