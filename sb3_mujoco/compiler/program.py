"""A tape as machine code for this CPU, bound to the tensors that it works on."""

import functools
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sb3_mujoco.compiler.llvm import machine_code, runtime
from sb3_mujoco.compiler.llvm.expressions import BAD_INDEX, FAULT
from sb3_mujoco.compiler.llvm.kernels import write_function
from sb3_mujoco.compiler.lowering.blocks import dense_strides, in_memory_order
from sb3_mujoco.compiler.lowering.graph import Node
from sb3_mujoco.compiler.lowering.lower import is_fill
from sb3_mujoco.compiler.lowering.plan import Plan
from sb3_mujoco.compiler.lowering.threads import Task
from sb3_mujoco.compiler.tape import Tape, View, leaves


class _Compiled(NamedTuple):
    task: Task
    address: int
    words: Sequence[Hashable]


@functools.lru_cache(maxsize=128)
def _compile(tape: Tape) -> tuple[Plan, list[Task | list[_Compiled]]]:
    """Calls of torch, and between them lists of kernels."""
    plan = Plan(tape)
    tasks = [task for stage in plan.stages for task in stage if task.kernel.first.op != "call"]
    # Equal halves of a kernel have one function.
    keys = [(task.kernel, *(high - low for low, high in task.box)) for task in tasks]
    functions = {
        key: write_function(plan, task) for key, task in dict(zip(keys, tasks, strict=True)).items()
    }
    addresses = dict(
        zip(functions, machine_code.addresses_of([x.code for x in functions.values()]), strict=True)
    )
    compiled = {
        task: _Compiled(task, addresses[key], list(functions[key].words))
        for key, task in zip(keys, tasks, strict=True)
    }
    return plan, [
        [compiled[x] for x in stage] if stage[0] in compiled else stage[0] for stage in plan.stages
    ]


