"""The report's statistics beside SciPy's and calculations by hand."""

import numpy as np
import pytest
from scipy import stats

from sb3_mujoco.reports.statistics import band, improvement, interquartile_mean, profile


@pytest.mark.parametrize("n_seeds", [1, 2, 3, 5, 8])
def test_the_interquartile_mean_is_scipys_trimmed_mean(n_seeds):
    scores = np.random.default_rng(n_seeds).random((3, n_seeds))
    assert interquartile_mean(scores).value == pytest.approx(
        stats.trim_mean(scores, 0.25, axis=None)
    )


SPREADS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "skewed": lambda rng, shape: -rng.exponential(size=shape),
    "bounded": lambda rng, shape: rng.normal(size=shape).clip(None, 0.5),
}


@pytest.mark.parametrize("spread", SPREADS)
@pytest.mark.parametrize(("n_tasks", "n_seeds"), [(1, 3), (2, 3), (5, 3), (12, 3), (3, 2), (3, 10)])
def test_an_interval_covers_the_truth_as_often_as_its_label_says(spread, n_tasks, n_seeds):
    """In 400 experiments, a true 95% shows as 93% or more. A bootstrap has 75 to 88%."""
    rng = np.random.default_rng(n_tasks)
    means, sizes = rng.uniform(0.3, 0.8, (n_tasks, 1)), rng.uniform(0.05, 0.2, (n_tasks, 1))
    everyone = means + sizes * SPREADS[spread](rng, (n_tasks, 50_000))
    thresholds = np.quantile(everyone, [0.1, 0.5])
    truths = stats.trim_mean(everyone, 0.25, None), (everyone[..., None] > thresholds).mean((0, 1))
    hits = []
    for scores in np.split(everyone[:, : 400 * n_seeds], 400, axis=1):
        estimates = interquartile_mean(scores), profile(scores, thresholds)
        pairs = zip(estimates, truths, strict=True)
        hits.append(
            np.hstack([(low <= truth) & (truth <= high) for (_, low, high), truth in pairs])
        )
    assert np.mean(hits, 0).min() >= (0.93 if spread == "normal" else 0.89)


def test_with_one_task_and_three_seeds_the_intervals_are_students_and_clopper_pearsons():
    scores = np.array([0.2, 0.5, 0.6])
    student = stats.ttest_1samp(scores, 0).confidence_interval()
    assert interquartile_mean([scores])[1:] == pytest.approx(student)
    exact = stats.binomtest(2, 3).proportion_ci()
    assert np.ravel(profile([scores], np.array([0.4]))[1:]) == pytest.approx(exact)


def test_differences_between_tasks_are_no_uncertainty_and_one_seed_gives_no_interval():
    assert interquartile_mean([np.full(3, 0.1), np.full(3, 0.9)]) == pytest.approx((0.5, 0.5, 0.5))
    assert np.isnan(interquartile_mean([np.ones(1), np.ones(3)]).low)


def test_a_profile_weighs_tasks_alike_whatever_their_seeds():
    shares = profile([np.array([0.2, 0.4, 0.6, 0.8]), np.array([0.5])], np.array([0, 0.4, 0.5, 1]))
    assert shares.value.tolist() == [1, 0.75, 0.25, 0]


@pytest.mark.parametrize(
    ("n_runs", "n_others", "n_tasks", "of_rliable"),
    [
        (5, 5, 4, (0.665, 0.48, 0.83)),
        (3, 7, 6, (3 / 7, 0.278, 0.579)),
        (10, 10, 1, (0.78, 0.555, 0.945)),
    ],
)
def test_the_probability_of_improvement_is_rliables(n_runs, n_others, n_tasks, of_rliable):
    """The figures are from `get_interval_estimates` of rliable 1.2.0. Rounding makes ties."""
    rng = np.random.default_rng(n_runs)
    scores = rng.normal(0.3, 1, (n_runs, n_tasks)).round(1)
    others = rng.normal(0, 1, (n_others, n_tasks)).round(1)
    estimate = improvement(scores.T, others.T)
    assert estimate.value == pytest.approx(of_rliable[0])
    assert estimate == pytest.approx(of_rliable, abs=0.02)


def test_an_improvement_weighs_tasks_alike_and_needs_two_seeds_for_an_interval():
    estimate = improvement([np.array([1, 2, 3]), np.ones(1)], [np.array([2, 2]), np.zeros(4)])
    assert estimate == pytest.approx((0.75, np.nan, np.nan), nan_ok=True)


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
