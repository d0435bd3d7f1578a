"""The report's statistics beside SciPy's and calculations by hand."""

import numpy as np
import pytest
from scipy import stats

from sb3_mujoco.reports.statistics import band, interquartile_mean, profile, stratified_bootstrap


@pytest.mark.parametrize("n_seeds", [1, 2, 3, 5, 8])
def test_the_interquartile_mean_is_scipys_trimmed_mean(n_seeds):
    scores = np.random.default_rng(n_seeds).random((3, n_seeds))
    assert interquartile_mean(scores) == pytest.approx(stats.trim_mean(scores, 0.25, axis=None))


def test_the_interval_is_that_of_scipys_bootstrap_over_each_task_apart():
    rng = np.random.default_rng(0)
    scores = [rng.normal(mean, 0.1, size) for mean, size in ((0.2, 5), (0.5, 7), (0.9, 4))]
    theirs = stats.bootstrap(
        scores,
        lambda *tasks, axis: stats.trim_mean(np.concatenate(tasks, axis), 0.25, axis),
        method="percentile",
        rng=1,
    )
    ours = stratified_bootstrap(interquartile_mean, scores)
    assert ours[1:] == pytest.approx(theirs.confidence_interval, abs=0.005)


def test_tasks_are_never_resampled_and_one_seed_gives_no_interval():
    steady = [np.full(3, 0.1), np.full(3, 0.9)]
    assert stratified_bootstrap(interquartile_mean, steady) == pytest.approx((0.5, 0.5, 0.5))
    assert np.isnan(stratified_bootstrap(interquartile_mean, [np.ones(1), np.ones(3)]).low)


def test_a_profile_weighs_tasks_alike_whatever_their_seeds():
    shares = profile([np.array([0.2, 0.4, 0.6, 0.8]), np.array([0.5])], np.array([0, 0.4, 0.5, 1]))
    assert shares.tolist() == [1, 0.75, 0.25, 0]


def test_a_band_interpolates_and_never_extends_a_run():
    short, long = (
        (np.array([10, 20]), np.array([0, 10])),
        (np.array([10, 15, 40]), np.array([2, 9, 34])),
    )
    x, mean, std, count = band([short, long])
    assert x.tolist() == [10, 15, 20, 40]
    assert mean.tolist() == [1, 7, 12, 34]
    assert count.tolist() == [2, 2, 2, 1]
    assert std == pytest.approx([2**0.5, 8**0.5, 8**0.5, 0])
