"""The parts of a gradient step with autograd."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from sb3_mujoco.algorithms.updates.eager.adam import clear_faded_moments


def minimize(*pairs: tuple[Tensor, torch.optim.Optimizer]) -> None:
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
def polyak_update(target: nn.Module, source: nn.Module, tau: float) -> None:
    """Move `target` the share `tau` of the way to `source`."""
    weights: Sequence[list[Tensor]] = [list(module.parameters()) for module in (target, source)]
    torch._foreach_lerp_(weights[0], weights[1], tau)
