"""Running a function through the compiler."""

import torch

from sb3_mujoco.compiler.program import Program
from sb3_mujoco.compiler.step import Step
from sb3_mujoco.compiler.tracing.trace import Trace
from sb3_mujoco.compiler.tracing.watch import Rules

CPU = torch.device("cpu")


def step_of(function, kind="compiled", ledger=None, **options):
    ledger = {} if ledger is None else ledger
    return Step(function, "The step", kind, CPU, lambda: ledger, **options)


def traced(function, bf16=False):
    trace = Trace(function, CPU, Rules(), set(), bf16=bf16)
    assert trace.obstacle is None, trace.obstacle
    return trace


def compiled(function, *inputs, bf16=False):
    """The results for `inputs` of a program that was traced on zeros, and that program."""
    held = [torch.zeros_like(x).requires_grad_(x.requires_grad) for x in inputs]
    trace = traced(lambda: function(*held), bf16)
    program = Program(trace.tape, trace.recorder.outside)
    for place, x in zip(held, inputs, strict=True):
        place.detach().copy_(x.detach())
    program()
    return trace.result, program


def torch_calls(program):
    return [x.first.arg[0].name for x in program.plan.kernels if x.first.op == "call"]
