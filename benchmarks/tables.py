"""What the benchmarks print: Markdown tables for the manual."""

import statistics
from collections.abc import Iterable, Sequence

import torch

from sb3_mujoco.algorithms.nn.precision import has_native_bf16
from sb3_mujoco.machine import cpu_name, usable_cores


def hardware() -> str:
    return f"{usable_cores()} core(s) of {processor()}"


def processor() -> str:
    bf16 = "with" if has_native_bf16(torch.device("cpu")) else "without"
    vectors = torch.backends.cpu.get_cpu_capability()
    return f"{cpu_name()} ({vectors}, {bf16} bf16)"


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Each row appears as soon as it is measured."""
    print(f"\n| {' | '.join(header)} |\n{'| --- ' * len(header)}|", flush=True)
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def spread(values: Sequence[float]) -> str:
    """The median, with the lowest and the highest value."""
    return f"{statistics.median(values):,.0f} ({min(values):,.0f}-{max(values):,.0f})"


def ratio(ours: Sequence[float], theirs: Sequence[float]) -> str:
    return f"{statistics.median(ours) / statistics.median(theirs):.2f}x"
