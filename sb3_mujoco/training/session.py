"""One process's stretch of a run: from its start or a resume point to its end or a signal."""

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from sb3_mujoco.build.declared_state import declared_state_to_bytes, load_checkpoint
from sb3_mujoco.build.learner import Learner
from sb3_mujoco.envs.statistics import get_statistics, set_statistics
from sb3_mujoco.envs.step_types import LEVEL
from sb3_mujoco.errors import ConfigError, Error, Interrupted, RenderError, StorageError
from sb3_mujoco.evaluation.episodes import Scores, evaluation_seed, play_episodes
from sb3_mujoco.evaluation.video import recording
from sb3_mujoco.runs.checkpoints import best_timesteps, save_checkpoint, summaries
from sb3_mujoco.runs.folder import Run, update_metadata
from sb3_mujoco.runs.metrics import Metrics
from sb3_mujoco.runs.resume_points import ResumePoint, prune, replay_folder, save_resume_point
from sb3_mujoco.runs.sources import task_edits
from sb3_mujoco.training import health
from sb3_mujoco.training.edits import forget_old_rewards, without_the_old_task
from sb3_mujoco.training.external_logs import open_external_logs
from sb3_mujoco.training.iterations import Iterations
from sb3_mujoco.training.learner_state import LearnerState, adopt_loaded_weights, restore_counters
from sb3_mujoco.training.monitor import Clocks, TrainingMonitor
from sb3_mujoco.training.progress import ProgressDisplay
from sb3_mujoco.training.signals import GRACE_SECONDS, Abandoned, StopRequest
from sb3_mujoco.training.undeclared_state import UndeclaredState
from sb3_mujoco.training.unscored import UnscoredChanges

logger = logging.getLogger(__name__)

#: The longest that a run goes unsaved, plus one iteration.
SECONDS_PER_CHECKPOINT = 240.0
_SHARE_FOR_SAVING = 0.05

_AT_THE_START = dict.fromkeys(
    ("timesteps", "wall_seconds", "iterations", "diverged", "filled_from"), 0
)


class Evaluation(NamedTuple):
    timesteps: int
    mean_return: float
    #: False while an off-policy algorithm only fills its buffer.
    has_learned: bool


#: Called after each evaluation. False finishes the run there.
Observer = Callable[[Evaluation], bool]


def run_session(
    run: Run,
    learner: Learner,
    point: ResumePoint | None,
    stop: StopRequest,
    observer: Observer | None,
) -> None:
    """Train `learner` in the locked folder `run`, and record there how it ended."""
    status = "failed"
    with ExitStack() as cleanup:
        try:
            finished = _Session(run, learner, point, stop, cleanup).train(observer)
            status = "finished" if finished else "interrupted"
        except Abandoned:
            status = "interrupted"
            logger.warning(
                "The iteration under way was too long to wait for. A resume goes on from %s.",
                f"timestep {max(run.checkpoints, default=0):,}",
            )
        except Exception as error:
            if health.is_divergence(error):
                raise health.explain_divergence(error, learner.model.num_timesteps, run) from error
            raise
        finally:
            try:
                update_metadata(run, status=status)
            except Error:
                if status != "failed":  # Otherwise the first error is the one to report.
                    raise
    if stop.signal_number is not None:
        raise Interrupted(stop.signal_number, run.path)


@dataclass
class _FollowUp:
    """What comes after an iteration. If a signal cuts it short, the resume does the rest."""

    evaluates: bool = False
    records: bool = False
    is_periodic: bool = False
    #: Whether a callback or the observer has ended the run.
    is_last: bool = False
    score: float | None = None


