"""Curves over seeds, and the aggregates over tasks of Agarwal et al. (arXiv 2108.13264).

`scores` are one array for each task, with one number for each seed.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

_RESAMPLES = 5000
_MAX_POINTS = 200
Scores = Sequence[np.ndarray]


class Band(NamedTuple):
    """At each x, over the runs that have got that far."""

    x: np.ndarray
    mean: np.ndarray
    std: np.ndarray  # the sample standard deviation, or 0 for one run
    count: np.ndarray  # type: ignore[assignment]


class Estimate(NamedTuple):
    """A statistic and its 95% interval, which is NaN unless every task has several seeds."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray


def band(curves: Sequence[tuple[np.ndarray, np.ndarray]]) -> Band:
    """Each (x, y) curve is interpolated in straight lines, and never extended past its ends."""
    x = np.unique(np.concatenate([xs for xs, _ in curves]))
    x = x[np.linspace(0, len(x) - 1, min(len(x), _MAX_POINTS)).round().astype(int)]
    ys = np.array([np.interp(x, xs, y, left=np.nan, right=np.nan) for xs, y in curves])
    count, mean = np.isfinite(ys).sum(0), np.nanmean(ys, 0)
    squares = np.nansum((ys - mean) ** 2, 0)
    return Band(x, mean, np.sqrt(squares / np.maximum(count - 1, 1)), count)


def interquartile_mean(scores: Scores) -> np.ndarray:
    """The mean of all runs without the lowest and the highest quarter. Seeds are the last axis."""
    ordered = np.sort(np.concatenate(scores, -1), -1)
    cut = ordered.shape[-1] // 4
    return ordered[..., cut : ordered.shape[-1] - cut].mean(-1)


def profile(scores: Scores, thresholds: np.ndarray) -> np.ndarray:
    """The share of runs above each threshold, with every task weighing the same."""
    return np.mean([(task[..., None] > thresholds).mean(-2) for task in scores], 0)


def mean_with_interval(values: np.ndarray) -> Estimate:
    """Student's t interval, which unlike a bootstrap is wide enough for two or three seeds."""
    mean, count = values.mean(), len(values)
    radius = np.nan
    if count > 1:
        radius = stdtrit(count - 1, 0.975) * values.std(ddof=1) / np.sqrt(count)
    return Estimate(mean, mean - radius, mean + radius)


def stratified_bootstrap(
    statistic: Callable[[Scores], np.ndarray], scores: Scores, resamples: int = _RESAMPLES
) -> Estimate:
    """Percentile intervals, from drawing each task's seeds anew with replacement."""
    value = statistic(scores)
    if min(map(len, scores)) < 2:
        return Estimate(value, value * np.nan, value * np.nan)
    rng = np.random.default_rng(0)
    resampled = statistic([rng.choice(task, (resamples, len(task))) for task in scores])
    return Estimate(value, *np.percentile(resampled, [2.5, 97.5], axis=0))
