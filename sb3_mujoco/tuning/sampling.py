"""Choosing the next parameters, and never the same ones twice."""

import warnings
from collections.abc import Mapping, Sequence

import optuna
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler, RandomSampler, TPESampler
from optuna.trial import FrozenTrial, TrialState, create_trial

from sb3_mujoco.config.values import Scalar
from sb3_mujoco.tuning.options import StudyOptions

_GUIDED_DRAWS = 3
_RANDOM_DRAWS = 2000


def new_params(
    trials: Sequence[FrozenTrial],
    distributions: Mapping[str, BaseDistribution],
    options: StudyOptions,
    seed: int,
) -> dict[str, Scalar] | None:
    """None once every combination has been tried.

    Draws are made in a copy of the study, so that a repeat leaves no trial behind.
    """
    tried = [trial.params for trial in trials]
    whole = [_scored(trial) for trial in trials if trial.params.keys() == distributions.keys()]
    attempts: list[tuple[BaseSampler, Sequence[FrozenTrial], int]] = [
        (RandomSampler(seed), [], _RANDOM_DRAWS)
    ]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
        if options.sampler in ("tpe", "auto"):
            guided = TPESampler(
                n_startup_trials=options.n_startup_trials, seed=seed, multivariate=True
            )
            attempts.insert(0, (guided, whole, _GUIDED_DRAWS))
        for sampler, history, n_draws in attempts:
            copy = optuna.create_study(sampler=sampler, direction="maximize")
            copy.add_trials(history)
            for _ in range(n_draws):
                if (params := copy.ask(dict(distributions)).params) not in tried:
                    return params
    return None


def _scored(trial: FrozenTrial) -> FrozenTrial:
    """TPE ignores failed trials, and so would never learn to avoid the settings that diverge."""
    if trial.user_attrs.get("ending") != "diverged":
        return trial
    return create_trial(
        state=TrialState.PRUNED, params=trial.params, distributions=trial.distributions
    )
