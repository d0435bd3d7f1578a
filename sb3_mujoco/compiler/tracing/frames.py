"""Following the code that a step runs: its globals, its closures and its calls of C functions."""

import cProfile
import dis
import functools
import gc
import operator
import os
import random
import signal
import sys
import types
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn.modules import module as torch_modules
from torch.optim.optimizer import _global_optimizer_post_hooks, _global_optimizer_pre_hooks

from sb3_mujoco.compiler.tracing.obstacles import Obstacle, author_of
from sb3_mujoco.compiler.tracing.places import table_of
from sb3_mujoco.compiler.tracing.watch import NO_RANDOM, Watch

#: Modules of C functions whose results or effects no tape has.
_OF_THE_WORLD = frozenset("time datetime posix nt io _io _socket _thread select gc".split())
_ASIDE = ("importlib._bootstrap>", "warnings.py")
_HARMLESS = ("get_ident", "fspath", "__exit__", "acquire", "release")
_OF_PYTHON = (print, input, globals)
_RESEEDING = ("seed", "manual_seed", "set_state")
#: With these, code can read an attribute that it does not name.
_REFLECTING = frozenset(("getattr", "hasattr", "vars", "__dict__"))
_ENVIRON = type(os.environ).__getitem__.__code__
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
        handlers = map(signal.getsignal, signal.valid_signals())
        self._handlers = {getattr(each, "__code__", None) for each in handlers}
        self._looked_up: set[tuple[int, str]] = set()
        self._strings, self._imports, self._reflects = set[str](), set[str](), False
        #: The names that a namespace lacked, each with the line of code that was then to run.
        self._absent: list[tuple[Any, str, str]] = []

    @contextmanager
    def following(self) -> Iterator[None]:
        """A debugger, a profiler and the finalizers of garbage are set aside for this time."""
        self._watch.see(_GLOBAL_HOOKS)
        tracer, profiler, was_collecting = sys.gettrace(), sys.getprofile(), gc.isenabled()
        gc.disable()
        sys.settrace(self._on_call)
        sys.setprofile(self._on_event)
        try:
            yield
        finally:
            sys.settrace(tracer)
            sys.setprofile(profiler if callable(profiler) else None)
            if isinstance(profiler, cProfile.Profile):
                profiler.enable()
            if was_collecting:
                gc.enable()
            # If no line of the user's has run, any draws were another thread's.
            has_drawn = bool(self._line) and (
                _numpy_draws() != self._numpy_draws or random.getstate() != self._randoms[0]
            )
            if has_drawn:
                random.setstate(self._randoms[0])
                np.random.set_state(self._randoms[1])
            added = self._remove_added()
        if added:
            raise added
        if has_drawn:
            raise Obstacle("draws from Python or NumPy", NO_RANDOM, where=self._line)

    def _on_call(self, frame: types.FrameType, *_: object) -> Any:
        code = frame.f_code
        if code is _ENVIRON and _is_for_the_user(frame) and not self._is_aside(frame):
            self._watch.guard(os.getenv, frame.f_locals["key"])
        if author_of(code.co_filename) != "user" or self._is_aside(frame):
            return None
        watch, (read, written, attributes, strings, imports) = self._watch, _names_in(code)
        if written:
            raise Obstacle(f"sets `{written[0]}`, which is no attribute", "Keep it on the model.")
        for name in read & frame.f_globals.keys():
            watch.see(watch.guard(dict.get, frame.f_globals, name))
        for function in watch.functions.get(code, ()):
            cells = (x for x in function.__closure__ or () if x != types.CellType())
            watch.see(tuple(watch.guard(getattr, cell, "cell_contents") for cell in cells))
            watch.see((function.__defaults__, function.__kwdefaults__))
        self._attributes |= attributes
        if not _REFLECTING.isdisjoint(read | attributes):
            self._reflects = True
            self._strings |= strings
        for level, name in imports:
            package = [frame.f_globals["__package__"].rsplit(".", level - 1)[0]] if level else []
            path = ".".join(filter(None, (*package, name)))
            self._imports |= {path, path.partition(".")[0]}
        return self._on_line

    def _is_aside(self, frame: types.FrameType | None) -> bool:
        """Whether it serves an import, a warning or a signal. None is the step's own doing."""
        while frame is not None and (code := frame.f_code).co_name != "_traced":
            if code in self._handlers or code.co_filename.endswith(_ASIDE):
                return True
            frame = frame.f_back
        return frame is None

    def _on_line(self, frame: types.FrameType, *_: object) -> Any:
        if _numpy_draws() != self._numpy_draws:
            raise Obstacle("draws from Python or NumPy", NO_RANDOM, where=self._line)
        self._line = f"{frame.f_code.co_filename}:{frame.f_lineno}"
        self._look_into_namespaces()
        return self._on_line

    def _look_into_namespaces(self) -> None:
        """A module or a class reports no reads, so each name that the user's code has counts."""
        watch, names, count = self._watch, self._attributes | self._strings, 0
        watch.see(tuple(map(sys.modules.get, sorted(self._imports))))
        while found := [*watch.namespaces.values()][count:]:  # This may find more.
            count += len(found)
            for namespace in found:
                for name in sorted(names):
                    if (id(namespace), name) not in self._looked_up and not name.startswith("__"):
                        self._looked_up.add((id(namespace), name))
                        self._look_up(namespace, name)
                if self._reflects and isinstance(namespace, types.ModuleType):
                    for name in [x for x in vars(namespace) if not x.startswith("__")]:
                        watch.guard(operator.getitem, vars(namespace), name)

    def _look_up(self, namespace: Any, name: str) -> None:
        watch, table = self._watch, table_of(namespace)
        if name not in table:
            self._absent.append((namespace, name, self._line))
            if name in self._strings:
                watch.guard(dict.get, table, name)
            return
        value = watch.guard(operator.getitem, table, name)
        watch.undo.callback(setattr, namespace, name, value)
        if not hasattr(type(value), "__get__"):
            watch.see(value)

    def _remove_added(self) -> Obstacle | None:
        """Attributes that the step has given to a namespace. An import may add a module."""
        obstacle = None
        for namespace, name, line in self._absent:
            if not isinstance(vars(namespace).get(name, sys), types.ModuleType):
                delattr(namespace, name)
                what = f"adds `{name}` to a module, a class or the like"
                obstacle = Obstacle(what, "Keep it on the model.", where=line, is_passing=True)
        return obstacle

    def _on_event(self, frame: types.FrameType, event: str, function: Any) -> None:
        if event != "c_call" or (author := author_of(frame.f_code.co_filename)) == "compiler":
            return
        name, owner = function.__name__, function.__self__
        if name in ("numpy", "tolist") and isinstance(owner, torch.Tensor):
            raise Obstacle("takes a tensor's values into Python", "Compute with torch.")
        if name in _RESEEDING and isinstance(owner, torch.Generator):
            raise Obstacle("sets the state of a random generator", "Do that in `train`.")
        if author == "torch":
            return
        if isinstance(owner, random.Random) and not self._is_aside(frame):
            raise Obstacle("draws from Python or NumPy", NO_RANDOM)
        module = (
            function.__module__ or (owner if isinstance(owner, type) else type(owner)).__module__
        )
        is_of_the_world = module in _OF_THE_WORLD and name not in _HARMLESS
        if (is_of_the_world or function in _OF_PYTHON) and not self._is_aside(frame):
            raise Obstacle(
                f"calls `{name}`", "Do that in `train`, or log with `self.logger.record`."
            )