class _Session:
    def __init__(
        self,
        run: Run,
        learner: Learner,
        point: ResumePoint | None,
        stop: StopRequest,
        cleanup: ExitStack,
    ) -> None:
        config, model = learner.config, learner.model
        self._run, self._learner, self._config, self._model = run, learner, config, model
        at: dict[str, Any] = point.state["session"] if point else {**_AT_THE_START, "rows": {}}
        self._stop, self._n_slow, self._seconds_to_save = stop, 0, 0.0
        self._cut_short = _FollowUp(**at["cut_short"]) if at.get("cut_short") else None
        self._clocks = Clocks(config.action_repeat, at["timesteps"], at["wall_seconds"])
        external_logs = open_external_logs(run, config, at["timesteps"], stop)
        self._metrics = cleanup.enter_context(
            closing(Metrics(run.path, at["timesteps"], at["rows"], external_logs))
        )
        self._display = ProgressDisplay(
            at["timesteps"], config.n_timesteps, visible=config.verbose > 0 or config.progress
        )
        cleanup.callback(lambda: self._display.close(self._clocks.timesteps))
        self._monitor = TrainingMonitor(
            learner.env,
            self._clocks,
            self._metrics.episodes,
            self._display,
            at["diverged"],
            self._metrics.logger.record,
        )
        model.set_logger(self._metrics.logger)
        self._iterations = Iterations(
            model,
            config.n_timesteps,
            learner.callbacks,
            config.log_interval,
            self._monitor,
            overlaps=bool(config.overlap),
        )
        self._iterations.count = at["iterations"]
        self._state = LearnerState(model, learner.env, replay_folder(run))
        self._iterations.filled_from = at["filled_from"]
        if point:  # The callbacks begin with these. What they then change is put back as saved.
            load_checkpoint(point.checkpoint, model, learner.plan.algorithm)
            restore_counters(model, point.state)
        self._unscored = UnscoredChanges(learner.env, config.eval_env_kwargs)
        self._undeclared = UndeclaredState(learner, self._iterations.begin)
        if point:
            self._restore(point)
        adopt_loaded_weights(model)
        known = summaries(run)
        best = best_timesteps(run, known)[-1]
        self._best_return = None if best is None else known[best]["mean_return"]
        self._saved_timesteps = at["timesteps"]
        self._saved_time = time.monotonic()

    def _restore(self, point: ResumePoint) -> None:
        model, at = self._model, point.state["session"]
        has_new_task = at["timesteps"] in task_edits(self._run)
        state = (without_the_old_task(point) if has_new_task else point).state
        load_checkpoint(point.checkpoint, model, self._learner.plan.algorithm)
        if self._state.restore(state) and at["terms"]:
            self._monitor.terms.sums = at["terms"]
        self._undeclared.restore(state)
        if has_new_task:
            forget_old_rewards(model)
            self._iterations.filled_from, self._cut_short = at["timesteps"], None
        else:
            self._monitor.latest_terms.extend(at["latest_terms"])

    def train(self, observer: Observer | None) -> bool:
        """True if the run is finished, and False if a signal stopped it."""
        model, config, stop = self._model, self._config, self._stop
        finished = model.num_timesteps >= config.n_timesteps
        if self._cut_short:
            finished = self._follow_up(self._cut_short, observer)
        while not finished and stop.signal_number is None:
            before, start = model.num_timesteps, time.monotonic()
            with stop.impatient():
                is_last = not self._iterations.step()
            self._n_slow = self._n_slow + 1 if time.monotonic() - start > GRACE_SECONDS else 0
            health.check_losses(model)
            is_end = is_last or model.num_timesteps >= config.n_timesteps
            due = _FollowUp(
                evaluates=is_end or self._passed(config.eval_freq, before),
                records=self._passed(config.video_freq, before),
                is_periodic=self._passed(config.save_freq, before),
                is_last=is_last,
            )
            finished = self._follow_up(due, observer)
        if model.num_timesteps > self._saved_timesteps:
            self._save(_FollowUp())
        self._iterations.end()
        return finished

    def _follow_up(self, due: _FollowUp, observer: Observer | None) -> bool:
        """True if the run is finished."""
        model, config = self._model, self._config
        try:
            if due.evaluates and config.eval_freq > 0:
                due.score = self._evaluate()
                seen = Evaluation(model.num_timesteps, due.score, has_learned=model._n_updates > 0)
                due.is_last |= observer is not None and observer(seen) is False
            due.evaluates = False
            if due.records and config.video_freq > 0:
                self._record_video()
            due.records = False
        except Abandoned:
            self._save(due)
            return False
        finished = due.is_last or model.num_timesteps >= config.n_timesteps
        if finished:
            model.dump_logs()
        is_best = due.score is not None and due.score == self._best_return
        if finished or due.is_periodic or is_best or self._is_overdue():
            self._save(due)
        return finished

    def _is_overdue(self) -> bool:
        """A signal does not wait for a slow iteration, so those are saved as often as is cheap."""
        waited = time.monotonic() - self._saved_time
        is_cheap = waited * _SHARE_FOR_SAVING > self._seconds_to_save
        return waited > SECONDS_PER_CHECKPOINT or (self._n_slow > 1 and is_cheap)

    def _passed(self, frequency: int, before: int) -> bool:
        """Whether the last iteration reached a multiple of `frequency`."""
        return frequency > 0 and self._model.num_timesteps // frequency > before // frequency

    def _evaluate(self) -> float:
        health.check_weights(self._model)
        try:
            scores = self._play(self._config.eval_episodes, self._stop.check)
        except ConfigError:  # The training itself is sound.
            self._save(_FollowUp())
            raise
        mean = scores.mean_return
        summary = {"mean_return": mean, "std_return": scores.std_return, **scores.mean_terms}
        if scores.success_rate is not None:
            summary["success_rate"] = scores.success_rate
        if scores.level is not None:
            summary[LEVEL] = scores.level
        self._unscored.warn_once()
        self._metrics.add_evaluation({**self._clocks.read(), **summary})
        is_best = self._best_return is None or mean > self._best_return
        if is_best:
            self._best_return = mean
        self._display.note_evaluation(self._clocks.timesteps, scores, is_best=is_best)
        return mean

    def _record_video(self) -> None:
        file = (
            self._run.path / "videos" / f"{self._model.num_timesteps}.{self._config.video_format}"
        )
        try:
            with recording(self._learner.evaluation_env, file) as capture:
                self._play(1, lambda: self._stop.check() and capture())
        except (StorageError, RenderError) as error:
            if self._stop.signal_number is not None:  # It has reached ffmpeg too.
                raise Abandoned from error
            logger.warning("The run goes on without %s. %s", file, error)

    def _play(self, n_episodes: int, watch: Callable[[], bool]) -> Scores:
        env, seed = self._learner.evaluation_env, evaluation_seed(self._config.seed or 0)
        self._learner.renew_evaluation_env()
        set_statistics(env, get_statistics(self._learner.env), frozen=True)
        return play_episodes(self._model, env, n_episodes, seed, watch=watch)

    def _save(self, due: _FollowUp) -> None:
        run, model, start = self._run, self._model, time.monotonic()
        health.check_weights(model)
        session = {
            "timesteps": model.num_timesteps,
            "wall_seconds": self._clocks.wall_seconds,
            "iterations": self._iterations.count,
            "filled_from": self._iterations.filled_from,
            "diverged": self._monitor.n_diverged,
            "terms": self._monitor.terms.sums,
            "latest_terms": list(self._monitor.latest_terms),
            "rows": self._metrics.sync(),
            "cut_short": asdict(due) if due.evaluates or due.records else None,
        }
        state = {**self._state.save(), **self._undeclared.save(), "session": session}
        save_resume_point(run, model.num_timesteps, state)
        declared = declared_state_to_bytes(model, self._learner.plan.algorithm)
        save_checkpoint(run, model, declared, mean_return=due.score, periodic=due.is_periodic)
        prune(run, self._config.keep_checkpoints)
        update_metadata(run, timesteps=model.num_timesteps, physics_diverged=session["diverged"])
        self._saved_timesteps, self._saved_time = model.num_timesteps, time.monotonic()
        self._seconds_to_save = self._saved_time - start
