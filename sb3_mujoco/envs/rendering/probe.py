"""A script that exits with 0 if the OpenGL platform in its argument works on this machine.

It runs in a process of its own: a broken driver can crash, and PyOpenGL cannot switch platforms.
"""

import ctypes
import sys

_EGL_PLATFORM_DEVICE = 0x313F
_MAX_DEVICES = 32


def _egl() -> bool:
    egl = ctypes.CDLL("libEGL.so.1")
    pointer, integer = ctypes.c_void_p, ctypes.c_int
    egl.eglGetProcAddress.restype = pointer
    query_devices = ctypes.CFUNCTYPE(integer, integer, pointer, pointer)(
        egl.eglGetProcAddress(b"eglQueryDevicesEXT")
    )
    get_display = ctypes.CFUNCTYPE(pointer, integer, pointer, pointer)(
        egl.eglGetProcAddress(b"eglGetPlatformDisplayEXT")
    )
    devices, count = (pointer * _MAX_DEVICES)(), integer()
    query_devices(_MAX_DEVICES, devices, ctypes.byref(count))
    displays = (get_display(_EGL_PLATFORM_DEVICE, d, None) for d in devices[: count.value])
    return any(egl.eglInitialize(pointer(d), None, None) for d in displays) and _has_opengl()


def _has_opengl() -> bool:
    """PyOpenGL loads one of these beside EGL, and some images ship EGL without them."""
    for name in ("libOpenGL.so.0", "libGL.so.1"):
        try:
            return bool(ctypes.CDLL(name))
        except OSError:
            continue
    return False


def _osmesa() -> bool:
    from ctypes.util import find_library

    return bool((name := find_library("OSMesa")) and ctypes.CDLL(name))


def _glfw() -> bool:
    import glfw

    if not glfw.init():
        return False
    glfw.window_hint(glfw.VISIBLE, False)
    return bool(glfw.create_window(1, 1, "probe", None, None))


if __name__ == "__main__":
    sys.exit(0 if {"egl": _egl, "osmesa": _osmesa, "glfw": _glfw}[sys.argv[1]]() else 1)
