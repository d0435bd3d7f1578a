"""Methods side by side over several tasks, on scores that are brought to one scale."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sb3_mujoco.envs.lookup import known_spec
from sb3_mujoco.envs.sources import family_of
from sb3_mujoco.reports.grouping import Group, by_key
from sb3_mujoco.reports.statistics import Estimate, improvement, interquartile_mean, profile

THRESHOLDS = np.linspace(0, 1, 201)
#: In a sweep that is under way, nearly every two methods share another set of tasks.
_MOST_COMPARISONS = 6
_POINTS = 20
#: Only so many of the best methods are set against each other, since the pairs grow as the square.
_MOST_RIVALS = 8
#: The first of these that a config sets is the length of its scored episodes.
_LENGTHS = (
    "eval_env_kwargs.env_kwargs.episode_length",
    "eval_env_kwargs.episode_length",
    "env_kwargs.episode_length",
    "episode_length",
)


class Aggregate(NamedTuple):
    #: Those of one method, for each of the comparison's tasks.
    groups: Sequence[Group]
    #: The scaled final scores on each task.
    scores: list[np.ndarray]
    iqm: Estimate
    profile: Estimate  # over THRESHOLDS

    @property
    def method(self) -> str:
        return self.groups[0].method

    @property
    def n_runs(self) -> int:
        return sum(map(len, self.scores))


class Comparison(NamedTuple):
    #: For each task, the returns that count as 0 and as 1.
    scales: dict[str, tuple[float, float]]
    aggregates: list[Aggregate]

    def longest(self) -> dict[str, float]:
        """The frames of the longest run on each task."""
        on_tasks = by_key((g for row in self.aggregates for g in row.groups), lambda g: g.env)
        return {
            env: max(record.frames[-1] for group in groups for record in group.finished)
            for env, groups in on_tasks.items()
        }

    def improvements(self) -> dict[tuple[str, str], Estimate]:
        """For each pair of methods. The first has the higher interquartile mean."""
        best = sorted(self.aggregates, key=lambda row: -row.iqm.value)[:_MOST_RIVALS]
        return {
            (one.method, other.method): improvement(one.scores, other.scores)
            for one, other in itertools.combinations(best, 2)
        }

    def curve(self, row: Aggregate) -> tuple[np.ndarray, Estimate]:
        """The interquartile mean over the share of each task's frames, where all runs reach."""
        longest = self.longest()
        runs = [
            [
                (r.frames / longest[g.env], _scaled(r.returns, self.scales[g.env]))
                for r in g.finished
            ]
            for g in row.groups
        ]
        first = max(x[0] for task in runs for x, _ in task)
        last = min(x[-1] for task in runs for x, _ in task)
        shares = np.unique(np.linspace(first, last, _POINTS if first <= last else 0))
        scores = [np.array([np.interp(shares, *run) for run in task]) for task in runs]
        points = [interquartile_mean([x[:, i] for x in scores]) for i in range(len(shares))]
        return shares, Estimate(*np.reshape(points, (-1, 3)).T)


def compare(groups: Sequence[Group]) -> list[Comparison]:
    """One for the tasks that a method finished, and one for those that two methods share.

    Each has all the methods that finished its tasks.
    """
    scales = {env: _scale(env, on_env) for env, on_env in by_key(groups, lambda g: g.env).items()}
    finished = by_key((group for group in groups if group.finished), lambda group: group.method)
    methods = [{group.env: group for group in own} for own in finished.values()]
    task_sets = {frozenset(own) for own in methods}
    shared = {tuple(sorted(one & other)) for one in task_sets for other in task_sets} - {()}
    entrants = {
        envs: [[own[env] for env in envs] for own in methods if own.keys() >= set(envs)]
        for envs in sorted(shared)
    }
    fullest = sorted(entrants, key=lambda envs: -len(envs) * len(entrants[envs]))
    return [
        Comparison(
            {env: scales[env] for env in envs}, [_aggregate(x, scales) for x in entrants[envs]]
        )
        for envs in sorted(fullest[:_MOST_COMPARISONS], key=lambda envs: (-len(envs), envs))
    ]


def main_comparison(comparisons: Sequence[Comparison]) -> Comparison | None:
    """The one with the most methods times tasks, and among those with the most methods."""

    def size(each: Comparison) -> tuple[bool, int, int]:
        count = len(each.aggregates)
        return count > 1, count * len(each.scales), count

    return max(comparisons, key=size, default=None)


def _scale(env: str, groups: Sequence[Group]) -> tuple[float, float]:
    """Where a task has no known bounds, the lowest and the highest evaluation stand in."""
    spec = known_spec(env)
    bounds = family_of(spec).return_range(spec) if spec else None
    if bounds and all(map(is_scored_at_usual_length, groups)):
        return bounds
    returns = np.concatenate([record.returns for group in groups for record in group.records])
    low, high = float(returns.min()), float(returns.max())
    return (low, high) if low < high else (high - 1, high)


def is_scored_at_usual_length(group: Group) -> bool:
    spec, settings = known_spec(group.env), group.settings
    usual = family_of(spec).episode_length(spec) if spec else None
    frames = next((settings[key] for key in _LENGTHS if key in settings), usual)
    return frames == usual and not any(key.endswith("time_limit") for key in settings)


def _scaled(returns: np.ndarray, scale: tuple[float, float]) -> np.ndarray:
    return (returns - scale[0]) / (scale[1] - scale[0])


def _aggregate(groups: Sequence[Group], scales: dict[str, tuple[float, float]]) -> Aggregate:
    scores = [_scaled(np.array([r.returns[-1] for r in g.finished]), scales[g.env]) for g in groups]
    return Aggregate(groups, scores, interquartile_mean(scores), profile(scores, THRESHOLDS))
