"""The training loop of an algorithm that learns from images, around its one gradient step."""

from abc import abstractmethod
from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.noise import ActionNoise
from stable_baselines3.common.type_aliases import GymEnv, ReplayBufferSamples
from torch import Tensor

from sb3_mujoco.algorithms.base.replay_learner import ReplayLearner
from sb3_mujoco.algorithms.base.training_mode import skip_repeated_mode_changes
from sb3_mujoco.algorithms.nn.pixel_policy import PixelPolicy
from sb3_mujoco.algorithms.nn.precision import Precision, resolve_precision


class PixelAlgorithm(ReplayLearner):
    """Takes the arguments of SB3's off-policy algorithms, and `precision`."""

    policy: PixelPolicy

    def __init__(
        self,
        policy: str | type[PixelPolicy],
        env: GymEnv | str,
        *,
        learning_rate: Any,
        learning_starts: int,
        batch_size: int,
        train_freq: int | tuple[int, str],
        n_steps: int,
        buffer_size: int = 1_000_000,
        tau: float = 0.01,
        gamma: float = 0.99,
        gradient_steps: int = 1,
        action_noise: ActionNoise | None = None,
        replay_buffer_class: type[ReplayBuffer] | None = None,
        replay_buffer_kwargs: dict[str, Any] | None = None,
        precision: Precision = "auto",
        stats_window_size: int = 100,
        tensorboard_log: str | None = None,
        policy_kwargs: dict[str, Any] | None = None,
        verbose: int = 0,
        seed: int | None = None,
        device: torch.device | str = "auto",
        _init_setup_model: bool = True,
    ) -> None:
        super().__init__(
            policy,
            env,
            learning_rate,
            buffer_size,
            learning_starts,
            batch_size,
            tau,
            gamma,
            train_freq,
            gradient_steps,
            action_noise,
            replay_buffer_class,
            replay_buffer_kwargs,
            n_steps=n_steps,
            policy_kwargs=policy_kwargs,
            stats_window_size=stats_window_size,
            tensorboard_log=tensorboard_log,
            verbose=verbose,
            device=device,
            seed=seed,
            support_multi_env=True,
            sde_support=False,
            supported_action_spaces=(spaces.Box,),
        )
        self.precision = precision
        if _init_setup_model:
            self._setup_model()

    def _setup_model(self) -> None:
        super()._setup_model()
        skip_repeated_mode_changes(self.policy)
        #: The format that the updates really use: `fp32` or `bf16`.
        self.active_precision = resolve_precision(self.precision, self.device)

    @abstractmethod
    def _step(self, batch: ReplayBufferSamples, bootstrap: Tensor) -> dict[str, Tensor]:
        """One gradient step. A value's target is `batch.rewards + bootstrap * next value`."""

    def _scheduled_optimizers(self) -> list[torch.optim.Optimizer]:
        """Those that follow `learning_rate`."""
        return [self.policy.actor_optimizer, self.policy.critic_optimizer]

    def train(self, gradient_steps: int, batch_size: int = 256) -> None:
        self.policy.set_training_mode(True)
        self._update_learning_rate(self._scheduled_optimizers())
        self._take_steps(gradient_steps, lambda _: self._sample_and_step(batch_size))

    def _sample_and_step(self, batch_size: int) -> dict[str, Tensor]:
        assert self.replay_buffer is not None
        batch = self.replay_buffer.sample(batch_size, env=self._vec_normalize_env)
        bootstrap = (1 - batch.dones) * (self.gamma if batch.discounts is None else batch.discounts)
        is_reduced = self.active_precision == "bf16"
        # Autocast's cache would go on serving the weights from before an optimizer's step.
        with torch.autocast(self.device.type, torch.bfloat16, is_reduced, cache_enabled=False):
            return {name: value.detach() for name, value in self._step(batch, bootstrap).items()}

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        optimizers = [f"policy.{name}" for name in vars(self.policy) if name.endswith("_optimizer")]
        return ["policy", *optimizers], []

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "active_precision"]
