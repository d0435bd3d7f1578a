"""Following what a step reads and writes in Python's objects, and taking the writes back.

It starts from the step's function. Each object that the step reaches is *seen*: a container is
guarded whole, and the class of any other object reports the attributes that are used.
"""

import functools
import operator
import sys
import threading
import types
import weakref
from collections import deque
from collections.abc import Callable, Hashable
from contextlib import ExitStack
from enum import Enum
from pathlib import PurePath
from random import Random
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import _disable_current_modes

from sb3_mujoco.compiler.tracing.guards import PLAIN, Guard, key_of
from sb3_mujoco.compiler.tracing.numbers import Number, Numbers
from sb3_mujoco.compiler.tracing.obstacles import UNFOLLOWED, Obstacle, author_of, is_users, line_of
from sb3_mujoco.compiler.tracing.places import MISSING, Place, place_of, refill, table_of

NO_RANDOM = "Draw with torch, as in `torch.rand`."
_LARGEST_CONTAINER, _LARGEST_ARRAY = 4096, 2**16
_FIXED = (
    *PLAIN,
    Number,
    Enum,
    PurePath,
    np.dtype,
    torch.dtype,
    torch.device,
    torch.Generator,
    weakref.ref,
)
_RANDOM = (Random, np.random.Generator, np.random.RandomState)
_HOOKS = ("_backward_hooks", "_post_accumulate_grad_hooks")


class Rules(NamedTuple):
    #: Functions that only take note of their arguments. They are called after the tape has run.
    deferred: tuple[Callable[..., None], ...] = ()
    #: Whether nothing reads what a step leaves in this attribute of this object.
    is_scratch: Callable[[object, str], bool] = lambda owner, name: False


