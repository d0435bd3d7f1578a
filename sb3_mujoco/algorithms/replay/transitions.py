"""What a loss is computed from."""

from typing import NamedTuple

from torch import Tensor

from sb3_mujoco.algorithms.replay.n_step import each_part


class Transitions(NamedTuple):
    """B transitions of up to n steps each. A value's target is `rewards + bootstrap * V(next)`."""

    #: [B, ...]: normalized float32 states or uint8 images, or a dict of those.
    observations: Tensor
    #: [B, A], from -1 to 1.
    actions: Tensor
    #: [B, 1]: the discounted sum over the steps.
    rewards: Tensor
    next_observations: Tensor
    #: [B, 1]: gamma to the power of the number of steps, or 0 after a termination.
    bootstrap: Tensor
    #: [B]: where each is stored, as row * n_envs + env. None if the buffer samples in its own way.
    indices: Tensor | None = None
    #: [B, 1]: the importance weights. They are 1 unless the buffer draws by priority.
    weights: Tensor | float = 1.0
    #: [B, 1]: what `report_errors` writes to, if the buffer asks for it.
    errors: Tensor | None = None

    def report_errors(self, errors: Tensor) -> None:
        """Hand the size of each transition's error back to a buffer that has priorities."""
        if self.errors is not None:
            self.errors.copy_(errors.detach().abs().reshape(-1, 1))

    def weighted_mean(self, losses: Tensor, errors: Tensor | None = None) -> Tensor:
        """Of `losses` [B, 1]. It reports the `errors`, or else the losses."""
        self.report_errors(losses if errors is None else errors)
        return (self.weights * losses).mean()

    def squared_errors(self, values: Tensor, targets: Tensor) -> Tensor:
        """The sum over the critics of the mean squared error, for values [critics, B, 1]."""
        errors = values - targets
        return self.weighted_mean((errors * errors).sum(0), errors.detach().abs().mean(0))


def without_doubles(observations: Tensor) -> Tensor:
    """Gymnasium's MuJoCo tasks give float64, which networks do not take."""
    return each_part(lambda x: x.float() if x.is_floating_point() else x, observations)
