"""The networks of DrQ-v2 and SAC-AE. B images, F features, A actions, E critics.

Under autocast the convolutions and hidden layers run in bf16. What leaves a network is fp32.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
from stable_baselines3.common.torch_layers import create_mlp
from torch import Tensor, nn

from sb3_mujoco.algorithms.nn.images import centered
from sb3_mujoco.compiler.tracing.recorder import is_tracing

_KERNEL = 3
# The allocator reuses blocks of this size, and gets larger ones from the system page by page.
_BYTES_PER_CHUNK = 12_000_000


class Encoder(nn.Module):
    """3x3 convolutions with ReLU: uint8 images [B, C, H, W] -> features [B, F]."""

    def __init__(self, shape: Sequence[int], channels: int, strides: Sequence[int]) -> None:
        super().__init__()
        #: [channels, height, width] of the image, and after each convolution.
        self.shapes = [tuple(shape)]
        self.convolutions: Any = nn.ModuleList()
        for stride in strides:
            n_inputs, *sides = self.shapes[-1]
            padding = int(min(sides) < _KERNEL)  # Only tiny images need any.
            self.convolutions.append(nn.Conv2d(n_inputs, channels, _KERNEL, stride, padding))
            sides = [(side + 2 * padding - _KERNEL) // stride + 1 for side in sides]
            self.shapes.append((channels, *sides))
        self.n_features = math.prod(self.shapes[-1])

    def forward(self, images: Tensor) -> Tensor:
        return torch.cat([self._encode(chunk) for chunk in chunks(images, self.shapes)])

    def _encode(self, images: Tensor) -> Tensor:
        maps = centered(images)
        for convolution in self.convolutions:
            maps = convolution(maps).relu_()
        return maps.permute(0, 2, 3, 1).flatten(1)  # in the order of memory, so without a copy


class Decoder(nn.Module):
    """The mirror image of an encoder: latents [B, L] -> centered images [B, C, H, W]."""

    def __init__(self, n_latents: int, encoder: Encoder) -> None:
        super().__init__()
        self._shapes = encoder.shapes
        self.linear = nn.Linear(n_latents, encoder.n_features)
        self.convolutions = nn.ModuleList(
            nn.ConvTranspose2d(c.out_channels, c.in_channels, _KERNEL, c.stride, c.padding)
            for c in reversed(list(encoder.convolutions))
        )

    def forward(self, latents: Tensor) -> Tensor:
        features = chunks(self.linear(latents), self._shapes)
        return torch.cat([self._decode(chunk) for chunk in features]).float()

    def _decode(self, features: Tensor) -> Tensor:
        *larger, (channels, *sides) = self._shapes
        maps = features.view(-1, *sides, channels).permute(0, 3, 1, 2)
        for convolution, shape in zip(self.convolutions, reversed(larger), strict=True):
            maps = convolution(maps.relu(), output_size=shape[1:])
        return maps


def chunks(batch: Tensor, shapes: Sequence[Sequence[int]]) -> Sequence[Tensor]:
    """On a CPU, parts of `batch` for which the largest of the maps of these `shapes` is small."""
    if not batch.is_cpu or torch.compiler.is_exporting() or is_tracing():
        return [batch]
    size = max(1, _BYTES_PER_CHUNK // (4 * max(map(math.prod, shapes))))
    return batch.chunk(math.ceil(len(batch) / size))


class Trunk(nn.Module):
    """Features [B, F] -> latents [B, L] from -1 to 1."""

    def __init__(self, n_features: int, n_latents: int) -> None:
        super().__init__()
        self.linear = nn.Linear(n_features, n_latents)
        self.norm = nn.LayerNorm(n_latents)

    def forward(self, features: Tensor) -> Tensor:
        return self.norm(self.linear(features).float()).tanh()


class Head(nn.Module):
    """A multilayer perceptron whose last layer is always fp32."""

    def __init__(
        self, n_inputs: int, n_outputs: int, widths: list[int], activation: type[nn.Module]
    ) -> None:
        super().__init__()
        *hidden, last = create_mlp(n_inputs, n_outputs, widths, activation)
        self.hidden, self.last = nn.Sequential(*hidden), last

    def forward(self, rows: Tensor) -> Tensor:
        rows = self.hidden(rows).float()
        with torch.autocast(rows.device.type, enabled=False):
            return self.last(rows)


class Critics(nn.Module):
    """Q functions on one trunk."""

    def __init__(self, trunk: Trunk, heads: Sequence[Head]) -> None:
        super().__init__()
        self.trunk = trunk
        self.heads = nn.ModuleList(heads)

    def forward(self, latents: Tensor, actions: Tensor) -> Tensor:
        """The trunk's latents [B, L] and actions [B, A] -> values [E, B, 1]."""
        rows = torch.cat((latents, actions), 1)
        return torch.stack([head(rows) for head in self.heads])
