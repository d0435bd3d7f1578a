"""Soft Actor-Critic: SB3's mathematics with far less overhead."""

import logging
from typing import Any

import numpy as np
import stable_baselines3 as sb3
import torch
from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.sac.policies import SACPolicy

from sb3_mujoco.algorithms.parts.adam import why_not_fused
from sb3_mujoco.algorithms.parts.mlp import ACTIVATIONS
from sb3_mujoco.algorithms.parts.precision import Precision, resolve_precision
from sb3_mujoco.algorithms.parts.products import choose_products
from sb3_mujoco.algorithms.parts.replay import sample_batch
from sb3_mujoco.algorithms.parts.squashed_gaussian import squashed_actions
from sb3_mujoco.algorithms.parts.training_mode import skip_repeated_mode_changes
from sb3_mujoco.algorithms.sac_update import SACUpdate

logger = logging.getLogger(__name__)


class SAC(sb3.SAC):
    """SB3's SAC, with all its arguments, and with faster updates, sampling and acting.

    Settings that the fast path does not cover run on SB3's own code, and one log line says so.
    Saved models load in stock SB3.

    :param precision: the format of hidden-layer products. `auto` is `bf16` where the hardware has
        it and `fp32` elsewhere. Weights, optimizer state, heads and targets are always fp32.
    :param fast: False runs SB3's own code throughout.
    """

    def __init__(
        self, *args: Any, precision: Precision = "auto", fast: bool = True, **kwargs: Any
    ) -> None:
        self.precision = precision
        self.fast = fast
        self._update: SACUpdate | None = None
        super().__init__(*args, **kwargs)

    def _setup_model(self) -> None:
        super()._setup_model()
        #: The format that the updates really use: `fp32` or `bf16`.
        self.active_precision = "fp32"
        self._update = None
        if not self.fast:
            return
        if obstacle := self._why_not_fast():
            logger.warning("The fast SAC update does not cover %s: using SB3's own.", obstacle)
            return
        self.active_precision = resolve_precision(self.precision, self.device)
        self._update = self._build_update()
        skip_repeated_mode_changes(self.policy)

    def _why_not_fast(self) -> str | None:
        space, policy = self.observation_space, self.policy
        if self.use_sde:
            return "gSDE"
        if not isinstance(space, spaces.Box):
            return f"{type(space).__name__} observations"
        if is_image_space(space):
            return "image observations"
        if policy.features_extractor_class is not FlattenExtractor:
            return f"the features extractor {policy.features_extractor_class.__name__}"
        if type(policy) is not SACPolicy:
            return f"the policy {type(policy).__name__}"
        if policy.activation_fn not in ACTIVATIONS:
            return f"the activation {getattr(policy.activation_fn, '__name__', 'given')}"
        return why_not_fused(self.actor.optimizer) or why_not_fused(self.critic.optimizer)

    def _build_update(self) -> SACUpdate:
        return SACUpdate(self, choose_products(self.active_precision, self.device))

    def train(self, gradient_steps: int, batch_size: int = 64) -> None:
        if self._update is None:
            super().train(gradient_steps, batch_size)
            return
        if not self._update.is_attached():
            self._update = self._build_update()
        update = self._update
        assert self.replay_buffer is not None
        optimizers = [self.actor.optimizer, self.critic.optimizer, self.ent_coef_optimizer]
        self._update_learning_rate([optimizer for optimizer in optimizers if optimizer])
        logs = []
        with torch.inference_mode():
            for step in range(gradient_steps):
                batch = sample_batch(
                    self.replay_buffer, batch_size, self.gamma, self._vec_normalize_env
                )
                logs.append(update.step(batch))
                if step % self.target_update_interval == 0:
                    update.move_targets(self.tau)
        self._n_updates += gradient_steps
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
        for name in logs[0] if logs else ():
            values = [log[name].item() for log in logs]
            self.logger.record(f"train/{name}", sum(values) / len(values))

    def predict(
        self,
        observation: np.ndarray | dict[str, np.ndarray],
        state: tuple[np.ndarray, ...] | None = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = False,
    ) -> tuple[np.ndarray, tuple[np.ndarray, ...] | None]:
        update, shape = self._update, self.observation_space.shape
        is_plain = isinstance(observation, np.ndarray) and shape in (
            observation.shape,
            observation.shape[1:],
        )
        if update is None or not is_plain or not update.actor.flat.is_attached():
            return super().predict(observation, state, episode_start, deterministic)
        rows = np.array(observation, dtype=np.float32)
        batch_shape = () if rows.shape == shape else rows.shape[:1]
        with torch.inference_mode():
            inputs = torch.from_numpy(rows.reshape(-1, self.actor.features_dim)).to(self.device)
            actions = squashed_actions(update.actor.act(inputs), deterministic=deterministic)
        scaled = actions.cpu().numpy().reshape(*batch_shape, *self.action_space.shape or ())
        return self.policy.unscale_action(scaled), state

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_update", "active_precision"]
