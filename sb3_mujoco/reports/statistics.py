"""Curves over seeds, and the aggregates over tasks of Agarwal et al. (arXiv 2108.13264).

`scores` are one array for each task, with one number for each seed.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, stdtrit

_MAX_POINTS = 200
_RESAMPLES = 2000  # as in the paper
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


def interquartile_mean(scores: Scores) -> Estimate:
    """The mean of all runs without the lowest and the highest quarter.

    Its interval is Yuen's for a trimmed mean, with each task's variance taken apart and the degrees
    of freedom of Welch and Satterthwaite. With few seeds, a bootstrap's would be far too narrow.
    """
    ordered = np.sort(np.concatenate(scores))
    cut, counts = len(ordered) // 4, np.array([len(task) for task in scores])
    kept = ordered[cut : len(ordered) - cut]
    if counts.min() < 2:
        return Estimate(kept.mean(), *np.full(2, np.nan))
    # The runs next to those that are kept might as well have been among them.
    limits = ordered[max(cut - 1, 0)], ordered[-max(cut, 1)]
    variances = counts * [task.clip(*limits).var(ddof=1) for task in scores]
    radius = 0.0
    if total := variances.sum():
        freedom = 1 / ((variances / total) ** 2 / (counts - 1)).sum()
        freedom = np.sqrt(freedom * (counts.min() - 1))  # A margin for scores that are skewed.
        radius = stdtrit(freedom, 0.975) * np.sqrt(total) / len(kept)
    return Estimate(kept.mean(), kept.mean() - radius, kept.mean() + radius)


def profile(scores: Scores, thresholds: np.ndarray) -> Estimate:
    """The share of runs above each threshold, with every task weighing the same.

    Its interval is Clopper and Pearson's, for as many runs of equal weight as these are worth.
    """
    share = np.mean([(task[:, None] > thresholds).mean(0) for task in scores], 0)
    if min(map(len, scores)) < 2:
        return Estimate(share, share * np.nan, share * np.nan)
    count = len(scores) ** 2 / sum(1 / len(task) for task in scores)
    above, below = count * share, count * (1 - share)
    low = np.where(above > 0, betaincinv(above, below + 1, 0.025), 0)
    return Estimate(share, low, np.where(below > 0, betaincinv(above + 1, below, 0.975), 1))


def improvement(scores: Scores, others: Scores) -> Estimate:
    """The chance that a run beats one of the others on the same task. A tie counts half.

    Its interval is rliable's: the percentiles of a bootstrap over each method's runs on each task.
    """
    rng, chances, resampled = np.random.default_rng(0), [], []
    for own, other in zip(scores, others, strict=True):
        wins = (1 + np.sign(own[:, None] - other)) / 2
        rows, columns = (rng.multinomial(n, [1 / n] * n, _RESAMPLES) / n for n in wins.shape)
        chances.append(wins.mean())
        resampled.append(np.vecdot(rows @ wins, columns))
    if min(map(len, [*scores, *others])) < 2:
        return Estimate(np.mean(chances, 0), *np.full(2, np.nan))
    return Estimate(np.mean(chances, 0), *np.percentile(np.mean(resampled, 0), [2.5, 97.5]))


def mean_with_interval(values: np.ndarray) -> Estimate:
    """Student's t interval."""
    mean, count = values.mean(), len(values)
    radius = np.nan
    if count > 1:
        radius = stdtrit(count - 1, 0.975) * values.std(ddof=1) / np.sqrt(count)
    return Estimate(mean, mean - radius, mean + radius)
