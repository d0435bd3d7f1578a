"""The tanh-squashed Gaussian policy of SAC and TQC, with its gradient. B rows, A actions."""

import math
from typing import NamedTuple

import torch
from stable_baselines3.sac.policies import LOG_STD_MAX, LOG_STD_MIN
from torch import Tensor

_EPSILON = 1e-6  # SB3's guard inside the logarithm


class SquashedSample(NamedTuple):
    actions: Tensor  # [B, A]
    log_prob: Tensor  # [B, 1]
    offset: Tensor  # std * noise, [B, A]
    slope: Tensor  # 1 - actions^2, [B, A]
    unclamped: Tensor  # where log_std was inside its limits, [B, A]

    def first_rows(self, count: int) -> "SquashedSample":
        return SquashedSample(*(field[:count] for field in self))


def squashed_actions(head: Tensor, noise: Tensor | None) -> Tensor:
    """Actions [B, A] for acting, from `head` = [mean, log_std] of shape [B, 2A]."""
    mean, log_std = head.chunk(2, dim=1)
    if noise is None:
        return mean.tanh()
    std = log_std.clamp(LOG_STD_MIN, LOG_STD_MAX).exp_()
    return torch.addcmul(mean, std, noise).tanh_()


def squashed_sample(head: Tensor, noise: Tensor) -> SquashedSample:
    """Reparameterized actions and their log-density, from `head` [B, 2A] and `noise` [B, A].

    a = tanh(mean + std * noise)
    log_prob = -sum(noise^2 / 2 + log_std + log(2 pi) / 2 + log(1 - a^2 + epsilon))
    """
    mean, raw_log_std = head.chunk(2, dim=1)
    noise = torch.empty_like(mean).copy_(noise)  # In the head's memory layout, to vectorize.
    log_std = raw_log_std.clamp(LOG_STD_MIN, LOG_STD_MAX)
    offset = log_std.exp().mul_(noise)
    actions = (offset + mean).tanh_()
    slope = 1 - actions * actions
    terms = (slope + _EPSILON).log_().add_(log_std).addcmul_(noise, noise, value=0.5)
    log_prob = -0.5 * math.log(2 * math.pi) * noise.shape[1] - terms.sum(1, keepdim=True)
    return SquashedSample(actions, log_prob, offset, slope, log_std == raw_log_std)


def head_gradient(sample: SquashedSample, d_actions: Tensor, d_log_prob: Tensor) -> Tensor:
    """dL/d(head) [B, 2A], given dL/da [B, A] and dL/d(log_prob), which is the same in every row.

    dL/d(mean) = (dL/da + dL/d(log_prob) * 2a / (1 - a^2 + epsilon)) * (1 - a^2)
    dL/d(log_std) = dL/d(mean) * std * noise - dL/d(log_prob), and 0 where it was clamped
    """
    through_log_prob = sample.actions / (sample.slope + _EPSILON)
    d_mean = torch.addcmul(d_actions, through_log_prob, d_log_prob, value=2).mul_(sample.slope)
    d_log_std = (d_mean * sample.offset).sub_(d_log_prob).mul_(sample.unclamped)
    return torch.cat((d_mean, d_log_std), dim=1)
