"""The critics' losses, each with its gradient. E critics, B transitions, Q quantiles, T targets."""

import torch
from torch import Tensor


def squared_error(outputs: Tensor, targets: Tensor, weight: float) -> tuple[Tensor, Tensor]:
    """L = weight * sum_e mean((Q_e - y)^2) and dL/dQ, for outputs [E, B, 1] and targets [B, 1]."""
    errors = outputs - targets
    gradient = errors * (2 * weight / len(targets))
    return errors.mul_(gradient).sum().mul_(0.5), gradient


def quantile_huber(outputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """The mean quantile Huber loss and dL/d(outputs), for outputs [E, B, Q] and targets [B, T].

    For each pair, with e = target - output, c = clamp(e, -1, 1) and the quantile's level tau:
        -d(loss)/d(output) = |tau - (e < 0)| * c = (tau - 1/2) |c| + c / 2
        loss = that * (e - c / 2)
    """
    n_quantiles = outputs.shape[2]
    levels = (torch.arange(n_quantiles, device=outputs.device) + 0.5) / n_quantiles
    # As [Q, T, E, B], in which the sums over T run along whole rows of memory.
    errors = targets.T.contiguous()[:, None] - outputs.permute(2, 0, 1).contiguous()[:, None]
    clamped = errors.clamp(-1, 1)
    errors.sub_(clamped, alpha=0.5)
    pulls = torch.addcmul(clamped, clamped.abs(), (2 * levels - 1).view(-1, 1, 1, 1), out=clamped)
    scale = 0.5 / errors.numel()
    loss = torch.dot(pulls.flatten(), errors.flatten()) * scale
    return loss, pulls.sum(1).mul_(-scale).permute(1, 2, 0)
