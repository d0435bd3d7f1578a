"""Following the code that a step runs: its globals, its closures and its calls of C functions."""

import dis
import functools
import operator
import random
import sys
import types
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch.nn.modules import module as torch_modules
from torch.optim.optimizer import _global_optimizer_post_hooks, _global_optimizer_pre_hooks

from sb3_mujoco.compiler.tracing.obstacles import Obstacle, author_of
from sb3_mujoco.compiler.tracing.watch import NO_RANDOM, Watch

#: Modules of C functions whose results or effects no tape has.
_OF_THE_WORLD = frozenset("time datetime posix nt io _io _socket _thread select gc".split())
_HARMLESS = ("get_ident", "fspath", "__exit__", "acquire", "release")
_GLOBAL_HOOKS = (
    *(
        value
        for name, value in vars(torch_modules).items()
        if name.startswith("_global_") and isinstance(value, dict)
    ),
    _global_optimizer_pre_hooks,
    _global_optimizer_post_hooks,
)


class Frames:
    def __init__(self, watch: Watch) -> None:
        self._watch, self._attributes, self._line = watch, set[str](), ""
        self._randoms = random.getstate(), np.random.get_state(legacy=False)
        self._numpy_draws = _numpy_draws()
        self._looked_up: set[tuple[int, str]] = set()

    @contextmanager
    def following(self) -> Iterator[None]:
        """A debugger or a profiler is set aside for this time."""
        self._watch.see(_GLOBAL_HOOKS)
        before = sys.gettrace(), sys.getprofile()
        sys.settrace(self._on_call)
        sys.setprofile(self._on_event)
        try:
            yield
        finally:
            sys.settrace(before[0])
            sys.setprofile(before[1] if callable(before[1]) else None)
            has_drawn = _numpy_draws() != self._numpy_draws or random.getstate() != self._randoms[0]
            random.setstate(self._randoms[0])
            np.random.set_state(self._randoms[1])
        if has_drawn:
            raise Obstacle("draws from Python or NumPy", NO_RANDOM, where=self._line)

    def _on_call(self, frame: types.FrameType, *_: object) -> Any:
        code = frame.f_code
        if author_of(code.co_filename) != "user" or _is_importing(frame):
            return None
        watch, (read, written, attributes) = self._watch, _names_in(code)
        if written:
            raise Obstacle(f"sets `{written[0]}`, which is no attribute", "Keep it on the model.")
        for name in read & frame.f_globals.keys():
            watch.see(watch.guard(dict.get, frame.f_globals, name))
        for function in watch.functions.get(code, ()):
            cells = (x for x in function.__closure__ or () if x != types.CellType())
            watch.see(tuple(watch.guard(getattr, cell, "cell_contents") for cell in cells))
            watch.see((function.__defaults__, function.__kwdefaults__))
        self._attributes |= attributes
        return self._on_line

    def _on_line(self, frame: types.FrameType, *_: object) -> Any:
        if _numpy_draws() != self._numpy_draws:
            raise Obstacle("draws from Python or NumPy", NO_RANDOM, where=self._line)
        self._line = f"{frame.f_code.co_filename}:{frame.f_lineno}"
        self._look_into_namespaces()
        return self._on_line

    def _look_into_namespaces(self) -> None:
        """A module or a class reports no reads, so each name that the user's code has counts."""
        for namespace in self._watch.namespaces:  # This may find more.
            for name in self._attributes & (table := vars(namespace)).keys():
                if (id(namespace), name) not in self._looked_up and not name.startswith("__"):
                    self._looked_up.add((id(namespace), name))
                    value = self._watch.guard(operator.getitem, table, name)
                    self._watch.undo.callback(setattr, namespace, name, value)
                    if not hasattr(type(value), "__get__"):
                        self._watch.see(value)

    def _on_event(self, frame: types.FrameType, event: str, function: Any) -> None:
        if event != "c_call" or (author := author_of(frame.f_code.co_filename)) == "compiler":
            return
        name, owner = function.__name__, function.__self__
        if name in ("numpy", "tolist") and isinstance(owner, torch.Tensor):
            raise Obstacle("takes a tensor's values into Python", "Compute with torch.")
        if author == "torch":
            return
        if isinstance(owner, random.Random) and not _is_importing(frame):
            raise Obstacle("draws from Python or NumPy", NO_RANDOM)
        module = (
            function.__module__ or (owner if isinstance(owner, type) else type(owner)).__module__
        )
        is_of_the_world = module in _OF_THE_WORLD and name not in _HARMLESS
        if (is_of_the_world or function in (print, input)) and not _is_importing(frame):
            raise Obstacle(
                f"calls `{name}`", "Do that in `train`, or log with `self.logger.record`."
            )


@functools.cache
def _names_in(code: types.CodeType) -> tuple[frozenset[str], list[str], frozenset[str]]:
    """The globals that it reads, those that it writes, and the attributes that it uses."""
    instructions = [(x.opname, x.argval) for x in dis.get_instructions(code)]
    return (
        frozenset(name for op, name in instructions if op == "LOAD_GLOBAL"),
        [name for op, name in instructions if op == "STORE_GLOBAL"],
        frozenset(name for op, name in instructions if op.endswith(("_ATTR", "_METHOD"))),
    )


def _is_importing(frame: types.FrameType | None) -> bool:
    """Or showing a warning. Neither is the step's own doing."""
    while frame is not None and frame.f_code.co_name != "_traced":
        if frame.f_code.co_filename.endswith(("importlib._bootstrap>", "warnings.py")):
            return True
        frame = frame.f_back
    return frame is None


def _numpy_draws() -> bytes:
    state: Any = np.random.get_state(legacy=False)
    return b"".join(np.asarray(x).tobytes() for x in (*state["state"].values(), state["has_gauss"]))
