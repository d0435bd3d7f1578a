"""Moving backgrounds. A clip is a function from a timestep to an RGB image."""

import functools
import logging
from collections.abc import Callable
from pathlib import Path
from subprocess import PIPE

import imageio_ffmpeg
import numpy as np

from sb3_mujoco.errors import ConfigError
from sb3_mujoco.processes import start_child

logger = logging.getLogger(__name__)

Clip = Callable[[int], np.ndarray]

_VIDEO_SUFFIXES = ".mp4 .m4v .mov .avi .mkv .webm .gif .mpg .mpeg".split()
_IMAGE_SUFFIXES = ".png .jpg .jpeg .bmp .webp .tif .tiff".split()
_MAX_FRAMES = 1000  # of each video: as many as an episode shows
_N_WAVES, _N_DISCS = 3, 6


def procedural_clip(height: int, width: int, stream: np.random.Generator) -> Clip:
    """Waves of colour that travel, with discs that drift over them."""
    y, x = np.linspace(0, 1, height), np.linspace(0, 1, width)
    directions, speeds = stream.normal(0, 8, (_N_WAVES, 2)), stream.uniform(0.05, 0.3, _N_WAVES)
    phases = np.stack([(a * y[:, None] + b * x).ravel() for a, b in directions], axis=1)
    mean, palette = stream.uniform(70, 185, 3), stream.normal(0, 40, (_N_WAVES, 3))
    starts, velocities = stream.random((_N_DISCS, 2)), stream.normal(0, 0.015, (_N_DISCS, 2))
    radii, colors = stream.uniform(0.04, 0.14, _N_DISCS), stream.integers(0, 256, (_N_DISCS, 3))
    # sin(p + t) = sin p cos t + cos p sin t, so that a frame is one small matrix product.
    basis = np.hstack((np.sin(phases), np.cos(phases), np.ones((len(phases), 1))), dtype=np.float32)

    def frame(timestep: int) -> np.ndarray:
        angles = speeds[:, None] * timestep
        mix = np.vstack(
            (np.cos(angles) * palette, np.sin(angles) * palette, mean), dtype=np.float32
        )
        image = (basis @ mix).clip(0, 255).astype(np.uint8)
        centers = np.abs((starts + velocities * timestep) % 2 - 1)  # They bounce off the edges.
        limits = (radii[:, None] ** 2 - (y - centers[:, :1]) ** 2).astype(np.float32)
        offsets = ((x - centers[:, 1:]) ** 2).astype(np.float32)
        for limit, offset, color in zip(limits, offsets, colors, strict=True):
            image[(offset < limit[:, None]).ravel().nonzero()[0]] = color
        return image.reshape(height, width, 3)

    return frame


def find_media(folder: Path) -> list[Path]:
    """The videos and images in `folder` and below it, in one order on every machine."""
    if not folder.is_dir():
        raise ConfigError(f"There is no folder {folder}. Name one that holds videos or images.")
    files = sorted(
        file
        for file in folder.rglob("*")
        if file.suffix.lower() in _VIDEO_SUFFIXES + _IMAGE_SUFFIXES
        and file.is_file()
        and not any(part.startswith(".") for part in file.relative_to(folder).parts)
    )
    if not files:
        raise ConfigError(
            f"The folder {folder} has no videos or images (.mp4, .gif, .png, .jpg, ...). "
            "Add some, or leave `folder` out for the built-in clips."
        )
    return files


def file_clip(files: list[Path], height: int, width: int, stream: np.random.Generator) -> Clip:
    """One of `files`, from a random frame on and in a loop. An image stands still."""
    first = int(stream.integers(len(files)))
    decoded = (
        _decode(file, file.stat().st_mtime_ns, height, width)
        for file in files[first:] + files[:first]
    )
    if (frames := next((found for found in decoded if len(found)), None)) is None:
        raise ConfigError(f"{files[0]} is not a readable video or image, and no other file is.")
    start = stream.integers(len(frames))
    return lambda timestep: frames[(start + timestep) % len(frames)]


@functools.lru_cache(maxsize=16)
def _decode(file: Path, _modified: int, height: int, width: int) -> np.ndarray:
    """Up to `_MAX_FRAMES` frames, scaled to cover the size and cropped to it."""
    cover = f"scale={width}:{height}:force_original_aspect_ratio=increase,crop={width}:{height}"
    # ffmpeg would read `%d` in an image's name as a pattern, and follow a playlist's addresses.
    is_image = file.suffix.lower() in _IMAGE_SUFFIXES
    source = ["-protocol_whitelist", "file,pipe", "-i", "pipe:" if is_image else f"file:{file}"]
    target = f"-vf format=rgb24,{cover} -frames:v {_MAX_FRAMES} -f rawvideo -pix_fmt rgb24 -"
    command = [imageio_ffmpeg.get_ffmpeg_exe(), "-loglevel", "error", *source, *target.split()]
    with start_child(command, stdin=PIPE, stdout=PIPE, stderr=PIPE) as ffmpeg:
        pixels, _ = ffmpeg.communicate(file.read_bytes() if is_image else b"")
    if ffmpeg.returncode or not pixels:
        logger.warning("%s is not a readable video or image, and is left out.", file)
        return np.empty(0)
    return np.frombuffer(pixels, np.uint8).reshape(-1, height, width, 3)
