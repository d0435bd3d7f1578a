"""An offscreen OpenGL context that holds a model's meshes and textures."""

import atexit
import weakref
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

import mujoco
import numpy as np

from sb3_mujoco.envs.rendering.opengl import GLContext, create_context

# No multisampling, no shadow map, and fewer polygons for each capsule, sphere and box.
_FAST_QUALITY = {"offsamples": 0, "shadowsize": 0, "numslices": 12, "numstacks": 6, "numquads": 1}


@contextmanager
def temporarily(owner: object, values: Mapping[str, object]) -> Iterator[None]:
    """Change attributes for a block. The arrays of a MuJoCo struct are written in place."""
    before = {name: np.copy(getattr(owner, name))[()] for name in values}
    try:
        for name, value in values.items():
            setattr(owner, name, value)
        yield
    finally:
        for name, value in before.items():
            setattr(owner, name, value)


class Canvas:
    """Its context is current only inside `gl.as_current()`, so canvases close in any order."""

    def __init__(self, model: mujoco.MjModel, width: int, height: int, *, fast: bool) -> None:
        self._model = model
        self._painted: Mapping[int, np.ndarray] = {}
        self.gl = create_context(width, height)
        with ExitStack() as scope:
            scope.enter_context(self.gl.as_current())
            size = {"offwidth": width, "offheight": height}
            scope.enter_context(temporarily(model.vis.global_, size))
            scope.enter_context(temporarily(model.vis.quality, _FAST_QUALITY if fast else {}))
            self.resources = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_150)
            mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self.resources)
        self.free = weakref.finalize(self, _free, self.gl, self.resources)
        # Exit handlers run newest first. This one must come before the platform's own shutdown.
        atexit.unregister(_free_all)
        atexit.register(_free_all)
        _OPEN.add(self)

    def paint(self, textures: Mapping[int, np.ndarray]) -> None:
        """Use `textures`, by id, in place of the model's. The context must be current."""
        if textures is self._painted:
            return
        for index in {*self._painted, *textures}:
            texture = self._model.texture(index)
            with temporarily(texture, {"data": textures.get(index, texture.data)}):
                mujoco.mjr_uploadTexture(self._model, self.resources, index)
        self._painted = textures


_OPEN: "weakref.WeakSet[Canvas]" = weakref.WeakSet()


def _free(gl: GLContext, resources: mujoco.MjrContext) -> None:
    # MuJoCo frees its resources in whichever context is current: in another's, images turn black.
    with gl.as_current():
        resources.free()
    gl.free()


def _free_all() -> None:
    for canvas in list(_OPEN):
        canvas.free()
