"""The parts of a gradient step."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from sb3_mujoco.compiler.tracing.recorder import is_tracing
from sb3_mujoco.errors import InputError

_Module = TypeVar("_Module", bound=nn.Module)

#: In this many steps, a moment above `_FADED` does not decay to a subnormal number (1e-38).
_CLEARING_INTERVAL, _FADED = 64, 1e-30


def minimize(*pairs: tuple[Tensor, torch.optim.Optimizer]) -> None:
    """For each (loss, optimizer), take one step. All gradients are taken before any step.

    Only an optimizer's own parameters get gradients, so an actor's loss leaves the critics alone.
    """
    gradients = []
    with torch.autocast(pairs[0][0].device.type, enabled=False):
        for index, (loss, optimizer) in enumerate(pairs):
            optimizer.zero_grad()
            if weights := [each for each in _weights_of(optimizer) if each.requires_grad]:
                _one_number(loss).backward(inputs=weights, retain_graph=index < len(pairs) - 1)
            gradients.append([(each, each.grad) for each in weights])
            optimizer.zero_grad()
        for (_, optimizer), found in zip(pairs, gradients, strict=True):
            for weight, gradient in found:
                weight.grad = gradient
            _step(optimizer)


def minimize_clipped(loss: Tensor, policy: Any, max_norm: float) -> None:
    """One step of `policy.optimizer`, with all of the policy's gradients cut to a common length."""
    policy.optimizer.zero_grad()
    _one_number(loss).backward()
    gradients = [each.grad for each in policy.parameters() if each.grad is not None]
    length = torch.stack([gradient.square().sum() for gradient in gradients]).sum().sqrt()
    torch._foreach_mul_(gradients, (max_norm / (length + 1e-6)).clamp(max=1))
    _step(policy.optimizer)


@contextmanager
def undone_if(condition: Tensor, optimizer: torch.optim.Optimizer) -> Iterator[None]:
    """Takes back the optimizer's steps in the block. Unlike an `if` around them, it compiles."""

    def tensors() -> list[Tensor]:
        states = (x for state in optimizer.state.values() for x in state.values())
        return [*_weights_of(optimizer), *(x for x in states if isinstance(x, Tensor))]

    before = {id(x): x.detach().clone() for x in tensors()}
    yield
    for x in tensors():
        x.detach().copy_(torch.where(condition.to(x.device), before.get(id(x), 0), x.detach()))


def _one_number(loss: Tensor) -> Tensor:
    if loss.numel() != 1:
        raise InputError(
            f"A loss must be one number, and this one has the shape {list(loss.shape)}. "
            "Take the .mean() of each term."
        )
    return loss


def _weights_of(optimizer: torch.optim.Optimizer) -> list[Tensor]:
    return [weight for group in optimizer.param_groups for weight in group["params"]]


def _step(optimizer: torch.optim.Optimizer) -> None:
    optimizer.step()
    optimizer.zero_grad()
    if not is_tracing():  # A compiled step has no subnormal numbers.
        _clear_faded_moments(optimizer)


def _clear_faded_moments(optimizer: torch.optim.Optimizer) -> None:
    """Now and then, zeroes Adam's moments that have all but vanished.

    Those of a dead ReLU decay to subnormal numbers, where rounding keeps them for good, and Intel
    CPUs then take 20 to 30 times as long over a step. They are far too small to move a weight.
    Adam's own count says when, so a resumed run clears at the same steps.
    """
    first: dict[str, Tensor] = next(iter(optimizer.state.values()), {})
    is_adam = type(optimizer) in (torch.optim.Adam, torch.optim.AdamW) and "step" in first
    if is_adam and first["exp_avg"].is_cpu and first["step"].item() % _CLEARING_INTERVAL == 0:
        for state in optimizer.state.values():
            for moment in (state["exp_avg"], state["exp_avg_sq"]):
                moment.masked_fill_(moment.abs() < _FADED, 0)


def frozen_copy(module: _Module) -> _Module:
    """A copy that gets no gradients, to serve as a target network."""
    return copy.deepcopy(module).requires_grad_(False)


def polyak_update(target: nn.Module, source: nn.Module, tau: float) -> None:
    """Move `target` the share `tau` of the way to `source`. Buffers are copied whole."""
    move_target(target, source, tau, copied="")


@torch.no_grad()
def move_target(target: nn.Module, source: nn.Module, tau: float, copied: str = "running_") -> None:
    """Only buffers with `copied` in their names are copied: by default those that SB3 copies."""
    weights: list[list[Tensor]] = [list(module.parameters()) for module in (target, source)]
    torch._foreach_lerp_(weights[0], weights[1], tau)
    for (name, old), new in zip(target.named_buffers(), source.buffers(), strict=True):
        if copied in name:
            old.copy_(new)