class _Names(NamedTuple):
    globals_read: frozenset[str]
    globals_written: list[str]
    attributes: frozenset[str]
    strings: frozenset[str]
    #: Each with the number of dots before it.
    imports: list[tuple[int, str]]


@functools.cache
def _names_in(code: types.CodeType) -> _Names:
    steps = [(x.opname, x.argval) for x in dis.get_instructions(code) if x.opname != "EXTENDED_ARG"]
    return _Names(
        frozenset(name for op, name in steps if op == "LOAD_GLOBAL"),
        [name for op, name in steps if op == "STORE_GLOBAL"],
        frozenset(name for op, name in steps if op.endswith(("_ATTR", "_METHOD", "IMPORT_FROM"))),
        frozenset(x for x in code.co_consts if isinstance(x, str) and x.isidentifier()),
        [(steps[at - 2][1], name) for at, (op, name) in enumerate(steps) if op == "IMPORT_NAME"],
    )


def _is_for_the_user(frame: types.FrameType | None) -> bool:
    """Of a frame of the standard library."""
    while frame is not None and author_of(frame.f_code.co_filename) == "standard":
        frame = frame.f_back
    return frame is not None and author_of(frame.f_code.co_filename) == "user"


def _numpy_draws() -> bytes:
    state: Any = np.random.get_state(legacy=False)
    return b"".join(np.asarray(x).tobytes() for x in (*state["state"].values(), state["has_gauss"]))
