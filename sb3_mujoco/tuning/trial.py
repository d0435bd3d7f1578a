"""One trial, as its worker runs it: an ordinary `train(config)` whose scores go to the study."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import optuna
from optuna.exceptions import UpdateFinishedTrialError
from optuna.pruners import BasePruner, MedianPruner, NopPruner, SuccessiveHalvingPruner
from optuna.trial import FrozenTrial

from sb3_mujoco.config.schema import MAX_SEED, Config
from sb3_mujoco.config.sections import Fact
from sb3_mujoco.config.values import Plain, to_int, to_plain
from sb3_mujoco.errors import DivergedError
from sb3_mujoco.loading.configs import changed_config
from sb3_mujoco.resolve.plan import Plan
from sb3_mujoco.runs.folder import Run
from sb3_mujoco.training.api import train
from sb3_mujoco.training.session import Evaluation
from sb3_mujoco.training.start import with_choices_made
from sb3_mujoco.tuning.budget import timesteps_within
from sb3_mujoco.tuning.options import StudyOptions
from sb3_mujoco.tuning.storage import Storage

#: With these, the trial's hyperparameters give its score again.
OPTIONS_THAT_REPEAT = Config.keys_with(Fact.STORED_WITH_TRIAL)


class TrialResult(NamedTuple):
    score: float
    is_pruned: bool


def can_repeat(trial: FrozenTrial) -> bool:
    """False for one that never began, or whose settings a damaged journal has lost."""
    return trial.user_attrs.keys() >= {"hyperparameters", "options"}


def placed(config: Config, folder: Path, seed: int) -> Config:
    """`config` as a quiet run in a log folder of its own."""
    update = {"log_folder": folder, "seed": seed % (MAX_SEED + 1), "verbose": 0}
    return config.model_copy(update={**update, "progress": False, "search": {}})


def run_trial(
    storage: Storage, frozen: FrozenTrial, config: Config, options: StudyOptions
) -> TrialResult:
    with storage.connect() as connection:
        study = optuna.load_study(
            study_name=storage.name,
            storage=connection,
            pruner=_pruner(options),
            sampler=optuna.samplers.RandomSampler(),
        )
        trial = optuna.Trial(study, frozen._trial_id)
        config = _settled(trial, config, options)
        run = train(config, resume=True, on_evaluation=partial(_report, trial, config, options))
        return TrialResult(final_score(run), "pruned_at" in trial.user_attrs)


def final_score(run: Run) -> float:
    score = run.evaluations[-1]["mean_return"]
    if not abs(score) < float("inf"):
        raise DivergedError(f"The score of {run.path} is {score}.")
    return score


def _settled(trial: optuna.Trial, config: Config, options: StudyOptions) -> Config:
    """`config` with its budget in timesteps. The study keeps that, for a retry and for others."""
    stored: dict[str, Plain] = trial.user_attrs.get("hyperparameters", {})
    timesteps = to_int(stored.get("n_timesteps") or timesteps_within(config, options))
    config = with_choices_made(Plan.of(changed_config(config, {"n_timesteps": timesteps}))).config
    if not stored:
        trial.set_user_attr(
            "options", {key: to_plain(getattr(config, key)) for key in OPTIONS_THAT_REPEAT}
        )
        trial.set_user_attr("hyperparameters", config.hyperparameters())
    return config.model_copy(update={"eval_freq": -(-timesteps // options.n_evaluations)})


def _report(
    trial: optuna.Trial, config: Config, options: StudyOptions, evaluation: Evaluation
) -> bool:
    """Trials are compared at equal shares of their budget, and only once they learn."""
    share = min(evaluation.timesteps / config.n_timesteps, 1)
    step = int(share * options.n_evaluations + 1e-9)
    if not evaluation.has_learned:
        return True
    with suppress(UpdateFinishedTrialError):  # Another process has given the trial up for dead.
        if step not in trial.study.trials[trial.number].intermediate_values:
            trial.report(evaluation.mean_return, step)
        # The preset is asked too: `halving` compares others only with trials that have asked.
        if share == 1 or not trial.should_prune() or trial.user_attrs["is_preset"]:
            return True
        trial.set_user_attr("pruned_at", evaluation.timesteps)
    return False


def _pruner(options: StudyOptions) -> BasePruner:
    """Neither judges a trial in the first third of its budget, when slow starters look worst."""
    warm_up = max(1, -(-options.n_evaluations // 3))
    if options.pruner == "median":
        return MedianPruner(options.n_startup_trials, warm_up)
    return SuccessiveHalvingPruner(warm_up, 2) if options.pruner == "halving" else NopPruner()
