"""The parts of a gradient step with autograd."""

import copy
from typing import TypeVar

import torch
from torch import Tensor, nn

_Module = TypeVar("_Module", bound=nn.Module)

#: In this many steps, a moment above the size `FADED` does not decay to a subnormal number (1e-38).
CLEARING_INTERVAL, FADED = 64, 1e-30


def minimize(*pairs: tuple[Tensor, torch.optim.Optimizer]) -> None:
    """For each (loss, optimizer), take one step. All gradients are taken before any step.

    Only an optimizer's own parameters get gradients, so an actor's loss leaves the critics alone.
    """
    steps = []
    with torch.autocast(pairs[0][0].device.type, enabled=False):
        for index, (loss, optimizer) in enumerate(pairs):
            groups = optimizer.param_groups
            if parameters := [p for group in groups for p in group["params"] if p.requires_grad]:
                gradients = torch.autograd.grad(
                    loss, parameters, retain_graph=index < len(pairs) - 1, allow_unused=True
                )
                steps.append((optimizer, parameters, gradients))
        for optimizer, parameters, gradients in steps:
            for parameter, gradient in zip(parameters, gradients, strict=True):
                # The fused Adam needs the weights' layout.
                parameter.grad = None if gradient is None else gradient.contiguous()
            optimizer.step()
            optimizer.zero_grad()
            clear_faded_moments(optimizer)


def clear_faded_moments(optimizer: torch.optim.Optimizer) -> None:
    """To be called after each step. Now and then, zeroes Adam's moments that have all but vanished.

    Those of a dead ReLU decay to subnormal numbers, where rounding keeps them for good, and Intel
    CPUs then take 20 to 30 times as long over a step. They are far too small to move a weight.
    Adam's own count says when, so a resumed run clears at the same steps.
    """
    first: dict[str, Tensor] = next(iter(optimizer.state.values()), {})
    is_adam = type(optimizer) in (torch.optim.Adam, torch.optim.AdamW) and "step" in first
    if is_adam and first["exp_avg"].is_cpu and first["step"].item() % CLEARING_INTERVAL == 0:
        for state in optimizer.state.values():
            for moment in (state["exp_avg"], state["exp_avg_sq"]):
                moment.masked_fill_(moment.abs() < FADED, 0)


def squared_errors(values: Tensor, targets: Tensor) -> Tensor:
    """The sum over the critics of the mean squared error, for values [E, B, 1]."""
    return (values - targets).square().mean(1).sum()


def frozen_copy(module: _Module) -> _Module:
    """A copy that gets no gradients, to serve as a target network."""
    return copy.deepcopy(module).requires_grad_(False)


@torch.no_grad()
def polyak_update(target: nn.Module, source: nn.Module, tau: float) -> None:
    """Move `target` the share `tau` of the way to `source`. Buffers are copied whole."""
    weights: list[list[Tensor]] = [list(module.parameters()) for module in (target, source)]
    torch._foreach_lerp_(weights[0], weights[1], tau)
    for old, new in zip(target.buffers(), source.buffers(), strict=True):
        old.copy_(new)
