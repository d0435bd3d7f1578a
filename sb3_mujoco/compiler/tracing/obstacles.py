"""What keeps a tape from standing for a step, and which line of code it is in."""

import ctypes
import functools
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path
from types import FrameType
from typing import Any, Literal

_STANDARD, _OWN = sysconfig.get_path("stdlib"), str(Path(__file__).parents[1])
#: Whose code it is. Only `user` has globals that may change, and `torch` gets no stand-ins.
Author = Literal["compiler", "torch", "standard", "library", "user"]
#: Packages whose globals stay as they are.
LIBRARIES = (
    "numpy",
    "typing_extensions",
    "gymnasium",
    "stable_baselines3",
    "sb3_contrib",
    "sb3_mujoco",
)
_NOT_USERS = frozenset(("torch", *LIBRARIES, *sys.stdlib_module_names))


class Obstacle(BaseException):
    """Not an `Exception`, so that no handler in the step takes it.

    :param is_passing: whether it is usual once, as when an optimizer makes its state.
    """

    def __init__(
        self, what: str, advice: str, *, where: str = "", is_passing: bool = False
    ) -> None:
        self.is_passing = is_passing
        super().__init__(f"{where or line_of(sys._getframe())} {what}. {advice}")


class _Unfollowed:
    """In its block, Python calls no trace function. Setting that to None and back is far slower."""

    def __init__(self) -> None:
        self._state = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThreadState_Get", ctypes.pythonapi))
        self._enter, self._leave = (
            ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(
                (f"PyThreadState_{x}Tracing", ctypes.pythonapi)
            )
            for x in ("Enter", "Leave")
        )

    def __enter__(self) -> None:
        self._enter(self._state())

    def __exit__(self, *_: object) -> None:
        self._leave(self._state())


UNFOLLOWED = _Unfollowed()


def line_of(frame: FrameType | None) -> str:
    """The innermost line of the user's in a trace or, if there is none, of a library's."""
    innermost: dict[str, FrameType] = {}
    while frame is not None and frame.f_code.co_name != "_traced":
        innermost.setdefault(author_of(frame.f_code.co_filename), frame)
        frame = frame.f_back
    found = frame and (innermost.get("user") or innermost.get("library"))
    return f"{found.f_code.co_filename}:{found.f_lineno}" if found else "the step"


@functools.cache
def author_of(file: str) -> Author:
    if file.startswith(_OWN):
        return "compiler"
    for package in ("torch", *LIBRARIES):
        if file.startswith(tuple(_places_of(sys.modules.get(package)))):
            return "torch" if package == "torch" else "library"
    is_standard = file.startswith((_STANDARD, "<frozen")) and "-packages" not in file
    return "standard" if is_standard else "user"


def is_users(thing: Any) -> bool:
    """Of a module or a class."""
    name = thing.__module__ if isinstance(thing, type) else thing.__name__
    return str(name).partition(".")[0] not in _NOT_USERS


def _places_of(module: Any) -> Sequence[str]:
    return () if module is None else getattr(module, "__path__", [module.__file__])
