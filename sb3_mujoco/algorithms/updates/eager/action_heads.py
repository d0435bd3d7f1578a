"""PPO's action distributions, with their gradients. B rows, A actions, O outputs of the network."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

_HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)


class Evaluation(NamedTuple):
    log_prob: Tensor  # [B, 1]
    entropy: Tensor  # the mean over the rows
    #: (dL/d(log_prob) [B, 1], dL/d(entropy)) -> dL/d(head) [B, O]
    backward: Callable[[Tensor, float], Tensor]


class GaussianHead:
    """The network gives the means. `log_std` [A] is a parameter of its own."""

    def __init__(self, log_std: Tensor, log_std_gradient: Tensor) -> None:
        self._log_std, self._log_std_gradient = log_std, log_std_gradient

    def sample(self, head: Tensor, noise: Tensor | None) -> Tensor:
        if noise is None:
            return head
        return torch.addcmul(head, noise, self._log_std.exp())

    def evaluate(self, head: Tensor, actions: Tensor) -> Evaluation:
        """With z = (a - mean) / std: log_prob = -sum(z^2 / 2 + log_std + log(2 pi) / 2).

        d(log_prob)/d(mean) = z / std      d(log_prob)/d(log_std) = z^2 - 1
        d(entropy)/d(log_std) = 1
        """
        std, n_actions = self._log_std.exp(), head.shape[1]
        z = (actions - head).div_(std)
        squares = z * z
        constant = self._log_std.sum().add_(n_actions * _HALF_LOG_2PI)

        def backward(d_log_prob: Tensor, d_entropy: float) -> Tensor:
            torch.sum(squares.sub_(1).mul_(d_log_prob), 0, out=self._log_std_gradient)
            self._log_std_gradient.add_(d_entropy)
            return z.div_(std).mul_(d_log_prob)

        log_prob = squares.sum(1, keepdim=True).mul_(-0.5).sub_(constant)
        return Evaluation(log_prob, constant + n_actions / 2, backward)


class CategoricalHead:
    """The network gives the logits of each dimension's choices, end to end."""

    def __init__(self, sizes: Sequence[int]) -> None:
        self._sizes = list(sizes)
        # Neighbours with as many choices are worked on as one block: (dimensions, choices).
        self._blocks = [(len(list(run)), size) for size, run in itertools.groupby(sizes)]

    def sample(self, head: Tensor, noise: Tensor | None) -> Tensor:
        """The highest probability over exponential noise is a draw, as in `torch.multinomial`."""
        parts = head.split(self._sizes, dim=1)
        if noise is None:
            return torch.stack([logits.argmax(1) for logits in parts], dim=1)
        pairs = zip(parts, noise.split(self._sizes, dim=1), strict=True)
        return torch.stack([(logits.softmax(1) / draws).argmax(1) for logits, draws in pairs], 1)

    def evaluate(self, head: Tensor, actions: Tensor) -> Evaluation:
        """For each dimension, with p = softmax(logits) and H = -sum(p log p):

        d(log_prob)/d(logits) = one_hot(a) - p      dH/d(logits) = -p (log p + H)
        """
        size = len(head)
        logits = head.split([count * choices for count, choices in self._blocks], dim=1)
        chosen = actions.long()[..., None].split([count for count, _ in self._blocks], dim=1)
        log_ps = [
            x.reshape(size, *shape).log_softmax(2)
            for x, shape in zip(logits, self._blocks, strict=True)
        ]
        ps = [log_p.exp() for log_p in log_ps]
        entropies = [-(p * log_p).sum(2, keepdim=True) for p, log_p in zip(ps, log_ps, strict=True)]

        def backward(d_log_prob: Tensor, d_entropy: float) -> Tensor:
            pull, blocks = d_log_prob[:, None], []
            for p, log_p, entropy, index in zip(ps, log_ps, entropies, chosen, strict=True):
                gradient = (log_p + entropy).mul_(-d_entropy / size).sub_(pull).mul_(p)
                blocks.append(gradient.scatter_add_(2, index, pull.expand_as(index)).flatten(1))
            return torch.cat(blocks, dim=1)

        picked = [log_p.gather(2, index) for log_p, index in zip(log_ps, chosen, strict=True)]
        return Evaluation(
            torch.cat(picked, 1).sum(1), torch.cat(entropies, 1).sum() / size, backward
        )
