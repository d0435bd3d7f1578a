"""SB3's `learn`, taken one iteration at a time.

SB3's callbacks fire in mid-rollout, before a transition is stored. Between two iterations nothing
is half done, so that is where a run is evaluated, saved and stopped.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from sb3_contrib import ARS
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback, CallbackList
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.type_aliases import TrainFreq
from stable_baselines3.common.vec_env import VecEnv

_EPISODES_PER_LOG_ROW = 4  # SB3's default for off-policy algorithms; the others log each iteration


class Iterations:
    """Resets the env and prepares `model` to learn for `total_timesteps`.

    `monitor` is a wrapper of the model's env, through which it steps. Callbacks never see it.
    """

    def __init__(
        self,
        model: BaseAlgorithm,
        total_timesteps: int,
        callbacks: list[BaseCallback],
        log_interval: int | None,
        monitor: VecEnv | None = None,
    ) -> None:
        assert model.env is not None
        self._env = monitor or model.env
        self.count = 0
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
        rollout = model.collect_rollouts(
            self._env,
            self._callback,
            model.train_freq,
            model.replay_buffer,
            model.action_noise,
            model.learning_starts,
            self._interval(default=_EPISODES_PER_LOG_ROW),
        )
        steps = model.gradient_steps if model.gradient_steps >= 0 else rollout.episode_timesteps
        has_enough = model.num_timesteps - self.filled_from > model.learning_starts
        if rollout.continue_training and has_enough and steps > 0:
            model.train(gradient_steps=steps, batch_size=model.batch_size)
        return rollout.continue_training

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
