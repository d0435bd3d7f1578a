"""A study from start to end: the search, the confirmation and the outputs."""

import itertools
import logging
import math
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from optuna.trial import FrozenTrial, TrialState

from sb3_mujoco.config.schema import Config
from sb3_mujoco.errors import ConfigError, Error, InputError, RunError, WorkerError
from sb3_mujoco.launch.display import JobsDisplay
from sb3_mujoco.launch.jobs import Job, Outcome, Result
from sb3_mujoco.launch.launcher import Launcher
from sb3_mujoco.launch.options import LaunchOptions
from sb3_mujoco.runs.files import remove
from sb3_mujoco.runs.folder import folder_name, runs_of
from sb3_mujoco.runs.lock import acquire_lock
from sb3_mujoco.runs.names import algorithm_folder
from sb3_mujoco.training.fine_tuning import with_inherited_actions
from sb3_mujoco.training.signals import StopRequest, stop_on_signals
from sb3_mujoco.training.start import check
from sb3_mujoco.tuning.confirmation import Confirmation
from sb3_mujoco.tuning.liveness import SECONDS_PER_BEAT
from sb3_mujoco.tuning.options import StudyOptions
from sb3_mujoco.tuning.outputs import write_outputs, write_plots
from sb3_mujoco.tuning.space import SearchSpace
from sb3_mujoco.tuning.storage import Storage
from sb3_mujoco.tuning.study import Study
from sb3_mujoco.tuning.trial import TrialResult, placed, run_trial

logger = logging.getLogger(__name__)

_SECONDS_TO_STOP = 2  # A stopped trial is not resumed, so its save is not worth waiting for.
_FAILURES_IN_A_ROW = 3  # of those that are no divergence: then the fault is not in the parameters
_SEED_SPACING = 100  # Env i of a run takes its seed + i.


@dataclass(frozen=True)
class StudyResult:
    storage: Storage
    verdict: str
    signal_number: int | None
    #: What stopped the study early, if anything.
    error: Error | None


def storage_for(log_folder: Path, algo: str, env: str, options: StudyOptions) -> Storage:
    name = options.study_name or f"{algorithm_folder(algo)}_{folder_name(env)}"
    return Storage(name, log_folder / "studies" / name, options.storage)


def check_study(config: Config) -> SearchSpace:
    """Refuse all that can be known before a folder is made."""
    space = SearchSpace(config)
    if "eval_freq" in config.model_fields_set - config.origins.keys():  # not from a preset
        logger.warning("--eval-freq is not used: --n-evaluations says how often a trial is scored.")
    check(config)
    return space


def tune(config: Config, options: StudyOptions, launch: LaunchOptions) -> StudyResult:
    deadline = time.monotonic() + (options.timeout or math.inf)
    config = with_inherited_actions(config)
    space = check_study(config)
    storage = storage_for(config.log_folder, config.algo, config.env, options)
    with storage.connect() as connection:
        elsewhere = options.optimization_log_path and options.optimization_log_path / storage.name
        study = Study(storage, connection, config, space, options, elsewhere)
        config, space = study.config, SearchSpace(study.config)
        logger.info(
            "Study '%s' has %d trial(s), and searches %s.",
            storage.name,
            len(study.trials),
            ", ".join(space.dimensions),
        )
        with closing(launch.open()) as launcher, stop_on_signals() as stop:
            session = _Session(study, space, options, launcher, stop, deadline)
            session.search(config)
            session.confirm()
            verdict = write_outputs(study, config, session.confirmation.ranking())
            if not options.no_optim_plots:
                write_plots(study)
    return StudyResult(storage, verdict, stop.signal_number, session.error)


