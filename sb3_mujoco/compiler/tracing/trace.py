"""A trace: one real run of a step, written down and then undone."""

import functools
import hashlib
import operator
import threading
import traceback
from collections.abc import Callable, Hashable
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor
from torch.distributions import Distribution
from torch.utils._python_dispatch import _disable_current_modes

from sb3_mujoco.compiler.tape import Tape, mapped
from sb3_mujoco.compiler.tracing.frames import Frames
from sb3_mujoco.compiler.tracing.guards import PLAIN, Guard, is_same
from sb3_mujoco.compiler.tracing.numbers import Number, Numbers, Table
from sb3_mujoco.compiler.tracing.obstacles import Obstacle, author_of
from sb3_mujoco.compiler.tracing.places import Place
from sb3_mujoco.compiler.tracing.recorder import Recorder
from sb3_mujoco.compiler.tracing.watch import Rules, Watch

#: Gives a value of Python's, from the numbers that a tape has put out.
Later = Callable[[list[float]], Any]
#: A trace changes classes for its time.
_one_at_a_time = threading.RLock()


class Trace:
    """Has a `tape`, or else an `obstacle`. Its guards and conditions say when that holds."""

    def __init__(
        self,
        function: Callable[[], Any],
        device: torch.device,
        rules: Rules,
        moving: set[Hashable],
        *,
        bf16: bool,
    ) -> None:
        self.numbers, self.outputs, self.counters = Numbers(device), Table(device), Table(device)
        self.watch = Watch(self.numbers, rules, moving, self._defer)
        self.recorder = Recorder(device, self._on_number, self._on_outside, bf16=bf16)
        #: The value of each of `counters` on which the step's course depended.
        self.counted: list[float] = []
        #: What is done in Python after the tape has run.
        self.effects: list[Later] = []
        #: Whether one of the effects can break a guard.
        self.changes_objects = False
        self.result: Any = None
        self.tape: Tape | None = None
        self.obstacle: Obstacle | None = None
        #: What the step left in each block that it changes.
        self.after: dict[int, Tensor] = {}
        with _one_at_a_time, torch.inference_mode(False):
            self._record(function)

    @functools.cached_property
    def guards(self) -> list[Guard]:
        return list(self.watch.guards.values())

    @functools.cached_property
    def tape_of_counters(self) -> Tape:
        return self.recorder.tape_of_counters(self._blocks_of(self.counters))

    def digest(self) -> str:
        """The same in any process, for a step that does the same for the same reasons."""
        calls = [(x.name, *x.views()) for x in self.tape.calls] if self.tape else self.obstacle
        values = [
            x.value
            for x in self.guards
            if isinstance(x.value, PLAIN) and x.function not in (len, Tensor.data_ptr)
        ]
        pinned = [value for value, _ in self.numbers.formulas.conditions.values()]
        return hashlib.sha256(
            repr((calls, sorted(map(repr, values)), pinned, self.counted)).encode()
        ).hexdigest()[:12]

    def _record(self, function: Callable[[], Any]) -> None:
        try:
            with self.watch.undo:
                self._traced(function)
                self._refuse_other_changes()
            self.tape = self.recorder.tape(unkept=self._blocks_of(self.counters))
            self.after = {block: self.recorder.outside[block].clone() for block in self.tape.kept}
        except Obstacle as obstacle:
            self.obstacle = obstacle.with_traceback(None)
        except Exception as error:  # If it is the step's own, it comes again without stand-ins.
            self.obstacle = Obstacle(
                f"cannot be traced ({error!r:.200})", "", where=_line_of(error)
            )
        finally:
            self.numbers.is_open = False
            self.recorder.undo()

    def _traced(self, function: Callable[[], Any]) -> None:
        watch = self.watch
        for probe in (torch.is_grad_enabled, functools.partial(torch.is_autocast_enabled, "cpu")):
            watch.guard(operator.call, probe)
        watch.see(function)
        with ExitStack() as stack:
            # Checks of a distribution's arguments would take their values into Python.
            stack.callback(Distribution.set_default_validate_args, Distribution._validate_args)
            Distribution.set_default_validate_args(False)
            for context in (
                torch.autograd.set_multithreading_enabled(False),
                self.recorder,
                self.numbers,
            ):
                stack.enter_context(context)
            with Frames(watch).following():
                result = function()
            self.result = mapped(Tensor, self._put_out, result)
            for place, value in watch.writes():
                self.changes_objects |= not isinstance(value, Number)
                later = self._later(value, f"`{place.key}`")
                self.effects.append(functools.partial(_leave, place, later))

    def _refuse_other_changes(self) -> None:
        """Those that no attribute reported: of an array, a closure or a class."""
        for guard in self.guards:
            is_followed = guard.function in (dict.get, len) or is_same(guard.args[-1], "grad")
            if not (is_followed or guard.holds()):
                raise Obstacle(
                    "reads what the step changes in an array, a class, a closure or a flag",
                    "Change an attribute of the model, or a tensor in place.",
                    where=guard.where,
                )

    def _later(self, value: Any, name: str) -> Later:
        if isinstance(value, Number) and value.numbers is self.numbers:
            if (formula := value.formula) is not None:
                return lambda _: formula.value
            place, kind = len(self.outputs.cells), value.kind
            self.outputs.add().copy_(value.tensor)  # type: ignore[arg-type]
            return lambda numbers: kind(numbers[place])
        if self.watch.has_seen(value):
            return lambda _: value
        if isinstance(value, Tensor):
            out = self._put_out(value)
            return lambda _: out.clone()
        if type(value) in (tuple, list, dict):
            items = [
                self._later(x, name) for x in (value.items() if type(value) is dict else value)
            ]
            return lambda numbers: type(value)([item(numbers) for item in items])
        raise Obstacle(
            f"leaves a new {type(value).__name__} in {name}",
            "Leave only numbers and tensors.",
            is_passing=True,
        )

    def _put_out(self, tensor: Tensor) -> Tensor:
        with _disable_current_modes():
            out = torch.zeros(tensor.shape, dtype=tensor.dtype, device=tensor.device)
        return out.copy_(tensor.detach())

    def _defer(self, function: Callable[..., None], *args: Any, **kwargs: Any) -> None:
        positional, named = self._later(args, "the log"), self._later(kwargs, "the log")
        self.effects.append(lambda numbers: function(*positional(numbers), **named(numbers)))

    def _on_number(self, tensor: Tensor) -> None:
        """A counter, such as the steps of a warm-up, is worked out before the tape runs."""
        if not self.recorder.is_counter(tensor):
            raise Obstacle(
                "needs the value of a tensor in Python",
                "Use `torch.where` in place of `if`, and log with `.item()`.",
            )
        cell = self.counters.add().copy_(tensor.detach().reshape(()))
        with _disable_current_modes(), torch._C.DisableTorchFunction():
            self.counted.append(cell.item())

    def _on_outside(self, tensor: Tensor) -> None:
        if tensor.requires_grad:
            self.watch.see(tensor)

    def _blocks_of(self, table: Table) -> set[int]:
        return {self.recorder.view_of(cell).block for cell in table.cells}


def _leave(place: Place, later: Later, numbers: list[float]) -> None:
    place.set(later(numbers))


def _line_of(error: Exception) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    frame = next((x for x in reversed(frames) if author_of(x.filename) == "user"), frames[-1])
    return f"{frame.filename}:{frame.lineno}"
