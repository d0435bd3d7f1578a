"""One course of a step, ready to run: its trace, and the program that was made from it."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

from sb3_mujoco.compiler.tape import Tape
from sb3_mujoco.compiler.tracing.obstacles import Obstacle
from sb3_mujoco.compiler.tracing.trace import Trace

#: Makes something that has the effect of playing a tape on these tensors.
Backend = Callable[[Tape, Mapping[int, Tensor]], Callable[[], None]]
#: A block is off if its error is such a share of its change. Adam enlarges a gradient that is all
#: rounding, so a program is wrong only if such a share of its numbers lie in blocks that are off.
_OFF, _WRONG = 0.3, 0.25


class Variant:
    def __init__(self, trace: Trace, backend: Backend) -> None:
        self.trace, self.obstacle, recorder = trace, trace.obstacle, trace.recorder
        self._formulas, self._given = trace.numbers.formulas, list(trace.numbers.given)
        self._stand_ins, self._is_stale = trace.watch.stand_ins, False
        self._count = backend(trace.tape_of_counters, recorder.outside) if trace.counted else None
        changed = {recorder.outside[block].data_ptr() for block in recorder.before}
        self._changed_in_place = [x for x in self._stand_ins if x[1].data_ptr() in changed]
        if trace.tape is not None:
            try:
                self._program = backend(trace.tape, recorder.outside)
                self._check()
            except Exception as error:
                reason = f"has no working program ({error!r:.200})"
                self.obstacle = Obstacle(reason, "Please report this.", where="the step")
        #: Whether the guards must be checked again after it.
        self.changes_objects = trace.changes_objects or self.obstacle is not None
        trace.after.clear()
        recorder.before.clear()

    def prepare(self) -> bool:
        """Gives the program its inputs. False if the step would now take another course."""
        has_changed = self._formulas.refresh()
        if has_changed is None:
            self._is_stale = True
            return False
        if has_changed or self._is_stale:
            self.trace.numbers.inputs.write([formula.value for formula in self._given])
            self._is_stale = False
        for place, stand_in in self._stand_ins:
            now = place.get()
            if not (
                type(now) is Tensor and now.shape == stand_in.shape and now.dtype == stand_in.dtype
            ):
                return False
            stand_in.copy_(now.detach())
        if self._count is None:
            return True
        self._count()
        return self.trace.counters.read() == self.trace.counted

    def run(self) -> Any:
        self._program()
        for place, stand_in in self._changed_in_place:
            place.get().detach().copy_(stand_in)
        if effects := self.trace.effects:
            numbers = self.trace.outputs.read() if self.trace.outputs.cells else []
            for effect in effects:
                effect(numbers)
        return self.trace.result

    def _check(self) -> None:
        """Runs the program on what torch has just traced, compares, and takes it back."""
        recorder, sizes = self.trace.recorder, {True: 0, False: 0}
        try:
            self._program()
            for block, theirs in self.trace.after.items():
                ours, before = recorder.outside[block].double(), recorder.before[block].double()
                error, change = (
                    torch.where(theirs.isfinite(), x - theirs, 0) for x in (ours, before)
                )
                allowed = (
                    _OFF * change.nan_to_num(0).norm()
                    + 1e-6 * theirs.double().nan_to_num(0, 0, 0).norm()
                )
                sizes[bool(error.norm() <= allowed)] += theirs.numel()
        finally:
            recorder.undo()
        if sizes[False] > _WRONG * sum(sizes.values()):
            raise ArithmeticError("its results differ from torch's")
