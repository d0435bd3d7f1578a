"""The base of agents that bring their own networks and losses."""

from typing import Any, ClassVar

import torch
from gymnasium import spaces
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.noise import ActionNoise
from stable_baselines3.common.type_aliases import GymEnv, Schedule

from sb3_mujoco.algorithms.base.compiled import Log
from sb3_mujoco.algorithms.base.off_policy import OffPolicy
from sb3_mujoco.algorithms.nn.autograd_policy import AutogradPolicy
from sb3_mujoco.algorithms.nn.precision import Precision, resolve_precision
from sb3_mujoco.algorithms.replay.n_step import NStepDictReplayBuffer


class AutogradAlgorithm(OffPolicy):
    """An off-policy agent for continuous actions, of which a subclass writes one gradient step.

    The subclass names its `AutogradPolicy` in `policy_aliases`. It gets SB3's arguments, `learn`,
    n-step replay of states or images, logging, and the saving of all the policy's optimizers.

    :param precision: `bf16` runs `gradient_step` under autocast. `auto` does so where the hardware
        has bf16 and the class sets `supports_bf16`.
    """

    #: Whether the networks keep what needs it, such as their last layers, in fp32 under autocast.
    supports_bf16: ClassVar[bool] = False
    has_stock_update = False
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
        recent_share: float = 0.0,
        recent_span: float = 0.1,
        precision: Precision = "auto",
        fast: bool = True,
        update_kind: str = "auto",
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
            recent_share=recent_share,
            recent_span=recent_span,
            precision=precision,
            fast=fast,
            update_kind=update_kind,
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
        if _init_setup_model:
            self._setup_model()

    def scheduled_optimizers(self) -> list[torch.optim.Optimizer]:
        """Those that follow `learning_rate`: by default all of the policy's."""
        return list(self.policy.optimizers().values())

    def train(self, gradient_steps: int, batch_size: int = 256) -> None:
        super().train(gradient_steps, batch_size)

    def _setup_model(self) -> None:
        is_dict = isinstance(self.observation_space, spaces.Dict)
        if (
            is_dict and self.n_steps > 1 and self.replay_buffer_class is None
        ):  # SB3 would refuse it.
            self.replay_buffer_class = NStepDictReplayBuffer
            self.replay_buffer_kwargs.update(n_steps=self.n_steps, gamma=self.gamma)
            self.n_steps = 1
        super()._setup_model()

    def _resolve_precision(self) -> str:
        is_open = self.precision == "auto" and not self.supports_bf16
        return resolve_precision("fp32" if is_open else self.precision, self.device)

    def _step_on_batch(self) -> Log:
        is_reduced = self.active_precision == "bf16"
        # Autocast's cache would go on serving the weights from before an optimizer's step.
        with torch.autocast(self.device.type, torch.bfloat16, is_reduced, cache_enabled=False):
            return super()._step_on_batch()

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        return ["policy", *(f"policy.{name}" for name in self.policy.optimizers())], []
