"""Layers whose outputs are normalized, and whose weights keep their length as they learn."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional

_BATCHES_FOR_STATISTICS = 10_000


class BatchNorm(nn.Module):
    """In training mode it uses the batch's statistics, and moves the running ones towards them."""

    def __init__(
        self, width: int, eps: float, momentum: float, *, keeps_length: bool, shifts: bool = True
    ) -> None:
        super().__init__()
        self.eps, self.momentum, self.keeps_length = eps, momentum, keeps_length
        #: A row of gains and, if it `shifts`, one of shifts.
        self.affine = nn.Parameter(torch.eye(1 + shifts, 1).repeat(1, width))
        self.mean, self.variance = nn.Buffer(torch.zeros(width)), nn.Buffer(torch.ones(width))

    def forward(self, x: Tensor) -> Tensor:
        gain, shift, *_ = *self.affine, None
        return functional.batch_norm(
            x, self.mean, self.variance, gain, shift, self.training, self.momentum, self.eps
        )


class RunningNorm(nn.Module):
    """It always uses its running statistics. In training mode, it moves them first."""

    def __init__(self, width: int, eps: float) -> None:
        super().__init__()
        self.eps, self.running_count = eps, nn.Buffer(torch.zeros(1))
        self.running_mean = nn.Buffer(torch.zeros(width))
        self.running_variance = nn.Buffer(torch.ones(width))

    def forward(self, x: Tensor) -> Tensor:
        mean, variance, rows = self.running_mean, self.running_variance, x.detach()
        if self.training:
            rate = self.running_count.add_(1).reciprocal().clamp(min=1 / _BATCHES_FOR_STATISTICS)
            mean.lerp_(rows.mean(0), rate)
            variance.lerp_((rows - mean).square().mean(0), rate)
        return (x - mean) * (variance + self.eps).rsqrt()


class Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


def with_batch_statistics(network: nn.Module, x: Tensor) -> Tensor:
    """`network(x)` in training mode. At all other times it uses its running statistics."""
    output = network.train()(x)
    network.eval()
    return output


def constrained_rows(network: nn.Module) -> Iterator[tuple[Tensor, float]]:
    """Matrices that are views of its weights, each with the length that its rows keep."""
    for layer in network.modules():
        if isinstance(layer, nn.Linear):
            yield layer.weight.data, 1.0
        elif isinstance(layer, nn.RMSNorm):
            yield layer.weight.data[None], math.sqrt(len(layer.weight))
        elif isinstance(layer, BatchNorm) and layer.keeps_length:
            yield layer.affine.data.view(1, -1), math.sqrt(len(layer.mean))


def project_weights(network: nn.Module) -> None:
    for rows, length in constrained_rows(network):
        rows.mul_(length / rows.norm(dim=1, keepdim=True))
