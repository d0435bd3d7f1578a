"""The `train` that the fast off-policy algorithms share."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sb3_mujoco.algorithms.base.fast_path import FastPath
from sb3_mujoco.algorithms.base.replay_learner import ReplayLearner
from sb3_mujoco.algorithms.replay.sampler import Sampler


class FastOffPolicy(FastPath, ReplayLearner):
    """For algorithms whose update is an `ActorCriticUpdate`."""

    actor: Any
    critic: Any

    def _setup_model(self) -> None:
        super()._setup_model()
        self._sampler: Sampler | None = None

    def _optimizers(self) -> list[torch.optim.Optimizer]:
        temperature = getattr(self, "ent_coef_optimizer", None)
        return [
            self.actor.optimizer,
            self.critic.optimizer,
            *([temperature] if temperature else []),
        ]

    def _fast_actions(self, rows: Tensor, *, deterministic: bool) -> np.ndarray:
        scaled = self._update.act(rows, deterministic=deterministic).cpu().numpy()
        return self.policy.unscale_action(scaled.reshape(-1, *self.action_space.shape or ()))

    def train(self, gradient_steps: int, batch_size: int = 64) -> None:
        if self._update is None:
            super().train(gradient_steps, batch_size)
            return
        update, sampler = self._attached_update(), self._current_sampler()
        self._update_learning_rate(self._optimizers())
        sample = partial(sampler.sample, batch_size, self.gamma, self._vec_normalize_env)
        with torch.inference_mode():
            sampler.catch_up(self.num_timesteps)
            self._take_steps(gradient_steps, lambda index: update.step(sample(), index))

    def _current_sampler(self) -> Sampler:
        assert self.replay_buffer is not None
        if self._sampler is None or self._sampler.buffer is not self.replay_buffer:
            self._sampler = Sampler(self.replay_buffer, on_device=self.device.type != "cpu")
        return self._sampler

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_sampler"]
