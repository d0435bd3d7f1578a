"""MP4 and GIF files that play in real time."""

import contextlib
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

import gymnasium
import imageio_ffmpeg
import numpy as np
from stable_baselines3.common.vec_env import VecEnv

from sb3_mujoco.errors import InputError, RenderError, StorageError
from sb3_mujoco.processes import start_child
from sb3_mujoco.runs.files import atomically

_TARGET_FPS = 30
_ENCODINGS = {
    # Players need yuv420p, which needs even sides.
    ".mp4": "-vf pad=ceil(iw/2)*2:ceil(ih/2)*2 -c:v libx264 -pix_fmt yuv420p -movflags +faststart",
    ".gif": "-vf split[a][b];[a]palettegen[p];[b][p]paletteuse=dither=none",
}


def check_video_path(path: Path) -> None:
    if path.suffix.lower() not in _ENCODINGS:
        raise InputError(f"Cannot write a video to '{path}'. End its name with .mp4 or .gif.")


def draw(env: VecEnv) -> np.ndarray:
    try:
        image = env.get_images()[0]
    except gymnasium.error.DependencyNotInstalled as error:
        raise RenderError(f"This env cannot be recorded: {error}") from None
    if image is None:
        raise RenderError("This env draws no images, so it cannot be recorded.")
    return image


def timesteps_per_second(env: VecEnv) -> float:
    return cast("float", env.unwrapped.metadata.get("render_fps") or _TARGET_FPS)


@contextmanager
def recording(env: VecEnv, path: Path) -> Iterator[Callable[[], bool]]:
    """Yields a function to call before each step of `env`. The file appears when the block ends.

    Only every k-th timestep is drawn, which brings the video to about 30 images per second.
    """
    check_video_path(path)
    rate = timesteps_per_second(env)
    stride = max(1, round(rate / _TARGET_FPS))
    with atomically(path) as draft, contextlib.ExitStack() as cleanup:
        encoder: _Encoder | None = None
        timesteps = 0

        def capture() -> bool:
            nonlocal encoder, timesteps
            if timesteps % stride == 0:
                image = draw(env)
                if encoder is None:
                    encoder = _Encoder(draft, image.shape, rate / stride)
                    cleanup.push(encoder.close)
                encoder.write(image)
            timesteps += 1
            return True

        yield capture


class _Encoder:
    """The ffmpeg program that imageio-ffmpeg ships, fed with RGB images."""

    def __init__(self, path: Path, shape: tuple[int, ...], fps: float) -> None:
        source = f"-f rawvideo -pix_fmt rgb24 -s {shape[1]}x{shape[0]} -r {fps} -i -"
        options = f"-loglevel error {source} {_ENCODINGS[path.suffix.lower()]}".split()
        command = [imageio_ffmpeg.get_ffmpeg_exe(), *options, f"file:{path}"]
        self._process = start_child(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE)

    def write(self, image: np.ndarray) -> None:
        assert self._process.stdin is not None
        with contextlib.suppress(OSError):  # `close` reports why ffmpeg stopped.
            self._process.stdin.write(np.asarray(image, dtype=np.uint8).tobytes())

    def close(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure:
            self._process.kill()
        complaint = self._process.communicate()[1]
        if self._process.returncode and not failure:
            raise StorageError(f"Cannot write the video: {complaint.decode(errors='replace')}")