class _Session:
    """This process's share of a study."""

    def __init__(
        self,
        study: Study,
        space: SearchSpace,
        options: StudyOptions,
        launcher: Launcher[Any],
        stop: StopRequest,
        deadline: float,
    ) -> None:
        self._study, self._space, self._options = study, space, options
        self._launcher, self._stop, self._deadline = launcher, stop, deadline
        self.confirmation = Confirmation(study, options)
        self.error: Error | None = None
        self._running: dict[str, FrozenTrial] = {}
        self._last_beat = time.monotonic()
        self._failures = 0
        self._headline = ""

    def search(self, preset: Config) -> None:
        try:
            self._run(
                self._trial_jobs(preset), self._options.trials_in_this_call, self._trial_ended
            )
        finally:
            for trial in self._running.values():
                self._study.end_trial(trial, "stopped")
        self._study.fail_abandoned()

    def confirm(self) -> None:
        if not self._may_go_on():
            return
        if self._study.in_state(TrialState.RUNNING):
            logger.info("Other processes still run trials. The last of them will confirm the best.")
            return
        try:
            lock = acquire_lock(self._study.storage.folder)
        except RunError:
            logger.info("Another process is confirming the best trials.")
            return
        with lock:
            if jobs := list(self.confirmation.jobs(self._space)):
                logger.info("Training the best trials and the preset again, on fresh seeds.")
                self._run(iter(jobs), len(jobs), self._confirmation_ended)

    def _run(
        self,
        jobs: Iterator[Job[Result]],
        total: int | None,
        ended: Callable[[Job[Result], Outcome[Result]], str],
    ) -> None:
        with closing(JobsDisplay(self._launcher, total)) as display:

            def keep_going() -> bool:
                display.refresh(self._headline)
                self._beat()
                return self._may_go_on()

            jobs = itertools.takewhile(lambda _: self._has_its_task(), jobs)
            for job, outcome in self._launcher.run(jobs, keep_going, _SECONDS_TO_STOP):
                display.job_ended(f"{job.name.capitalize()}: {ended(job, outcome)}")
                self._note_failure(job, outcome)

    def _has_its_task(self) -> bool:
        try:
            self._study.refuse_an_edited_task()
        except InputError as error:
            self.error = error
        return self.error is None

    def _may_go_on(self) -> bool:
        is_stopped = self._stop.signal_number is not None or self.error is not None
        return not is_stopped and time.monotonic() < self._deadline

    def _beat(self) -> None:
        if time.monotonic() - self._last_beat >= SECONDS_PER_BEAT:
            self._last_beat = time.monotonic()
            for trial in self._running.values():
                self._study.beat(trial)

    def _trial_jobs(self, preset: Config) -> Iterator[Job[TrialResult]]:
        study = self._study
        for _ in itertools.islice(itertools.count(), self._options.trials_in_this_call):
            if not self._has_time_for_a_trial() or not (
                trial := study.start_trial(self._space, self._options)
            ):
                return
            self._running[name := f"trial {trial.number}"] = trial
            try:
                config = (
                    preset
                    if trial.user_attrs["is_preset"]
                    else self._space.config_for(trial.params)
                )
            except InputError as error:
                self.error = ConfigError(f"Trial {trial.number} has {trial.params}: {error}")
                study.end_trial(self._running.pop(name), "refused", message=str(error))
                return
            folder = study.storage.folder / "trials" / str(trial.number)
            if elsewhere := self._options.optimization_log_path:
                folder = elsewhere / study.storage.name / f"trial_{trial.number}"
            config = placed(config, folder, study.seed + _SEED_SPACING * trial.number)
            yield Job(name, config, partial(run_trial, study.storage, trial, config, self._options))

    def _has_time_for_a_trial(self) -> bool:
        """The confirmation gets the time that it is likely to need, up to half of the timeout."""
        options, complete = self._options, self._study.in_state(TrialState.COMPLETE)
        if not (options.timeout and complete):
            return True
        typical = statistics.median(t.duration.total_seconds() for t in complete if t.duration)
        rounds = math.ceil(
            (options.confirm_trials + 1) * options.confirm_seeds / self._launcher.n_jobs
        )
        reserve = min(1.2 * rounds * typical, options.timeout / 2)
        return time.monotonic() + typical + reserve < self._deadline

    def _trial_ended(self, job: Job[TrialResult], outcome: Outcome[TrialResult]) -> str:
        trial = self._running.pop(job.name)
        _free_replay_buffers(job)
        if outcome.result is None:
            self._study.end_trial(trial, outcome.ending, message=outcome.message)
            return f"{outcome.ending}. {outcome.message}".strip()
        score, is_pruned = outcome.result
        self._study.end_trial(trial, "pruned" if is_pruned else "done", score)
        if complete := self._study.in_state(TrialState.COMPLETE):
            self._headline = f"best {max(each.values[0] for each in complete):.1f}"
        values = " ".join(
            f"{k}:{v:.3g}" if isinstance(v, float) else f"{k}:{v}" for k, v in trial.params.items()
        )
        what = "the preset" if trial.user_attrs["is_preset"] else values
        result = f"pruned at {score:.1f}" if is_pruned else f"{score:.1f}"
        return f"{result} ({self._headline})  {what}"

    def _confirmation_ended(self, job: Job[float], outcome: Outcome[float]) -> str:
        if outcome.ending in ("done", "diverged"):
            self.confirmation.record(job, outcome.result)
            _free_replay_buffers(job)
        return (
            f"{outcome.result:.1f}"
            if outcome.ending == "done"
            else f"{outcome.ending}. {outcome.message}"
        )

    def _note_failure(self, job: Job[object], outcome: Outcome[object]) -> None:
        self._failures = self._failures + 1 if outcome.ending in ("failed", "lost") else 0
        if outcome.ending == "refused":
            self.error = InputError(
                f"The study stops, since {job.name} was refused: {outcome.message}"
            )
        elif self._failures >= _FAILURES_IN_A_ROW:
            self.error = WorkerError(
                f"The study stops, since {self._failures} runs in a row failed."
            )


def _free_replay_buffers(job: Job[object]) -> None:
    """Those of many trials would fill a disk. Other seeds in the folder may still be training."""
    for run in runs_of(job.config.log_folder, job.config.algo, job.config.env):
        if run.metadata["seed"] == job.config.seed:
            remove(run.path / "resume")
