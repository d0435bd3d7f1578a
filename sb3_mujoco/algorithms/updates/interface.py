"""What an update is: the gradient steps of one algorithm, over memory that is allocated once.

    update.inputs.noise.normal_()       # the algorithm draws, samples and schedules
    update.step([Phase(actor_due=True, targets_due=True)])
    update.read_losses()

An update reads no counter of the model, draws no random number and holds no Python float that
changes. So a compiled kernel or a recorded CUDA graph can be one, and all take the same steps from
one seed. Shapes: K gradient steps, B transitions, N rows, F features, A actions.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from stable_baselines3.common.buffers import ReplayBuffer
from torch import Tensor

from sb3_mujoco.algorithms.replay.device_rows import upload
from sb3_mujoco.algorithms.replay.sampler import Batch, Sampler
from sb3_mujoco.algorithms.updates.problems import PPOProblem, Problem, ReplayProblem

#: The most gradient steps that one call of `ReplayUpdate.step` takes.
STEPS_PER_CALL = 8
REPLAY_LOSSES = ("critic_loss", "actor_loss", "ent_coef", "ent_coef_loss")
ROLLOUT_LOSSES = (
    "policy_gradient_loss",
    "value_loss",
    "entropy_loss",
    "approx_kl",
    "clip_fraction",
)
#: SB3's PPO stops at this multiple of `target_kl`.
KL_MARGIN = 1.5
#: Carries out a function that works on an update's own memory. Equal keys mean equal work.
Launch = Callable[[Hashable, Callable[[], object]], object]


class Update(ABC):
    """Works in place on the networks and optimizers of a model."""

    def __init__(self, problem: Problem) -> None:
        # In the format in which torch's own Adam takes them on that device.
        dtype = torch.float64 if problem.device.type == "cpu" else torch.float32
        #: One for each of the problem's optimizers.
        self.learning_rates = torch.zeros(
            len(problem.optimizers), dtype=dtype, device=problem.device
        )
        # Between two updates the CPU's caches are cold, and a call of torch costs as much as ten
        # of NumPy.
        self._rates_on_cpu = self.learning_rates.numpy() if self.learning_rates.is_cpu else None

    def set_learning_rates(self, optimizers: Sequence[torch.optim.Optimizer]) -> None:
        rates = np.array([optimizer.param_groups[0]["lr"] for optimizer in optimizers], float)
        if self._rates_on_cpu is None:
            self.learning_rates.copy_(upload(rates, self.learning_rates.device))
        else:
            self._rates_on_cpu[:] = rates

    @abstractmethod
    def act(self, observations: np.ndarray, noise: Tensor | None) -> np.ndarray:
        """The policy's actions for fp32 rows [N, F]. Without `noise`, the likeliest ones."""

    @abstractmethod
    def read_losses(self) -> dict[str, list[float]]:
        """What each gradient step of the latest `step` measured. This waits for a GPU."""


class Phase(NamedTuple):
    """What one gradient step does beside training the critics."""

    actor_due: bool
    targets_due: bool


class ReplayInputs(NamedTuple):
    batches: Batch  # each field with a leading axis of K
    noise: Tensor  # [K, 2, B, A]: for the actions at the observations, and at the next ones


class StepNoise(NamedTuple):
    now: Tensor
    later: Tensor


class ReplayUpdate(Update):
    """For algorithms that learn from a replay buffer. `act` gives actions in [-1, 1]."""

    def __init__(self, problem: ReplayProblem) -> None:
        super().__init__(problem)
        size, device = problem.settings.batch_size, problem.device

        def zeros(*shape: int) -> Tensor:
            return torch.zeros(STEPS_PER_CALL, *shape, device=device)

        actions = zeros(size, problem.n_actions)
        self.inputs = ReplayInputs(
            Batch(zeros(2 * size, problem.n_features), actions, zeros(size, 1), zeros(size, 1)),
            zeros(2, size, problem.n_actions),
        )
        #: Views of `inputs.noise`, which spare each step the indexing.
        self.noise_by_step = [StepNoise(*pair) for pair in self.inputs.noise]
        #: [K, REPLAY_LOSSES]
        self.losses = zeros(len(REPLAY_LOSSES))
        self._names = REPLAY_LOSSES[: problem.n_losses]
        self._latest: Sequence[Phase] = ()
        self._latest_with_actor: Sequence[Phase] = ()

    def sampler(self, buffer: ReplayBuffer) -> Sampler:
        """What fills `inputs.batches` from `buffer`."""
        return Sampler(buffer, on_device=not self.losses.is_cpu)

    def step(self, phases: Sequence[Phase]) -> None:
        """One gradient step for each phase. Step k reads row k of the inputs."""
        self._run(phases)
        self._latest = phases
        if any(phase.actor_due for phase in phases):
            self._latest_with_actor = phases

    @abstractmethod
    def _run(self, phases: Sequence[Phase]) -> None:
        """Take the steps. Only those whose actor is due write more than the first of `losses`."""

    def read_losses(self) -> dict[str, list[float]]:
        rows = self.losses.tolist()
        found = {self._names[0]: [row[0] for row in rows[: len(self._latest)]]}
        due = [rows[k] for k, phase in enumerate(self._latest_with_actor) if phase.actor_due]
        for column, name in enumerate(self._names[1:], 1):
            found[name] = [row[column] for row in due]
        self._latest = self._latest_with_actor = ()
        return {name: values for name, values in found.items() if values}


class Rollout(NamedTuple):
    observations: Tensor  # [N, F]
    actions: Tensor  # [N, A]
    values: Tensor  # [N, 1], like the rest
    log_probs: Tensor
    advantages: Tensor
    returns: Tensor


class RolloutInputs(NamedTuple):
    rollout: Rollout
    order: Tensor  # [N]: the permutation that is cut into minibatches
    limits: Tensor  # the lowest ratio, the highest ratio, and the largest change of a value


class RolloutUpdate(Update):
    """For PPO. The noise of `act` is normal for Box actions, and exponential for each choice."""

    def __init__(self, problem: PPOProblem) -> None:
        super().__init__(problem)
        size, device = problem.settings.rollout_size, problem.device
        widths = (problem.n_features, problem.n_actions, 1, 1, 1, 1)
        self.inputs = RolloutInputs(
            Rollout(*(torch.zeros(size, width, device=device) for width in widths)),
            torch.arange(size, device=device),
            torch.zeros(3, device=device),
        )
        n_minibatches = -(-size // problem.settings.batch_size)
        #: [minibatch, ROLLOUT_LOSSES]
        self.losses = torch.zeros(n_minibatches, len(ROLLOUT_LOSSES), device=device)
        self._n_measured = 0

    def step(self) -> bool:
        """One epoch. False if it was cut short because the policy has moved by `target_kl`."""
        n_taken = self._run()
        self._n_measured = min(n_taken + 1, len(self.losses))
        return n_taken == len(self.losses)

    @abstractmethod
    def _run(self) -> int:
        """Returns the number of gradient steps. A minibatch that stops the epoch has losses too."""

    @abstractmethod
    def values(self, observations: np.ndarray) -> np.ndarray:
        """[N], for fp32 rows [N, F]."""

    @abstractmethod
    def log_probs(self, observations: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """[N], for fp32 rows [N, F] and [N, A]."""

    def read_losses(self) -> dict[str, list[float]]:
        return dict(zip(ROLLOUT_LOSSES, self.losses[: self._n_measured].T.tolist(), strict=True))
