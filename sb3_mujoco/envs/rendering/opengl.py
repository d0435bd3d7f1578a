"""Choosing an OpenGL back end that works.

mujoco and dm_control read MUJOCO_GL once, when they are imported. Left alone they pick GLFW, which
cannot draw on a machine without a display.
"""

import atexit
import functools
import importlib
import logging
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from sb3_mujoco.errors import RenderError

logger = logging.getLogger(__name__)

OFF = "off"
INSTALL_HINT = (
    "Install EGL (Debian, Ubuntu: `sudo apt install libegl1 libgl1 libgl1-mesa-dri`) "
    "and leave MUJOCO_GL unset."
)
_BACKENDS = ("egl", "glfw", "osmesa")  # in order of preference: EGL needs no display
_SYNONYMS = {
    **dict.fromkeys(("disable", "disabled", "false", "0"), OFF),
    **dict.fromkeys(("glx", "on", "enable", "enabled", "true", "1"), "glfw"),
}
_PROBE_SECONDS = 60


@functools.cache
def select_opengl() -> str:
    """Set MUJOCO_GL to a back end that works, or to `off`, and return it. A set value wins."""
    wanted = os.environ.get("MUJOCO_GL", "").strip().lower()
    if sys.platform != "linux":
        return _SYNONYMS.get(wanted, wanted) or ("cgl" if sys.platform == "darwin" else "glfw")
    wanted = _SYNONYMS.get(wanted, wanted)
    if wanted not in ("", OFF, *_BACKENDS):
        raise RenderError(f"MUJOCO_GL is '{wanted}'. Unset it, or use egl, glfw, osmesa or off.")
    # PyOpenGL's own setting rules out the other headless back end.
    pyopengl = os.environ.get("PYOPENGL_PLATFORM", "").lower()
    usable = [name for name in _BACKENDS if name == "glfw" or pyopengl in ("", name)]
    chosen = next((name for name in usable if wanted in ("", name) and works(name)), OFF)
    if wanted and chosen != wanted:
        logger.warning(
            "MUJOCO_GL=%s does not work on this machine, so nothing can be drawn.", wanted
        )
    os.environ["MUJOCO_GL"] = chosen
    return chosen


@functools.cache
def works(backend: str) -> bool:
    if backend == "glfw" and not has_display():
        return False
    command = [sys.executable, "-P", str(Path(__file__).with_name("probe.py")), backend]
    try:
        probe = subprocess.run(command, capture_output=True, timeout=_PROBE_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        return False
    return probe.returncode == 0


def has_display() -> bool:
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


def can_open_window() -> bool:
    """OSMesa takes over MuJoCo's OpenGL functions, which leaves none for a window."""
    return select_opengl() not in (OFF, "osmesa") and works("glfw")


def require_opengl() -> str:
    if (backend := select_opengl()) == OFF:
        raise RenderError(f"Images need OpenGL, and no back end is available. {INSTALL_HINT}")
    return backend


def create_context(width: int, height: int) -> Any:
    """An offscreen context of our back end, even if mujoco was imported earlier with another."""
    backend = require_opengl()
    try:
        module = importlib.import_module(f"mujoco.{backend}")
        return _egl_context(module) if backend == "egl" else module.GLContext(width, height)
    except Exception as error:  # PyOpenGL reports a missing driver in many ways.
        raise RenderError(f"OpenGL did not start on {backend} ({error}). {INSTALL_HINT}") from error


def _egl_context(module: Any) -> Any:
    """A context that leaves `physics.render` working, whose own context must stay current."""
    egl = module.EGL
    surfaces = map(egl.eglGetCurrentSurface, (egl.EGL_DRAW, egl.EGL_READ))
    before = (egl.eglGetCurrentDisplay(), *surfaces, egl.eglGetCurrentContext())
    context = module.GLContext(1, 1)  # It has no size of its own, and it releases the thread's.
    if before[-1]:
        egl.eglMakeCurrent(*before)
    atexit.unregister(module._terminate_display)  # dm_control's exit handlers still need it.
    return context
