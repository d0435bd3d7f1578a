"""One process's stretch of a run: from its start or a resume point to its end or a signal."""

import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import Any, NamedTuple

from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback

from sb3_mujoco.algorithms.base.fast_path import FastPath
from sb3_mujoco.assembly.algorithms import algorithm_of
from sb3_mujoco.assembly.declared_state import declared_state_to_bytes, load_checkpoint
from sb3_mujoco.assembly.learner import Learner
from sb3_mujoco.errors import ConfigError, Error, Interrupted
from sb3_mujoco.evaluation.episodes import evaluation_seed, play_episodes
from sb3_mujoco.evaluation.video import recording
from sb3_mujoco.runs.checkpoints import best_timesteps, save_checkpoint, summaries
from sb3_mujoco.runs.folder import Run, update_metadata
from sb3_mujoco.runs.metrics import Metrics
from sb3_mujoco.runs.resume_points import ResumePoint, prune, replay_folder, save_resume_point
from sb3_mujoco.training import health
from sb3_mujoco.training.external_logs import open_external_logs
from sb3_mujoco.training.iterations import Iterations
from sb3_mujoco.training.learner_state import LearnerState, adopt_loaded_weights
from sb3_mujoco.training.monitor import Clocks, TrainingMonitor
from sb3_mujoco.training.progress import ProgressDisplay
from sb3_mujoco.training.signals import StopRequest
from sb3_mujoco.training.undeclared_state import UnsavedStateWarning

#: The longest that a run goes unsaved, plus one iteration.
SECONDS_PER_CHECKPOINT = 240.0

_AT_THE_START = {"timesteps": 0, "wall_seconds": 0.0, "iterations": 0, "diverged": 0, "rows": {}}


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
    try:
        with ExitStack() as cleanup:
            finished = _Session(run, learner, point, cleanup).train(stop, observer)
        status = "finished" if finished else "interrupted"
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


class _Session:
    def __init__(
        self, run: Run, learner: Learner, point: ResumePoint | None, cleanup: ExitStack
    ) -> None:
        config, model = learner.config, learner.model
        self._run, self._learner, self._config, self._model = run, learner, config, model
        at: dict[str, Any] = point.state["session"] if point else _AT_THE_START
        self._clocks = Clocks(config.action_repeat, at["timesteps"], at["wall_seconds"])
        external_logs = open_external_logs(run, config, at["timesteps"])
        self._metrics = cleanup.enter_context(
            closing(Metrics(run.path, at["timesteps"], at["rows"], external_logs))
        )
        self._display = ProgressDisplay(
            at["timesteps"], config.n_timesteps, visible=config.verbose > 0 or config.progress
        )
        cleanup.callback(lambda: self._display.close(self._clocks.timesteps))
        self._monitor = TrainingMonitor(
            learner.env, self._clocks, self._metrics.episodes, self._display, at["diverged"]
        )
        model.set_logger(self._metrics.logger)
        self._iterations = Iterations(
            model, config.n_timesteps, learner.callbacks, config.log_interval, self._monitor
        )
        self._iterations.count = at["iterations"]
        self._state = LearnerState(model, learner.env, replay_folder(run))
        if point:
            load_checkpoint(point.checkpoint, model, config)
            self._state.restore(point.state)
            _count_calls(learner.callbacks, model)
        adopt_loaded_weights(model)
        if isinstance(model, FastPath) and algorithm_of(config).is_built_in and not config.callback:
            model._seal()
        self._unsaved = UnsavedStateWarning(
            model, config, point.state.get("unsaved", []) if point else []
        )
        known = summaries(run)
        best = best_timesteps(known)
        self._best_return = None if best is None else known[best]["mean_return"]
        self._saved_timesteps = at["timesteps"]
        self._saved_time = time.monotonic()

    def train(self, stop: StopRequest, observer: Observer | None) -> bool:
        """True if the run is finished, and False if a signal stopped it."""
        model, config = self._model, self._config
        finished = model.num_timesteps >= config.n_timesteps
        self._iterations.begin()
        while not finished and stop.signal_number is None:
            before = model.num_timesteps
            finished = not self._iterations.step() or model.num_timesteps >= config.n_timesteps
            health.check_losses(model)
            score = None
            if config.eval_freq > 0 and (finished or self._passed(config.eval_freq, before)):
                score = self._evaluate()
                seen = Evaluation(model.num_timesteps, score, has_learned=model._n_updates > 0)
                finished = (observer is not None and observer(seen) is False) or finished
            if self._passed(config.video_freq, before):
                self._record_video()
            periodic = self._passed(config.save_freq, before)
            is_overdue = time.monotonic() - self._saved_time > SECONDS_PER_CHECKPOINT
            if finished:
                model.dump_logs()
            if (
                finished
                or periodic
                or is_overdue
                or (score is not None and score == self._best_return)
            ):
                self._save(score, periodic=periodic)
        if model.num_timesteps > self._saved_timesteps:
            self._save(None, periodic=False)
        self._iterations.end()
        return finished

    def _passed(self, frequency: int, before: int) -> bool:
        """Whether the last iteration reached a multiple of `frequency`."""
        return frequency > 0 and self._model.num_timesteps // frequency > before // frequency

    def _evaluate(self) -> float:
        config = self._config
        health.check_weights(self._model)
        seed = evaluation_seed(config.seed or 0)
        try:
            scores = play_episodes(
                self._model, self._learner.evaluation_env, config.eval_episodes, seed
            )
        except ConfigError:  # The training itself is sound.
            self._save(None, periodic=False)
            raise
        mean, std = scores.mean_return, scores.std_return
        self._metrics.add_evaluation(
            {**self._clocks.read(), "mean_return": mean, "std_return": std}
        )
        is_best = self._best_return is None or mean > self._best_return
        if is_best:
            self._best_return = mean
        self._display.note_evaluation(self._clocks.timesteps, mean, std, is_best=is_best)
        return mean

    def _record_video(self) -> None:
        env, model, config = self._learner.evaluation_env, self._model, self._config
        file = self._run.path / "videos" / f"{model.num_timesteps}.{config.video_format}"
        with recording(env, file) as capture:
            play_episodes(model, env, 1, evaluation_seed(config.seed or 0), watch=capture)

    def _save(self, mean_return: float | None, *, periodic: bool) -> None:
        run, model = self._run, self._model
        health.check_weights(model)
        session = {
            "timesteps": model.num_timesteps,
            "wall_seconds": self._clocks.wall_seconds,
            "iterations": self._iterations.count,
            "diverged": self._monitor.n_diverged,
            "rows": self._metrics.sync(),
        }
        state = {**self._state.save(), "session": session, "unsaved": self._unsaved.check()}
        save_resume_point(run, model.num_timesteps, state)
        declared = declared_state_to_bytes(model, self._config)
        save_checkpoint(run, model, declared, mean_return=mean_return, periodic=periodic)
        prune(run, self._config.keep_checkpoints)
        update_metadata(run, timesteps=model.num_timesteps, physics_diverged=session["diverged"])
        self._saved_timesteps, self._saved_time = model.num_timesteps, time.monotonic()


def _count_calls(callbacks: list[BaseCallback], model: BaseAlgorithm) -> None:
    """Callbacks start anew in each process, but those that act every n calls keep their rhythm."""
    for callback in callbacks:
        callback.n_calls = model.num_timesteps // model.n_envs
