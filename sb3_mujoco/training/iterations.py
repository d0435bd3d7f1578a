"""SB3's `learn`, taken one iteration at a time.

SB3's callbacks fire in mid-rollout, before a transition is stored. Between two iterations nothing
is half done, so that is where a run is evaluated, saved and stopped.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from sb3_contrib import ARS
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback, CallbackList
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.type_aliases import TrainFreq
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs, VecEnvStepReturn

_EPISODES_PER_LOG_ROW = 4  # SB3's default for off-policy algorithms; the others log each iteration


class Iterations:
    """Resets the env and prepares `model` to learn for `total_timesteps`.

    `monitor` is a wrapper of the model's env, through which it steps. Callbacks never see it.

    :param overlaps: an off-policy model learns once its first actions are sent, and so while
        workers step. Its batches then lack the newest transitions.
    """

    def __init__(
        self,
        model: BaseAlgorithm,
        total_timesteps: int,
        callbacks: list[BaseCallback],
        log_interval: int | None,
        monitor: VecEnv | None = None,
        *,
        overlaps: bool = False,
    ) -> None:
        assert model.env is not None
        self._env = monitor or model.env
        self._overlaps, self.count = overlaps, 0
        #: The timestep from which the replay buffer has been filled.
        self.filled_from = 0
        self._model = model
        self._total_timesteps = total_timesteps
        self._log_interval = log_interval
        _, self._callback = model._setup_learn(total_timesteps, callbacks)

    def begin(self) -> None:
        variables = {"self": self._model, "total_timesteps": self._total_timesteps}
        self._callback.on_training_start(variables, {})

    def step(self) -> bool:
        """Collect experience and learn from it. False if a callback asked to stop."""
        self.count += 1
        if isinstance(self._model, OffPolicyAlgorithm):
            return self._off_policy_step(self._model)
        if isinstance(self._model, OnPolicyAlgorithm):
            return self._on_policy_step(self._model)
        assert isinstance(self._model, ARS)
        return self._ars_step(self._model)

    def end(self) -> None:
        self._callback.on_training_end()

    def _off_policy_step(self, model: OffPolicyAlgorithm) -> bool:
        assert model.replay_buffer is not None
        assert isinstance(model.train_freq, TrainFreq)
        env = self._env
        if self._overlaps:
            env = _Meanwhile(
                env, partial(self._train, model, model.train_freq.frequency * env.num_envs)
            )
        rollout = model.collect_rollouts(
            env,
            self._callback,
            model.train_freq,
            model.replay_buffer,
            model.action_noise,
            model.learning_starts,
            self._interval(default=_EPISODES_PER_LOG_ROW),
        )
        if rollout.continue_training and not self._overlaps:
            self._train(model, rollout.episode_timesteps)
        return rollout.continue_training

    def _train(self, model: OffPolicyAlgorithm, timesteps: int) -> None:
        steps = model.gradient_steps if model.gradient_steps >= 0 else timesteps
        if model.num_timesteps - self.filled_from > model.learning_starts and steps > 0:
            model.train(gradient_steps=steps, batch_size=model.batch_size)

    def _on_policy_step(self, model: OnPolicyAlgorithm) -> bool:
        if not model.collect_rollouts(
            self._env, self._callback, model.rollout_buffer, model.n_steps
        ):
            return False
        model._update_current_progress_remaining(model.num_timesteps, self._total_timesteps)
        if self._is_time_to_log():
            model.dump_logs(self.count)
        model.train()
        return True

    def _ars_step(self, model: ARS) -> bool:
        model._update_current_progress_remaining(model.num_timesteps, self._total_timesteps)
        callback = _WithOwnEnv(self._callback, model.env)
        with _with_env(model, self._env):  # ARS takes no env as an argument.
            model._do_one_update(callback, async_eval=None)
        if self._is_time_to_log():
            model.dump_logs()
        return True

    def _is_time_to_log(self) -> bool:
        return (interval := self._interval(default=1)) is not None and self.count % interval == 0

    def _interval(self, default: int) -> int | None:
        interval = self._log_interval or default
        return interval if interval > 0 else None


class _Meanwhile(VecEnvWrapper):
    """Does some `work` during its first step. It is made for each rollout, and so asks nothing."""

    def __init__(self, venv: VecEnv, work: Callable[[], None]) -> None:
        self.venv, self.num_envs, self._work = venv, venv.num_envs, [work]
        self.class_attributes = {}

    def reset(self) -> VecEnvObs:
        return self.venv.reset()

    def step_wait(self) -> VecEnvStepReturn:
        while self._work:
            self._work.pop()()
        return self.venv.step_wait()


@contextmanager
def _with_env(model: BaseAlgorithm, env: VecEnv | None) -> Iterator[None]:
    before, model.env = model.env, env
    try:
        yield
    finally:
        model.env = before


class _WithOwnEnv(CallbackList):
    """Shows `callback` the model with `env`, whichever one the model steps through."""

    def __init__(self, callback: BaseCallback, env: VecEnv | None) -> None:
        super().__init__([callback])
        self.model, self._env = callback.model, env

    def _on_rollout_start(self) -> None:
        with _with_env(self.model, self._env):
            super()._on_rollout_start()

    def _on_step(self) -> bool:
        with _with_env(self.model, self._env):
            return super()._on_step()

    def _on_rollout_end(self) -> None:
        with _with_env(self.model, self._env):
            super()._on_rollout_end()
