"""What is done to batches of uint8 images [B, C, H, W] before a network sees them."""

import torch
from torch import Tensor


def random_shift(images: Tensor, limit: int) -> Tensor:
    """Move each image by up to `limit` whole pixels each way, and repeat its border into the gap.

    That is a random crop of the image padded with its border, done as one look-up of whole rows.
    """
    if limit == 0:
        return images
    (size, channels, height, width), device = images.shape, images.device
    down, across = torch.randint(-limit, limit + 1, (2, size, 1, 1), device=device)
    left, right = (images[..., x].expand(-1, -1, -1, limit) for x in (slice(1), slice(-1, None)))
    crops = torch.cat((left, images, right), 3).unfold(3, width, 1)
    rows = (torch.arange(height, device=device) + down).clamp(0, height - 1)
    each = torch.arange(size, device=device)[:, None, None]
    return crops[each, torch.arange(channels, device=device)[:, None], rows, across + limit]


def centered(images: Tensor) -> Tensor:
    """Floats from -0.5 to 0.5."""
    return _as_floats(images).div_(255).sub_(0.5)


def dequantized(images: Tensor, bits: int) -> Tensor:
    """`centered`, but rounded down to `bits` per value, and spread evenly over each level."""
    levels = _as_floats(images >> (8 - bits))
    return levels.add_(torch.rand_like(levels)).div_(2**bits).sub_(0.5)


def _as_floats(images: Tensor) -> Tensor:
    """With the channels last in memory, which convolutions are faster on. Bytes move cheapest."""
    return images.contiguous(memory_format=torch.channels_last).to(torch.float32, copy=True)
