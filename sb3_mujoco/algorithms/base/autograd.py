"""The base of agents that bring their own networks and losses."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from gymnasium import spaces
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.noise import ActionNoise
from stable_baselines3.common.type_aliases import GymEnv, Schedule
from torch import Tensor

from sb3_mujoco.algorithms.base.replay_learner import ReplayLearner
from sb3_mujoco.algorithms.nn.autograd_policy import AutogradPolicy
from sb3_mujoco.algorithms.nn.precision import Precision, resolve_precision
from sb3_mujoco.algorithms.replay.n_step import NStepDictReplayBuffer
from sb3_mujoco.algorithms.replay.transitions import Transitions


class AutogradAlgorithm(ReplayLearner):
    """An off-policy agent for continuous actions, of which a subclass writes one gradient step.

    The subclass names its `AutogradPolicy` in `policy_aliases`. It gets SB3's arguments, `learn`,
    n-step replay of states or images, logging, and the saving of all the policy's optimizers.

    :param precision: `bf16` runs `gradient_step` under autocast. `auto` does so where the hardware
        has bf16 and the class sets `supports_bf16`.
    """

    #: Whether the networks keep what needs it, such as their last layers, in fp32 under autocast.
    supports_bf16: ClassVar[bool] = False
    policy: AutogradPolicy

    def __init__(
        self,
        policy: str | type[AutogradPolicy],
        env: GymEnv | str,
        learning_rate: float | Schedule = 3e-4,
        *,
        learning_starts: int = 100,
        batch_size: int = 256,
        train_freq: int | tuple[int, str] = 1,
        n_steps: int = 1,
        buffer_size: int = 1_000_000,
        tau: float = 0.01,
        gamma: float = 0.99,
        gradient_steps: int = 1,
        action_noise: ActionNoise | None = None,
        replay_buffer_class: type[ReplayBuffer] | None = None,
        replay_buffer_kwargs: dict[str, Any] | None = None,
        kept_share: float = 0.0,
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
            kept_share=kept_share,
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
        #: A class with a fast path has taken it by now.
        self.precision: Precision = vars(self).get("precision", precision)
        if _init_setup_model:
            self._setup_model()

    @abstractmethod
    def gradient_step(self, batch: Transitions) -> Mapping[str, Tensor | float]:
        """Learn from one batch. The numbers that it returns are logged under `train/`."""

    def scheduled_optimizers(self) -> list[torch.optim.Optimizer]:
        """Those that follow `learning_rate`: by default all of the policy's."""
        return list(self.policy.optimizers().values())

    def _setup_model(self) -> None:
        is_dict = isinstance(self.observation_space, spaces.Dict)
        if (
            is_dict and self.n_steps > 1 and self.replay_buffer_class is None
        ):  # SB3 would refuse it.
            self.replay_buffer_class = NStepDictReplayBuffer
            self.replay_buffer_kwargs.update(n_steps=self.n_steps, gamma=self.gamma)
            self.n_steps = 1
        super()._setup_model()
        is_open = self.precision == "auto" and not self.supports_bf16
        #: The format that the updates really use: `fp32` or `bf16`.
        self.active_precision: str = resolve_precision(
            "fp32" if is_open else self.precision, self.device
        )

    def train(self, gradient_steps: int, batch_size: int = 256) -> None:
        self.policy.set_training_mode(True)
        self._update_learning_rate(self.scheduled_optimizers())
        is_reduced = self.active_precision == "bf16"
        # Autocast's cache would go on serving the weights from before an optimizer's step.
        with torch.autocast(self.device.type, torch.bfloat16, is_reduced, cache_enabled=False):
            self._take_autograd_steps(
                gradient_steps, batch_size, lambda batch, _: self.gradient_step(batch)
            )

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        return ["policy", *(f"policy.{name}" for name in self.policy.optimizers())], []

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "active_precision"]
