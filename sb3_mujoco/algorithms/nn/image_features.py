"""A small encoder, which turns stacks of images into a few numbers that any network can take."""

from collections.abc import Sequence

import torch
from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space
from torch import Tensor, nn

from sb3_mujoco.algorithms.nn.images import random_shift

Observations = Tensor | dict[str, Tensor]
_FIRST_KERNEL, _KERNEL, _STRIDE = 4, 3, 2
#: A pixel changes far less between frames than it differs from grey.
_GAIN_OF_CHANGES = 2.0
_PREDICTOR_WIDTH = 128


def parts_of(space: spaces.Space) -> dict[str, spaces.Space]:
    return dict(sorted(space.items())) if isinstance(space, spaces.Dict) else {"": space}


def has_images(space: spaces.Space) -> bool:
    return any(map(is_image_space, parts_of(space).values()))


class ImageEncoder(nn.Module):
    """uint8 images [B, C, H, W] -> features [B, F]. Each convolution halves the sides.

    It sees the newest frame, and how the earlier ones differ from it. So what moves stands out.
    """

    def __init__(
        self, shape: Sequence[int], n_frames: int, channels: Sequence[int], size: int
    ) -> None:
        super().__init__()
        (depth, *sides), layers = shape, list[nn.Module]()
        own = depth // n_frames if depth % n_frames == 0 else depth
        is_earlier = (torch.arange(depth) < depth - own).float()[:, None, None]
        self.newest = nn.Buffer(torch.arange(depth) % own + depth - own, persistent=False)
        self.is_earlier = nn.Buffer(is_earlier, persistent=False)
        for place, width in enumerate(channels):
            kernel = min(_KERNEL if place else _FIRST_KERNEL, *sides)
            layers += [nn.Conv2d(depth, width, kernel, _STRIDE), nn.ReLU()]
            depth, sides = width, [(side - kernel) // _STRIDE + 1 for side in sides]
        self.convolutions = nn.Sequential(*layers)
        self.linear, self.norm = nn.Linear(depth * sides[0] * sides[1], size), nn.LayerNorm(size)

    def forward(self, images: Tensor) -> Tensor:
        base = self.is_earlier * images.index_select(1, self.newest) + 128 * (1 - self.is_earlier)
        maps = (images - base) * ((1 + (_GAIN_OF_CHANGES - 1) * self.is_earlier) / 64)
        return self.norm(self.linear(self.convolutions(maps).flatten(1))).tanh()


class Features(nn.Module):
    """Observations of any Box, or of a Dict of them, as one row each. Images are encoded."""

    def __init__(
        self, space: spaces.Space, n_frames: int, channels: Sequence[int], size: int
    ) -> None:
        super().__init__()
        self._keys, self.size, encoders = list(parts_of(space)), 0, list[nn.Module]()
        #: The columns of a row that come from images.
        self.of_images: list[slice] = []
        for part in parts_of(space).values():
            if not isinstance(part, spaces.Box):
                raise ValueError(f"it learns from vectors of numbers and from images, not {space}.")
            is_image = is_image_space(part)
            encoders.append(
                ImageEncoder(part.shape, n_frames, channels, size) if is_image else nn.Identity()
            )
            self.of_images += [slice(self.size, self.size + size)] * is_image
            self.size += size if is_image else spaces.flatdim(part)
        self.encoders = nn.ModuleList(encoders)

    def forward(self, observations: Observations, shift: int = 0) -> Tensor:
        """:param shift: the most pixels by which each image is moved at random."""
        parts, rows = observations if isinstance(observations, dict) else {"": observations}, []
        for key, encoder in zip(self._keys, self.encoders, strict=True):
            x = parts[key]
            is_image = isinstance(encoder, ImageEncoder)
            rows.append(
                encoder(random_shift(x, shift)) if is_image else x.reshape(x.shape[0], -1).float()
            )
        return torch.cat(rows, 1) if rows[1:] else rows[0]


class Predictor(nn.Module):
    """Guesses the features of the next images, from a row of `features` and an action.

    Its loss trains the encoder while all rewards are still 0, and so teach it nothing.
    """

    def __init__(self, features: Features, n_actions: int) -> None:
        super().__init__()
        self._columns = features.of_images
        n_guessed = sum(each.stop - each.start for each in self._columns)
        first = nn.Linear(features.size + n_actions, _PREDICTOR_WIDTH)
        self.layers = nn.Sequential(first, nn.ReLU(), nn.Linear(_PREDICTOR_WIDTH, n_guessed))

    def loss(self, rows: Tensor, actions: Tensor, next_rows: Tensor) -> Tensor:
        """Against standardized targets. Else the encoder would gain by making all images alike."""
        later = torch.cat([next_rows[:, each] for each in self._columns], 1)
        later = later - later.mean(0)
        later = later * (later.square().mean() + 1e-6).rsqrt()
        return (self.layers(torch.cat((rows, actions), 1)) - later).square().mean()
