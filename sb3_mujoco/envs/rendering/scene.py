"""Images of a MuJoCo simulation, for dm_control and Gymnasium alike."""

import atexit
import weakref
from typing import Any

import mujoco
import numpy as np

from sb3_mujoco.envs.rendering.backend import create_context
from sb3_mujoco.errors import ConfigError, suggestion

_MAX_GEOMS = 10_000


class Scene:
    """Draws `data`. It takes no OpenGL context before the first image.

    Its context is current only during a call, so scenes may be opened and closed in any order.
    """

    def __init__(
        self, model: mujoco.MjModel, data: mujoco.MjData, camera: mujoco.MjvCamera
    ) -> None:
        self.model = model
        self.data = data
        #: The camera for videos and the window. It follows the body wherever that moves away.
        self.camera = camera
        #: Counts changes to the model's assets, after which they must be uploaded again.
        self.revision = 0
        self._options = mujoco.MjvOption()
        self._options.flags[mujoco.mjtVisFlag.mjVIS_RANGEFINDER] = False  # as dm_control does
        self._geoms: mujoco.MjvScene | None = None
        self._canvas: _Canvas | None = None

    def replace_model(self, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        self.model, self.data, self._geoms = model, data, None
        self.revision += 1

    def render(self, width: int, height: int, camera: mujoco.MjvCamera | None = None) -> np.ndarray:
        """An RGB image of shape [height, width, 3]."""
        if self._canvas is None or not self._canvas.serves(width, height, self.revision):
            self.close()
            self._canvas = _Canvas(self.model, width, height, self.revision)
        image = np.empty((height, width, 3), dtype=np.uint8)
        viewport = mujoco.MjrRect(0, 0, width, height)
        with self._canvas.gl.as_current():
            self.draw(viewport, camera or self.camera, self._canvas.resources)
            mujoco.mjr_readPixels(image, None, viewport, self._canvas.resources)
        return image[::-1].copy()

    def draw(
        self, viewport: mujoco.MjrRect, camera: mujoco.MjvCamera, resources: mujoco.MjrContext
    ) -> None:
        """Draw into the OpenGL context that is current."""
        if self._geoms is None:
            self._geoms = mujoco.MjvScene(self.model, _MAX_GEOMS)
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(
            self.model, self.data, self._options, None, camera, everything, self._geoms
        )
        mujoco.mjr_render(viewport, self._geoms, resources)

    def close(self) -> None:
        if self._canvas is not None:
            self._canvas.free()
            self._canvas = None


class _Canvas:
    """An offscreen OpenGL context that holds a model's assets."""

    def __init__(self, model: mujoco.MjModel, width: int, height: int, revision: int) -> None:
        buffer = model.vis.global_
        buffer.offwidth, buffer.offheight = (
            max(buffer.offwidth, width),
            max(buffer.offheight, height),
        )
        self._width, self._height, self._revision = buffer.offwidth, buffer.offheight, revision
        self.gl = create_context(self._width, self._height)
        with self.gl.as_current():
            self.resources = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_150)
            mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self.resources)
        self.free = weakref.finalize(self, _free, self.gl, self.resources)
        # Exit handlers run newest first. This one must come before the back end's own shutdown.
        atexit.unregister(_free_all)
        atexit.register(_free_all)
        _OPEN.add(self)

    def serves(self, width: int, height: int, revision: int) -> bool:
        return width <= self._width and height <= self._height and revision == self._revision


_OPEN: "weakref.WeakSet[_Canvas]" = weakref.WeakSet()


def _free(gl: Any, resources: mujoco.MjrContext) -> None:
    # MuJoCo frees its resources in whichever context is current: in another's, images turn black.
    with gl.as_current():
        resources.free()
    gl.free()


def _free_all() -> None:
    for canvas in list(_OPEN):
        canvas.free()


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
