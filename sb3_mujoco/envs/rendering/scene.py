"""Images of a MuJoCo simulation, for dm_control and Gymnasium alike."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import mujoco
import numpy as np

from sb3_mujoco.envs.rendering.canvas import Canvas, temporarily
from sb3_mujoco.errors import ConfigError, suggestion

_MAX_GEOMS = 10_000
# As a share of the far plane's. MuJoCo's sky is a cylinder at 0.7, and so is nearer in a wide view.
_SKY_DISTANCE = 0.33
_EXTENTS_OF_DEPTH = 4
_COSTLY_EFFECTS = (mujoco.mjtRndFlag.mjRND_SHADOW, mujoco.mjtRndFlag.mjRND_REFLECTION)


@dataclass(frozen=True)
class Look:
    """How images differ from the model. It applies only while drawing, and never to the physics."""

    #: Values for the model's arrays, by name, and for its textures, by id.
    arrays: Mapping[str, np.ndarray] = field(default_factory=dict)
    textures: Mapping[int, np.ndarray] = field(default_factory=dict)
    #: From an image to one whose pixels take the place of the sky.
    sky: Callable[[np.ndarray], np.ndarray] | None = None


PLAIN = Look()


class Scene:
    """Draws `data`. It takes no OpenGL context before the first image."""

    def __init__(
        self,
        model: mujoco.MjModel,
        data: mujoco.MjData,
        camera: mujoco.MjvCamera,
        refresh: Callable[[], None] | None = None,
    ) -> None:
        """`refresh` brings `data` up to date before each image, if another simulator steps."""
        self._refresh = refresh
        self.model = model
        self.data = data
        #: The camera for videos and the window. It follows the body wherever that moves away.
        self.camera = camera
        #: The default for pixel observations, which the choice of `camera` must not change.
        self.task_camera = camera
        self.look = PLAIN
        #: Counts changes to the model's assets, after which they must be uploaded again.
        self.revision = 0
        self._options = mujoco.MjvOption()
        self._options.flags[mujoco.mjtVisFlag.mjVIS_RANGEFINDER] = False  # as dm_control does
        self._geoms: mujoco.MjvScene | None = None
        self._canvases: dict[tuple[int, int, bool], Canvas] = {}

    @property
    def is_simulated(self) -> bool:
        """False if `model` and `data` only serve to draw another simulator's state."""
        return self._refresh is None

    @property
    def usual_depth(self) -> float:
        """The metres at which a depth image turns black, unless it is given others."""
        return float(_EXTENTS_OF_DEPTH * self.model.stat.extent)

    def refresh(self) -> None:
        if self._refresh is not None:
            self._refresh()

    def replace_model(self, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        self.model, self.data, self._geoms = model, data, None
        self.reload_assets()

    def reload_assets(self) -> None:
        self.revision += 1
        self.close()

    def render(
        self, width: int, height: int, camera: mujoco.MjvCamera | None = None, *, fast: bool = False
    ) -> np.ndarray:
        """An RGB image of shape [height, width, 3]. `fast` drops shadows and the like."""
        return self._images(width, height, camera, fast=fast)[0]

    def render_with_depth(
        self,
        width: int,
        height: int,
        camera: mujoco.MjvCamera,
        farthest: float | None,
        *,
        fast: bool,
    ) -> np.ndarray:
        """With a fourth channel, which falls from 255 at the camera to 0 at `farthest` metres."""
        image, buffer = self._images(width, height, camera, fast=fast, has_depth=True)
        assert buffer is not None
        extent, planes = self.model.stat.extent, self.model.vis.map
        metres = extent / (1 / planes.znear - buffer[::-1] * (1 / planes.znear - 1 / planes.zfar))
        nearness = 1 - metres / (farthest or self.usual_depth)
        return np.dstack((image, (255 * nearness.clip(0, 1) + 0.5).astype(np.uint8)))

    def _images(
        self,
        width: int,
        height: int,
        camera: mujoco.MjvCamera | None,
        *,
        fast: bool,
        has_depth: bool = False,
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """And the depth buffer, which is upside down."""
        if (key := (width, height, fast)) not in self._canvases:
            self._canvases[key] = Canvas(self.model, width, height, fast=fast)
        canvas, look = self._canvases[key], self.look
        image = np.empty((height, width, 3), dtype=np.uint8)
        depth = np.empty((height, width), dtype=np.float32) if look.sky or has_depth else None
        viewport = mujoco.MjrRect(0, 0, width, height)
        with canvas.gl.as_current():
            canvas.paint(look.textures)
            self.draw(viewport, camera or self.camera, canvas.resources, fast=fast)
            mujoco.mjr_readPixels(image, depth, viewport, canvas.resources)
        if look.sky is None or depth is None:
            return image[::-1].copy(), depth
        is_sky = (depth[::-1] >= self._depth_of_sky()).repeat(3, axis=1)  # Broadcasting is slower.
        upright = image[::-1].copy()
        np.copyto(upright, look.sky(upright), where=is_sky.reshape(image.shape))
        return upright, depth

    def _depth_of_sky(self) -> float:
        """The depth buffer's value for `_SKY_DISTANCE`. It is linear in 1 / distance."""
        near, far = self.model.vis.map.znear, self.model.vis.map.zfar
        return (1 / near - 1 / (_SKY_DISTANCE * far)) / (1 / near - 1 / far)

    def draw(
        self,
        viewport: mujoco.MjrRect,
        camera: mujoco.MjvCamera,
        resources: mujoco.MjrContext,
        *,
        fast: bool = False,
    ) -> None:
        """Draw into the OpenGL context that is current."""
        if self._geoms is None:
            self._geoms = mujoco.MjvScene(self.model, _MAX_GEOMS)
        self.refresh()
        everything = mujoco.mjtCatBit.mjCAT_ALL
        with temporarily(self.model, self.look.arrays):
            mujoco.mjv_updateScene(
                self.model, self.data, self._options, None, camera, everything, self._geoms
            )
        for effect in _COSTLY_EFFECTS:
            self._geoms.flags[effect] = not fast
        mujoco.mjr_render(viewport, self._geoms, resources)

    def close(self) -> None:
        while self._canvases:
            self._canvases.popitem()[1].free()


def find_camera(model: mujoco.MjModel, camera: int | str) -> mujoco.MjvCamera:
    """One of the model's cameras by id or name, or the free camera for -1."""
    names = [model.camera(index).name for index in range(model.ncam)]
    if camera not in (*names, *range(-1, model.ncam)):
        listed = ", ".join(f"{index} ({name})" for index, name in enumerate(names))
        raise ConfigError(
            f"This task has no camera {camera!r}.{suggestion(str(camera), names)} "
            f"It has: -1 (free){', ' if names else ''}{listed}."
        )
    found = mujoco.MjvCamera()
    mujoco.mjv_defaultFreeCamera(model, found)
    if camera != -1:
        found.type = mujoco.mjtCamera.mjCAMERA_FIXED
        found.fixedcamid = names.index(camera) if isinstance(camera, str) else camera
    return found


def following_camera(model: mujoco.MjModel) -> mujoco.MjvCamera:
    """The model's first camera. Without one, a view that follows the first body that moves."""
    return find_camera(model, 0) if model.ncam else tracking_camera(model)


def tracking_camera(model: mujoco.MjModel) -> mujoco.MjvCamera:
    camera = find_camera(model, -1)
    if model.njnt:
        camera.type, camera.trackbodyid = mujoco.mjtCamera.mjCAMERA_TRACKING, model.jnt_bodyid[0]
    return camera


def resized(image: np.ndarray, height: int, width: int) -> np.ndarray:
    """The nearest pixel of `image` for each pixel of the new size."""
    if image.shape[:2] == (height, width):
        return image
    rows = np.arange(height) * image.shape[0] // height
    return image[rows][:, np.arange(width) * image.shape[1] // width]
