"""What the updates of SAC, TQC, TD3 and DDPG have in common. E critics, B transitions."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from sb3_mujoco.algorithms.replay.sampler import Batch
from sb3_mujoco.algorithms.updates.eager.adam import FlatAdam
from sb3_mujoco.algorithms.updates.eager.matmul import Matmul
from sb3_mujoco.algorithms.updates.eager.mlp import EnsembleMLP
from sb3_mujoco.algorithms.updates.interface import Launch, Phase, ReplayUpdate
from sb3_mujoco.algorithms.updates.problems import ReplayProblem


class ActorCriticUpdate(ReplayUpdate):
    def __init__(self, problem: ReplayProblem, matmul: Matmul, launch: Launch) -> None:
        super().__init__(problem)
        self._launch = launch
        self._device, self._tau = problem.device, problem.settings.tau
        self._actor = EnsembleMLP(problem.actor, 1, problem.activation, matmul)
        self._critics, self._target_critics = (
            EnsembleMLP(layers, problem.n_critics, problem.activation, matmul)
            for layers in (problem.critics, problem.target_critics)
        )
        rates = self.learning_rates
        self._actor_adam = FlatAdam(problem.optimizers[0], self._actor.flat, rates[0])
        self._critic_adam = FlatAdam(problem.optimizers[1], self._critics.flat, rates[1])
        self._slots = [
            (Batch(*fields), noise, losses)
            for *fields, noise, losses in zip(
                *self.inputs.batches, self.inputs.noise, self.losses, strict=True
            )
        ]

    @torch.inference_mode()
    def act(self, observations: np.ndarray, noise: Tensor | None) -> np.ndarray:
        head = self._actor.act(torch.from_numpy(observations).to(self._device))
        return self._actions(head, noise).cpu().numpy()

    def _run(self, phases: Sequence[Phase]) -> None:
        self._launch(tuple(phases), lambda: self._take_steps(phases))

    @torch.inference_mode()
    def _take_steps(self, phases: Sequence[Phase]) -> None:
        for phase, (batch, noise, row) in zip(phases, self._slots, strict=False):
            losses = self._step(batch, noise, phase)
            torch.stack(losses, out=row[: len(losses)])

    @abstractmethod
    def _actions(self, head: Tensor, noise: Tensor | None) -> Tensor:
        """From the actor's outputs, for acting."""

    @abstractmethod
    def _step(self, batch: Batch, noise: Tensor, phase: Phase) -> list[Tensor]:
        """One gradient step. Returns as many of `REPLAY_LOSSES` as it has."""

    @abstractmethod
    def _critic_loss(self, outputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """The loss, and its gradient with respect to `outputs` [E, B, O]."""

    def _target_outputs(self, batch: Batch, next_actions: Tensor) -> Tensor:
        next_observations = batch.observations[len(next_actions) :]
        return self._target_critics.forward(torch.cat((next_observations, next_actions), 1)).output

    def _step_critics(self, observations: Tensor, actions: Tensor, targets: Tensor) -> Tensor:
        trace = self._critics.forward(torch.cat((observations, actions), 1))
        loss, gradient = self._critic_loss(trace.output, targets)
        self._critics.backward(trace, gradient)
        self._critic_adam.step()
        return loss

    def _polyak_update(self, target: EnsembleMLP, source: EnsembleMLP) -> None:
        target.flat.values.lerp_(source.flat.values, self._tau)
