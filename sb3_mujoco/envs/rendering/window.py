"""A window that shows a MuJoCo env as it steps, in real time."""

import time
from typing import Any

import glfw
import gymnasium
import mujoco
from gymnasium.core import ActType, ObsType

from sb3_mujoco.envs.protocols import require_scene
from sb3_mujoco.envs.rendering.opengl import can_open_window
from sb3_mujoco.envs.rendering.scene import PLAIN, resized
from sb3_mujoco.envs.step_types import Info, SameSpacesWrapper, Step
from sb3_mujoco.errors import RenderError

_SIZE = (960, 720)
_DISTRACTED_SIZE = (480, 360)
_MAX_SECONDS_UNDRAWN = 0.2


class LiveWindow(SameSpacesWrapper[ObsType, ActType]):
    """Draws after every step and waits for the simulated time to pass.

    Where drawing is too slow for that, images are skipped. Closing the window, or Esc, sets
    `window_closed`, and the env goes on without it.
    """

    snapshot_name = "window"

    def __init__(self, env: gymnasium.Env[ObsType, ActType], title: str) -> None:
        super().__init__(env)
        if not can_open_window():
            raise RenderError("No window can be opened here. Record a video instead.")
        self.window_closed = False
        self._title = title
        self._window: Any = None
        self._resources: mujoco.MjrContext | None = None
        self._revision = -1
        self._due = self._drawn = 0.0

    @property
    def render_mode(self) -> str:  # type: ignore[override]
        return "human"

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[ObsType, Info]:
        result = self.env.reset(seed=seed, options=options)
        self.render()
        self._due = time.monotonic()
        return result

    def step(self, action: ActType) -> Step[ObsType]:
        result = self.env.step(action)
        if not self.window_closed:
            self._due += 1 / self.metadata["render_fps"]
            now = time.monotonic()
            if now <= self._due or now - self._drawn > _MAX_SECONDS_UNDRAWN:
                self.render()
            time.sleep(max(0.0, self._due - time.monotonic()))
        return result

    def render(self) -> None:
        if self.window_closed:
            return
        if self._window is None:
            glfw.init()
            glfw.default_window_hints()
            self._window = glfw.create_window(*_SIZE, self._title, None, None)
            glfw.set_input_mode(self._window, glfw.STICKY_KEYS, True)
        scene = require_scene(self.env)
        width, height = glfw.get_framebuffer_size(self._window)
        # Distractors are put together offscreen, at one size whatever the window's.
        image = None if scene.look is PLAIN else scene.render(*_DISTRACTED_SIZE)
        glfw.make_context_current(self._window)
        if self._resources is None or self._revision != scene.revision:
            self._free_resources()
            scale = mujoco.mjtFontScale.mjFONTSCALE_150
            self._resources = mujoco.MjrContext(scene.model, scale)
            self._revision = scene.revision
        viewport = mujoco.MjrRect(0, 0, width, height)
        if image is None:
            scene.draw(viewport, scene.camera, self._resources)
        else:
            pixels = resized(image, height, width)[::-1].ravel()
            mujoco.mjr_drawPixels(pixels, None, viewport, self._resources)
        glfw.swap_buffers(self._window)
        glfw.make_context_current(None)  # type: ignore[arg-type]
        glfw.poll_events()
        self._drawn = time.monotonic()
        if glfw.window_should_close(self._window) or glfw.get_key(self._window, glfw.KEY_ESCAPE):
            self._close_window()

    def get_snapshot(self) -> None:
        """A window is no part of an episode."""

    def set_snapshot(self, snapshot: None) -> None:
        self._due = time.monotonic()

    def close(self) -> None:
        self._close_window()
        super().close()

    def _close_window(self) -> None:
        self.window_closed = True
        if self._window is not None:
            glfw.make_context_current(self._window)
            self._free_resources()
            glfw.destroy_window(self._window)
            self._window = None

    def _free_resources(self) -> None:
        if self._resources is not None:
            self._resources.free()
            self._resources = None