class Program:
    """Calling it has the effect of `tape.play(outside)`, but for rounding."""

    def __init__(self, tape: Tape, outside: Mapping[int, Tensor]) -> None:
        self.plan, stages = _compile(tape)
        self._outside = outside
        self._scratch = [torch.zeros(n, dtype=torch.uint8) for n in self.plan.allocation.sizes]
        self._fault = np.zeros(1, np.int64)
        self._kept: list[np.ndarray] = []
        #: What torch's calls have returned, and the words that hold the address of each.
        self._results: dict[Hashable, Tensor] = {}
        self._places: dict[Hashable, list[np.ndarray]] = defaultdict(list)
        self._stages = list(self._bound(stages))

    def __call__(self) -> None:
        for stage in self._stages:
            stage()
        if fault := self._fault[0]:
            self._fault[0] = 0
            if fault == BAD_INDEX:
                raise IndexError("An index is out of range. `update_kind: eager` shows where.")
            raise ZeroDivisionError("A whole number is divided by 0.")

    def _bound(self, stages: list[Task | list[_Compiled]]) -> Iterator[Callable[[], object]]:
        results = defaultdict(list)
        last_readers: dict[Node, int] = {}
        for place, stage in enumerate(stages):
            for kernel in (
                [x.task.kernel for x in stage] if isinstance(stage, list) else [stage.kernel]
            ):
                last_readers |= {x: place for x, *_ in kernel.reads if x.op == "result"}
        for x in last_readers:
            results[x.inputs[0]].append(x)
        for place, stage in enumerate(stages):
            if isinstance(stage, list):
                yield self._job(stage)
            elif is_fill((made := stage.kernel.first).arg[0]):
                yield self._fill(made, results[made])
            else:
                yield functools.partial(self._call, stage, results[made])
            for x, last in last_readers.items():
                if last == place and not is_fill(x.inputs[0].arg[0]):
                    yield functools.partial(self._results.pop, x)

    def _job(self, kernels: list[_Compiled]) -> Callable[[], object]:
        awaited = {(1 - x.task.thread, x.task.waits_for) for x in kernels}
        lists: list[list[int]] = [[], [], []]
        for task, function, keys in _in_long_runs(kernels):
            self._kept.append(words := np.zeros(len(keys), np.int64))
            for place, key in enumerate(keys):
                self._set_word(words[place : place + 1], key, task)
            shown = task.number if (task.thread, task.number) in awaited else 0
            lists[0] += [function, words.ctypes.data, 0, 0]
            lists[1 + task.thread] += [function, words.ctypes.data, task.waits_for, shown]
        arrays = [np.array([*each, 0, 0, 0, 0], np.int64) for each in lists]
        self._kept += [*arrays, job := np.array([x.ctypes.data for x in arrays], np.int64)]
        if lists[2]:
            return runtime.SharedJob(job.ctypes.data)
        return functools.partial(runtime.native("alone", 1), job.ctypes.data)

    def _set_word(self, word: np.ndarray, key: Hashable, task: Task) -> None:
        match key:
            case ("start", int(loop)):
                word[0] = task.box[loop][0]
            case ("outside", int(block)):
                word[0] = self._outside[block].data_ptr()
            case ("scratch", x):
                thread, start = self.plan.allocation.places[task, x]
                word[0] = self._scratch[thread].data_ptr() + start
            case ("result", x) if x in self._results:
                word[0] = self._results[x].data_ptr()
            case ("result", x):
                self._places[x].append(word)
            case _:
                assert key == FAULT
                word[0] = self._fault.ctypes.data

    def _fill(self, made: Node, results: list[Node]) -> Callable[[], object]:
        """Random numbers always go to the same tensor."""
        call, _ = made.arg
        (view,) = call.written
        tensor = torch.empty_strided(view.shape, _packed(view), dtype=view.dtype)
        self._results |= dict.fromkeys(results, tensor)
        args, kwargs = call.arguments(lambda _: tensor)
        return functools.partial(getattr(Tensor, call.name), *args, **kwargs)

    def _call(self, task: Task, results: list[Node]) -> None:
        made = task.kernel.first
        (call, _), inputs, changed = made.arg, iter(made.inputs), dict[View, Tensor]()

        def tensor(view: View) -> Tensor:
            if 0 in view.shape:
                return torch.empty(view.shape, dtype=view.dtype)
            memory = self._memory_of(next(inputs), task)
            given = view._replace(strides=_packed(view), offset=0).of(memory)
            return changed.setdefault(view, given.clone()) if view in call.written else given

        args, kwargs = call.arguments(tensor)
        with torch.no_grad(), torch.autocast("cpu", enabled=False):
            returned = call.operator(*args, **kwargs)
        outs = [*(changed.get(view) for view in call.written), *leaves(returned)]
        for x in results:
            place, view = x.arg
            self._results[x] = out = _in_order(outs[place], view)
            for word in self._places[x]:
                word[0] = out.data_ptr()

    def _memory_of(self, x: Node, task: Task) -> Tensor:
        if self.plan.memory[x].kind == "scratch":
            thread, start = self.plan.allocation.places[task, x]
            return self._scratch[thread][start : start + x.size * x.dtype.itemsize].view(x.dtype)
        return self._outside[x.arg] if x.op == "source" else self._results[x]


def _in_long_runs(kernels: list[_Compiled]) -> Iterator[_Compiled]:
    """For one thread alone: it goes on with one half, which is in its cache, as far as it can."""
    lists = [deque(x for x in kernels if x.task.thread == thread) for thread in (0, 1)]
    done = [0, 0]
    while any(lists):
        for thread, waiting in enumerate(lists):
            while waiting and waiting[0].task.waits_for <= done[1 - thread]:
                done[thread] += 1
                yield waiting.popleft()


def _packed(view: View) -> tuple[int, ...]:
    """Its strides, without gaps or repeats."""
    order = in_memory_order(view)
    strides = dict(
        zip(order, dense_strides(tuple(view.shape[axis] for axis in order)), strict=True)
    )
    return tuple(strides.get(axis, stride) for axis, stride in enumerate(view.strides))


def _in_order(tensor: Tensor, view: View) -> Tensor:
    strides = _packed(view)
    if all(n == 1 or a == b for n, a, b in zip(view.shape, tensor.stride(), strides, strict=True)):
        return tensor
    return torch.empty_strided(view.shape, strides, dtype=view.dtype).copy_(tensor)
