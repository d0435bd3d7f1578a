"""What an agent may observe beside the task's state or in its place: pure noise, and images."""

from collections.abc import Callable, Sequence
from functools import reduce

import gymnasium
import numpy as np
from gymnasium import spaces

from sb3_mujoco.config.env_options import Pixels
from sb3_mujoco.envs.batch.disturbances import normal_rows
from sb3_mujoco.envs.batch.rows import Rows
from sb3_mujoco.envs.batch.simulator import Start
from sb3_mujoco.envs.distractors.stream import own_stream
from sb3_mujoco.envs.protocols import require_scene
from sb3_mujoco.envs.rendering.opengl import require_opengl
from sb3_mujoco.envs.rendering.scene import find_camera
from sb3_mujoco.errors import ConfigError


class NoiseDimensions:
    """Appends `count` normal numbers, new at every timestep. Each env has its own scale."""

    saved = ("streams",)

    def __init__(self, space: spaces.Space, count: int, scales: Sequence[float]) -> None:
        if not (
            isinstance(space, spaces.Box) and len(space.shape) == 1 and space.dtype.kind == "f"
        ):
            raise ConfigError(
                f"noise_dims needs a vector of real numbers, and the env has {space}."
            )
        self._count, self._scales = count, np.array(scales)[:, None]
        self.streams = [own_stream(None, "noise") for _ in scales]
        unbounded = np.full(count, np.inf, space.dtype)
        low, high = np.append(space.low, -unbounded), np.append(space.high, unbounded)
        self.space = spaces.Box(low, high, dtype=space.dtype.type)

    def start(self, start: Start) -> None:
        if start.seed is not None:
            self.streams[start.index] = own_stream(start.seed, "noise")

    def observed(self, rows: np.ndarray, indices: Sequence[int]) -> np.ndarray:
        noise = self._scales[indices] * normal_rows(self.streams, indices, self._count)
        return np.concatenate((rows, noise), axis=1, dtype=self.space.dtype)


class Camera:
    """One uint8 image per timestep or, with `with_state`, a dict of `pixels` and `state`.

    :param look_at: gives an env that is like the one with that index.
    """

    def __init__(
        self, look_at: Callable[[int], gymnasium.Env], states: spaces.Space, options: Pixels
    ) -> None:
        scene = require_scene(look_at(0))
        require_opengl()
        self._look_at, self._options, self.state_space = look_at, options, states
        named = options.camera
        self._camera = scene.task_camera if named is None else find_camera(scene.model, named)
        count = options.n_channels
        shape = (count, *options.size) if options.channels_first else (*options.size, count)
        self.space: spaces.Space = spaces.Box(0, 255, shape, np.uint8)
        if options.with_state:
            self.space = spaces.Dict(pixels=self.space, state=states)
        #: The observations that the latest images stand for.
        self.states: Rows = None

    def observed(self, rows: Rows, indices: Sequence[int]) -> Rows:
        self.states, images = rows, np.array([self.image(index) for index in indices])
        return {"pixels": images, "state": rows} if self._options.with_state else images

    def image(self, index: int) -> np.ndarray:
        options, scene = self._options, require_scene(self._look_at(index))
        (height, width), fineness = options.size, options.antialias or 1
        view = width * fineness, height * fineness, self._camera
        if options.n_channels == 3:
            image = scene.render(*view, fast=options.quality == "fast")
        else:
            image = scene.render_with_depth(
                *view, options.max_depth, fast=options.quality == "fast"
            )
            image = image[..., -options.n_channels :]
        if fineness > 1:
            rows = image.reshape(height, fineness, -1).sum(axis=1, dtype=np.uint16)
            blocks = rows.reshape(height, width, fineness, -1)
            sums = reduce(np.add, np.moveaxis(blocks, 2, 0))  # It is quicker than `sum` here.
            image = (sums // fineness**2).astype(np.uint8)
        return image.transpose(2, 0, 1) if options.channels_first else image