class Watch:
    """:param moving: the names of the places whose tensors are replaced between steps.
    :param defer: takes a deferred function, with its arguments.
    """

    def __init__(
        self, numbers: Numbers, rules: Rules, moving: set[Hashable], defer: Callable[..., None]
    ) -> None:
        self._numbers, self._rules, self._moving, self._defer = numbers, rules, moving, defer
        self.guards: dict[Hashable, Guard] = {}
        #: The places that may get another tensor without a new trace, by their guards.
        self.movable: set[Hashable] = set()
        #: Each has the tensor that stands in for what was there.
        self.stand_ins: list[tuple[Place, Tensor]] = []
        #: Functions, and by `id` what reports no reads of its attributes. `Frames` looks into them.
        self.functions: dict[types.CodeType, list[types.FunctionType]] = {}
        self.namespaces: dict[int, Any] = {}
        self.undo = ExitStack()
        self._seen: dict[int, object] = {}
        self._reporting: set[int] = set()
        self._hooked: set[type] = set()
        self._thread = threading.get_ident()
        #: What the step would find in a place that it has not written.
        self._first: dict[Hashable, tuple[Place, Any]] = {}
        self._written: set[Hashable] = set()
        self._scratch: set[Hashable] = set()
        self._containers: list[tuple[Any, Any, str]] = []

    def has_seen(self, thing: object) -> bool:
        return id(thing) in self._seen or isinstance(thing, _FIXED)

    def guard(self, function: Callable[..., Any], *args: Any) -> Any:
        if (key := key_of(function, args)) not in self.guards:
            value = function(*args)
            self.guards[key] = Guard(function, args, value, line_of(sys._getframe()))
        return self.guards[key].value

    def see(self, thing: Any) -> None:
        if self.has_seen(thing):
            return
        self._seen[id(thing)] = thing
        if isinstance(thing, Tensor | types.FunctionType) and vars(thing):
            self.namespaces[id(thing)] = thing
        if isinstance(thing, Tensor):
            self._see_tensor(thing)
        elif isinstance(thing, tuple | frozenset):
            for item in thing:
                self.see(item)
        elif isinstance(thing, dict | list | deque | set):
            self._see_container(thing)
        elif isinstance(thing, np.ndarray):
            self._see_array(thing)
        elif isinstance(thing, types.FunctionType):
            self.functions.setdefault(thing.__code__, []).append(thing)
            self.see(getattr(thing, "__wrapped__", None))
        elif isinstance(thing, functools.partial):
            self.see((thing.func, thing.args, thing.keywords))
        elif isinstance(thing, type | types.ModuleType):
            self._see_namespace(thing)
        elif isinstance(thing, _RANDOM):
            raise Obstacle("draws from Python or NumPy", NO_RANDOM)
        elif isinstance(thing, types.SimpleNamespace):
            self.see(vars(thing))
        elif (
            type(thing).__flags__ & 1 << 9 and not type(thing).__flags__ & 1 << 8
        ):  # A Python class
            self._see_object(thing)
        elif callable(thing):
            self.see((getattr(thing, "__self__", None), getattr(thing, "__func__", None)))
        else:
            name = type(thing).__name__
            raise Obstacle(f"uses a {name}, whose state cannot be followed", "Use it in `train`.")

    def writes(self) -> list[tuple[Place, Any]]:
        """What the step has left in each place, where a tape must leave it too."""
        for container, copy, where in self._containers:
            items = dict.keys if isinstance(container, dict) else list
            if len(container) != len(copy) or not all(
                map(operator.is_, items(container), items(copy))
            ):
                raise Obstacle(
                    f"changes a {type(container).__name__}",
                    "Keep what lasts in tensors or attributes, and log with `self.logger.record`.",
                    where=where,
                    is_passing=True,
                )
        found = []
        for name, (place, first) in self._first.items():
            if name in self._scratch or (
                (now := place.get()) is first and name not in self._written
            ):
                continue
            if (
                now is first
                and not isinstance(now, Number | Tensor)
                and isinstance(place.owner, dict)
            ):
                self.guard(dict.get, *place)
            elif now is not first:
                found.append((place, now))
        return found

    def _see_tensor(self, tensor: Tensor) -> None:
        self.guard(Tensor.data_ptr, tensor)
        if isinstance(tensor, nn.Parameter) or (tensor.requires_grad and tensor.is_leaf):
            self.undo.callback(tensor.requires_grad_, self.guard(getattr, tensor, "requires_grad"))
        if tensor.requires_grad and tensor.is_leaf:
            self.see(tuple(self.guard(getattr, tensor, name) for name in _HOOKS))
            if tensor.grad is None:
                self.guard(getattr, tensor, "grad")
            self._enter(Place(tensor, "grad"), has_stand_in=tensor.grad is not None)

    def _see_array(self, array: np.ndarray) -> None:
        if array.nbytes > _LARGEST_ARRAY or array.dtype.hasobject:
            raise Obstacle("reads a large NumPy array", "Keep it as a tensor.")
        self.guard(np.ndarray.tobytes, array)
        if array.flags.writeable:
            self.undo.callback(np.copyto, array, array.copy())

    def _see_container(self, container: Any) -> None:
        if self.guard(len, container) > _LARGEST_CONTAINER:
            raise Obstacle(f"reads a long {type(container).__name__}", "Keep it as a tensor.")
        copy = dict(container) if isinstance(container, dict) else list(container)
        self._containers.append((container, copy, line_of(sys._getframe())))
        self.undo.callback(refill, container, copy)
        if isinstance(container, set):
            self.see(self.guard(frozenset, container))
        elif isinstance(container, dict):
            for key in copy:
                self.see(key)
                container[key] = self._read(Place(container, key), as_number=True)
                self._first[Place(container, key).name] = Place(container, key), container[key]
        else:
            for index in range(len(copy)):
                self.see(self.guard(operator.getitem, container, index))

    def _see_namespace(self, thing: Any) -> None:
        for namespace in filter(is_users, getattr(thing, "__mro__", [thing])):
            if id(namespace) not in self.namespaces:
                self.namespaces[id(namespace)] = namespace
                for value in vars(namespace).values() if isinstance(namespace, type) else ():
                    function = getattr(value, "fget", None) or getattr(value, "__func__", value)
                    if isinstance(function, types.FunctionType):
                        self.see(function)

    def _see_object(self, thing: Any) -> None:
        cls = type(thing)
        self.see(cls)
        if isinstance(
            thing, torch.optim.Optimizer
        ):  # One tensor at a time, it is plain arithmetic.
            for weight, state in thing.state.items():  # A CUDA graph could not count on the host.
                state |= {
                    k: x.to(weight.device)
                    for k, x in state.items()
                    if isinstance(x, Tensor) and x.device != weight.device
                }
            self.see(thing.param_groups)
            for group in thing.param_groups:
                for key in group.keys() & {"fused", "foreach", "capturable"}:
                    group[key] = False
                    self._first[Place(group, key).name] = Place(group, key), False
        self._reporting.add(id(thing))
        if cls not in self._hooked:
            self._hooked.add(cls)
            for name, hook in (("__getattribute__", self._get), ("__setattr__", self._set)):
                self._hook(cls, name, hook)

    def _hook(self, cls: type, name: str, hook: Callable[..., Any]) -> None:
        usual = getattr(cls, name)
        usual = getattr(usual, "usual", usual)

        def hooked(thing: object, *args: Any) -> Any:
            if id(thing) in self._reporting and threading.get_ident() == self._thread:
                author = author_of(sys._getframe(1).f_code.co_filename)
                with UNFOLLOWED:
                    found = MISSING if author == "compiler" else hook(author, thing, *args)
                if found is not MISSING:
                    return found
            return usual(thing, *args)

        hooked.usual = usual  # type: ignore[attr-defined]
        own = vars(cls).get(name)
        self.undo.callback(
            *((type.__setattr__, cls, name, own) if own else (type.__delattr__, cls, name))
        )
        type.__setattr__(cls, name, hooked)

    def _get(self, author: str, thing: Any, name: str) -> Any:
        """What stands in for the attribute, or `MISSING` if it is to be read as usual."""
        if name == "__class__" or (name == "__dict__" and author == "torch"):
            return MISSING
        of_class = next((vars(x)[name] for x in type(thing).__mro__ if name in vars(x)), MISSING)
        if isinstance(of_class, property) and isinstance(of_class.fget, types.FunctionType):
            self.see(of_class.fget)
            return MISSING
        if hasattr(type(of_class), "__set__"):  # A slot, or a property that is written in C
            self.see(value := self.guard(getattr, thing, name))
            return value
        place = place_of(thing, name)
        if place.get() is not MISSING:
            self.movable.add(place.name)
            return self._read(place, as_number=author != "torch")
        if hasattr(thing, "__dict__"):
            self.guard(dict.get, *place) if author == "user" else self._guard_size(thing)
        for cls in filter(is_users, type(thing).__mro__):
            self.guard(dict.get, table_of(cls), name)
        if any(of_class is x for x in self._rules.deferred):
            return functools.partial(self._defer, types.MethodType(of_class, thing))
        if of_class is not MISSING:
            self.see(getattr(of_class, "__func__", of_class))
        return MISSING

    def _guard_size(self, thing: object) -> None:
        """One guard, for all the methods that an attribute of the object might hide."""
        if key_of(len, (table := vars(thing),)) not in self.guards:
            size = sum(
                first is not MISSING for x, first in self._first.values() if x.owner is table
            )
            size += sum(Place(table, key).name not in self._first for key in table)
            self.guards[key_of(len, (table,))] = Guard(len, (table,), size, "the step")

    def _set(self, author: str, thing: Any, name: str, value: Any) -> Any:
        of_class = getattr(type(thing), name, None)
        if isinstance(of_class, property) and isinstance(of_class.fset, types.FunctionType):
            return MISSING
        place = place_of(thing, name)
        is_new_part = isinstance(value, nn.Module | nn.Parameter) and value is not place.get()
        if hasattr(type(of_class), "__set__") or is_new_part:
            raise Obstacle(f"sets `{name}`", "Set it in `train`.", is_passing=True)
        self._enter(place)
        self._written.add(place.name)
        if self._rules.is_scratch(thing, name):
            self._scratch.add(place.name)
        return MISSING

    def _read(self, place: Place, *, as_number: bool) -> Any:
        value = place.get()
        if place.name in self._written or isinstance(value, Number):
            return value.pinned() if isinstance(value, Number) and not as_number else value
        if as_number and (isinstance(value, float) or type(value) is int):
            return self._numbers.of(self._numbers.formulas.read(*place, value))
        if place.name in self._moving and type(value) is Tensor:
            self._enter(place, has_stand_in=True)
            return place.get()
        self.see(self.guard(dict.get, *place))
        return value

    def _enter(self, place: Place, *, has_stand_in: bool = False) -> None:
        """Remember what is there, before anything changes it."""
        if place.name not in self._first:
            self.undo.callback(place.set, value := place.get())
            if has_stand_in:
                with _disable_current_modes():
                    place.set(value := value.detach().clone())
                self.stand_ins.append((place, value))
            self._first[place.name] = place, value
