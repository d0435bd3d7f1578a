"""DAgger: a student acts, and learns what its teacher would have done in its place.

Ross, Gordon and Bagnell, "A Reduction of Imitation Learning and Structured Prediction to No-Regret
Online Learning", arXiv 1011.0686.
"""

import itertools
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from stable_baselines3.common.noise import ActionNoise
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import GymEnv, Schedule
from torch import Tensor, nn
from torch.nn import functional

from sb3_mujoco.algorithms.base.autograd import AutogradAlgorithm
from sb3_mujoco.algorithms.base.off_policy import OffPolicy
from sb3_mujoco.algorithms.nn.autograd_policy import AutogradPolicy
from sb3_mujoco.algorithms.nn.image_features import Features
from sb3_mujoco.algorithms.nn.normalized_layers import RunningNorm, with_batch_statistics
from sb3_mujoco.algorithms.nn.training import minimize
from sb3_mujoco.algorithms.replay.choice import with_frame_count
from sb3_mujoco.algorithms.replay.transitions import Transitions


class StudentPolicy(AutogradPolicy):
    """:param channels: of each convolution, for images.
    :param features_dim: the numbers that an image becomes.
    :param n_frames: in a stack of images. It is found from the env.
    """

    def __init__(
        self,
        *args: Any,
        channels: Sequence[int] = (16, 32),
        features_dim: int = 64,
        n_frames: int = 1,
        **kwargs: Any,
    ) -> None:
        self.channels, self.features_dim, self.n_frames = channels, features_dim, n_frames
        super().__init__(*args, **kwargs)

    def build(self) -> None:
        if not isinstance(self.net_arch, list | tuple):
            raise ValueError("net_arch is one list of widths: a student has no critic.")
        self.encoder = Features(
            self.observation_space, self.n_frames, self.channels, self.features_dim
        )
        sizes = [self.encoder.size, *self.net_arch]
        self.actor = nn.Sequential(RunningNorm(sizes[0], 1e-3))
        for before, width in itertools.pairwise(sizes):
            self.actor.extend([nn.Linear(before, width), nn.LayerNorm(width), self.activation_fn()])
        self.actor.append(nn.Linear(sizes[-1], self.n_actions))
        self.optimizer = self.new_optimizer(self.parameters())
        self.eval()

    def set_training_mode(self, mode: bool) -> None:
        """It has none: the loss asks for a batch's statistics itself."""
        self.eval()

    def act(self, observations: Tensor, deterministic: bool) -> Tensor:
        return self.actor(self.encoder(observations)).clamp(-1, 1)


class Distill(AutogradAlgorithm):
    """Its env must have `teacher_actions`, as that of a run with a `teacher` does.

    The replay buffer stores those, and not what the env was given.

    :param teacher_fades: the share of the run over which the teacher hands over to the student.
    :param shift: the most pixels by which an image is moved each way.
    """

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {"StudentPolicy": StudentPolicy}
    policy: StudentPolicy
    # It needs no autocast: as in SAC, the compiler rounds the large products.
    _resolve_precision, _step_on_batch = OffPolicy._resolve_precision, OffPolicy._step_on_batch

    def __init__(
        self,
        policy: str | type[StudentPolicy],
        env: GymEnv | str,
        learning_rate: float | Schedule = 1e-3,
        *,
        learning_starts: int = 1000,
        batch_size: int = 64,
        teacher_fades: float = 0.1,
        shift: int = 1,
        **kwargs: Any,
    ) -> None:
        self.teacher_fades, self.shift = teacher_fades, shift
        super().__init__(
            policy,
            env,
            learning_rate,
            learning_starts=learning_starts,
            batch_size=batch_size,
            **kwargs,
        )

    def _setup_model(self) -> None:
        self.policy_kwargs = with_frame_count(self)
        super()._setup_model()

    def gradient_step(self, batch: Transitions) -> dict[str, Tensor]:
        loss = self.imitation_loss(batch)
        minimize((loss, self.policy.optimizer))
        return {"imitation_loss": loss}

    def imitation_loss(self, batch: Transitions) -> Tensor:
        """Large errors count only linearly, since the student cannot always know what to do."""
        features = self.policy.encoder(batch.observations, self.shift)
        actions = with_batch_statistics(self.policy.actor, features)
        errors = functional.smooth_l1_loss(actions, batch.actions, reduction="none", beta=0.2)
        return batch.weighted_mean(errors.mean(1, keepdim=True))

    def _sample_action(
        self, learning_starts: int, action_noise: ActionNoise | None = None, n_envs: int = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        if (wanted := getattr(self.env, "teacher_actions", None)) is None:
            raise ValueError(
                "It has no teacher. Train it with --teacher RUN, or `teacher=` in Python."
            )
        actions, _ = super()._sample_action(learning_starts, action_noise, n_envs)
        done = 1 - self._current_progress_remaining
        is_taught = np.random.random(n_envs) * self.teacher_fades > done
        is_taught |= self.num_timesteps < learning_starts
        actions[is_taught] = wanted[is_taught]
        return actions, self.policy.scale_action(wanted)
