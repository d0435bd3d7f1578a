"""Choosing an OpenGL platform that works.

mujoco and dm_control read MUJOCO_GL once, when they are imported. Left alone they pick GLFW, which
cannot draw on a machine without a display.
"""

import atexit
import ctypes
import functools
import importlib.util
import logging
import os
import subprocess
import sys
import threading
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from subprocess import DEVNULL
from types import ModuleType
from typing import Protocol

from sb3_mujoco.errors import RenderError

logger = logging.getLogger(__name__)

OFF = "off"
#: The user's own choice, which `select_opengl` overwrites with what works on this machine.
GIVEN_PLATFORM = os.environ.get("MUJOCO_GL")
_EGL = "EGL (Debian, Ubuntu: `sudo apt install libegl1 libgl1 libgl1-mesa-dri`)"
_DRIVER = _EGL if sys.platform == "linux" else "your graphics card's driver"
INSTALL_HINT = f"Leave MUJOCO_GL unset. If that is not enough, install {_DRIVER}."
_PLATFORMS = ("egl", "glfw", "osmesa")  # in order of preference: EGL needs no display
_SYNONYMS = {
    **dict.fromkeys(("disable", "disabled", "false", "0"), OFF),
    **dict.fromkeys(("glx", "on", "enable", "enabled", "true", "1"), "glfw"),
}
_PROBE_SECONDS = 60


class GLContext(Protocol):
    """What MuJoCo's context classes for EGL, GLFW and OSMesa have in common."""

    def as_current(self) -> AbstractContextManager[object]: ...

    def free(self) -> None: ...


@functools.cache
def select_opengl() -> str:
    """Set MUJOCO_GL to a platform that works, or to `off`, and return it. A set value wins."""
    wanted = os.environ.get("MUJOCO_GL", "").strip().lower()
    if sys.platform != "linux":
        return _select_native(_SYNONYMS.get(wanted, wanted))
    wanted = _SYNONYMS.get(wanted, wanted)
    if wanted not in ("", OFF, *_PLATFORMS):
        raise RenderError(f"MUJOCO_GL is '{wanted}'. Unset it, or use egl, glfw, osmesa or off.")
    # PyOpenGL's own setting rules out the other headless platform.
    pyopengl = os.environ.get("PYOPENGL_PLATFORM", "").lower()
    usable = [name for name in _PLATFORMS if name == "glfw" or pyopengl in ("", name)]
    chosen = next((name for name in usable if wanted in ("", name) and works(name)), OFF)
    if wanted and chosen != wanted:
        logger.warning(
            "MUJOCO_GL=%s does not work on this machine, so nothing can be drawn.", wanted
        )
    os.environ["MUJOCO_GL"] = chosen
    if chosen != OFF:
        _load_triton_before_mesa()
    return chosen


def _load_triton_before_mesa() -> None:
    """Mesa shares its LLVM with the whole process. Triton crashes if it is loaded after that.

    Triton comes with torch's builds for CUDA, and torch imports it for the first optimizer.
    """
    if "triton" in sys.modules or importlib.util.find_spec("triton") is None:
        return
    if hasattr(ctypes.CDLL(None), "LLVMContextCreate"):
        sys.modules["triton"] = None  # type: ignore[assignment]  # Its import now fails cleanly.
        logger.warning(
            "Triton is turned off, since it would crash after OpenGL has started. If you need "
            "torch.compile on a GPU, `import triton` before you import dm_control or draw."
        )
    else:
        with suppress(ImportError):  # torch does without it then, too.
            importlib.import_module("triton")


def _select_native(wanted: str) -> str:
    """On macOS and Windows, which have OpenGL of their own."""
    own = "cgl" if sys.platform == "darwin" else "glfw"
    if wanted not in ("", OFF, "glfw", own):
        choices = " or ".join(dict.fromkeys((own, "glfw", OFF)))
        raise RenderError(f"MUJOCO_GL is '{wanted}'. On this system, unset it or use {choices}.")
    if wanted == "cgl":  # It is mujoco's default there, and dm_control refuses to hear of it.
        del os.environ["MUJOCO_GL"]
    return wanted or own


@functools.cache
def works(platform: str) -> bool:
    if platform == "glfw" and not has_display():
        return False
    command = [sys.executable, "-P", str(Path(__file__).with_name("probe.py")), platform]
    try:
        # No pipes: on Windows, a process that the driver starts would keep them open for ever.
        return subprocess.call(command, stdout=DEVNULL, stderr=DEVNULL, timeout=_PROBE_SECONDS) == 0
    except subprocess.TimeoutExpired:
        return False


def has_display() -> bool:
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


def can_open_window() -> bool:
    """OSMesa takes over MuJoCo's OpenGL functions, which leaves none for a window."""
    if sys.platform == "darwin" and threading.current_thread() is not threading.main_thread():
        return False  # macOS ends a program that touches a window from another thread.
    return select_opengl() not in (OFF, "osmesa") and works("glfw")


def require_opengl() -> str:
    if (platform := select_opengl()) == OFF:
        raise RenderError(f"Images need OpenGL, and no platform is available. {INSTALL_HINT}")
    return platform


def create_context(width: int, height: int) -> GLContext:
    """An offscreen context of our platform, even if mujoco was imported earlier with another."""
    platform = require_opengl()
    try:
        module = importlib.import_module(f"mujoco.{platform}")
        return _egl_context(module) if platform == "egl" else module.GLContext(width, height)
    except Exception as error:  # PyOpenGL reports a missing driver in many ways.
        raise RenderError(
            f"OpenGL did not start on {platform} ({error}). {INSTALL_HINT}"
        ) from error


def _egl_context(module: ModuleType) -> GLContext:
    """A context that leaves `physics.render` working, whose own context must stay current."""
    egl = module.EGL
    surfaces = map(egl.eglGetCurrentSurface, (egl.EGL_DRAW, egl.EGL_READ))
    before = (egl.eglGetCurrentDisplay(), *surfaces, egl.eglGetCurrentContext())
    context = module.GLContext(1, 1)  # It has no size of its own, and it releases the thread's.
    if before[-1]:
        egl.eglMakeCurrent(*before)
    atexit.unregister(module._terminate_display)  # dm_control's exit handlers still need it.
    return context
