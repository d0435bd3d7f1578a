"""The training loop of an algorithm that learns from images, around its one gradient step."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.noise import ActionNoise
from stable_baselines3.common.type_aliases import GymEnv, ReplayBufferSamples
from torch import Tensor, nn

from sb3_mujoco.algorithms.parts.adam import clear_faded_moments
from sb3_mujoco.algorithms.parts.precision import Precision, resolve_precision
from sb3_mujoco.algorithms.parts.replay_learner import ReplayLearner
from sb3_mujoco.algorithms.parts.training_mode import skip_repeated_mode_changes
from sb3_mujoco.algorithms.pixels.policy import PixelPolicy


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


def descend(*pairs: tuple[Tensor, torch.optim.Optimizer]) -> None:
    """Step each optimizer down its loss, with all the gradients taken before any step.

    Only an optimizer's own parameters get gradients, so an actor's loss spares the critics' work.
    """
    steps = []
    with torch.autocast(pairs[0][0].device.type, enabled=False):
        for index, (loss, optimizer) in enumerate(pairs):
            parameters = [p for group in optimizer.param_groups for p in group["params"]]
            gradients = torch.autograd.grad(loss, parameters, retain_graph=index < len(pairs) - 1)
            steps.append((optimizer, parameters, gradients))
        for optimizer, parameters, gradients in steps:
            for parameter, gradient in zip(parameters, gradients, strict=True):
                parameter.grad = gradient.contiguous()  # The fused Adam needs the weights' layout.
            optimizer.step()
            optimizer.zero_grad()
            clear_faded_moments(optimizer)


def squared_errors(values: Tensor, targets: Tensor) -> Tensor:
    """The sum over the critics of the mean squared error, for values [E, B, 1]."""
    return (values - targets).square().mean(1).sum()


@torch.no_grad()
def follow(target: nn.Module, source: nn.Module, tau: float) -> None:
    """Move `target` the share `tau` of the way to `source`."""
    weights: Sequence[list[Tensor]] = [list(module.parameters()) for module in (target, source)]
    torch._foreach_lerp_(weights[0], weights[1], tau)
