"""The `train` that the fast off-policy algorithms share: it draws, and an update computes."""

from abc import abstractmethod
from collections import defaultdict

import numpy as np
import torch
from torch import Tensor

from sb3_mujoco.algorithms.base.fast_path import FastPath
from sb3_mujoco.algorithms.base.replay_learner import ReplayLearner
from sb3_mujoco.algorithms.replay.sampler import Batch, Sampler
from sb3_mujoco.algorithms.updates.interface import STEPS_PER_CALL, Phase, ReplayUpdate, StepNoise


class FastOffPolicy(FastPath[ReplayUpdate], ReplayLearner):
    @abstractmethod
    def _phase(self, index: int) -> Phase:
        """Of gradient step `index` of a call of `train`. `_n_updates` has counted it."""

    @abstractmethod
    def _draw_noise(self, noise: StepNoise, phase: Phase) -> None:
        """Fill the noise of one gradient step, with the draws of SB3's own update."""

    def _optimizers(self) -> list[torch.optim.Optimizer]:
        return [vars(vars(self)[name])["optimizer"] for name in ("actor", "critic")]

    def _acting_noise(self, n_rows: int) -> Tensor | None:
        return None

    def _scale_rewards(self, batches: Batch, count: int) -> None:
        """Of the first `count` batches, which have just been drawn."""

    def _setup_model(self) -> None:
        self._sampler: Sampler | None = None
        #: That of the latest call of `train`, which may differ from `batch_size`.
        self._update_batch_size = self.batch_size
        super()._setup_model()

    def _uses_frame_buffer(self) -> bool:
        return self.fast

    def _fast_actions(
        self, update: ReplayUpdate, rows: np.ndarray, *, deterministic: bool
    ) -> np.ndarray:
        scaled = update.act(rows, None if deterministic else self._acting_noise(len(rows)))
        return self.policy.unscale_action(scaled.reshape(-1, *self.action_space.shape or ()))

    def train(self, gradient_steps: int, batch_size: int = 64) -> None:
        self._update_batch_size = batch_size
        if (update := self._fast_update()) is None:
            super().train(gradient_steps, batch_size)
            return
        optimizers, sampler = self._optimizers(), self._current_sampler(update)
        self._update_learning_rate(optimizers)
        update.set_learning_rates(optimizers)
        sampler.catch_up(self.num_timesteps)
        losses: dict[str, list[float]] = defaultdict(list)
        for first in range(0, gradient_steps, STEPS_PER_CALL):
            phases = []
            for index in range(first, min(first + STEPS_PER_CALL, gradient_steps)):
                self._n_updates += 1
                phases.append(self._phase(index))
            sampler.fill(update.inputs.batches, len(phases), self.gamma, self._vec_normalize_env)
            self._scale_rewards(update.inputs.batches, len(phases))
            for noise, phase in zip(update.noise_by_step, phases, strict=False):
                self._draw_noise(noise, phase)
            update.step(phases)
            if self.device.type == "cpu":  # Reading a GPU's numbers would wait for it.
                for name, values in update.read_losses().items():
                    losses[name] += values
        self._record_training(losses)

    def _read_latest_losses(self) -> None:
        if self._update is not None:
            self._unlogged.update(self._update.read_losses())
        super()._read_latest_losses()

    def _current_sampler(self, update: ReplayUpdate) -> Sampler:
        assert self.replay_buffer is not None
        if self._sampler is None or self._sampler.buffer is not self.replay_buffer:
            self._sampler = update.sampler(self.replay_buffer)
        return self._sampler

    def _drop_update(self) -> None:
        super()._drop_update()
        if self.device.type == "cpu":  # A GPU's sampler keeps its copy of the buffer.
            self._sampler = None

    def __getstate__(self) -> dict[str, object]:
        return {**super().__getstate__(), "_sampler": None}

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_sampler", "_update_batch_size"]
