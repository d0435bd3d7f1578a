"""Runs the code for Intel's AMX on any CPU, with its instructions written out in NumPy.

Each module is also turned into real AMX assembly, which shows that LLVM accepts it.
"""

import ctypes
import re

import numpy as np
import torch
from llvmlite import binding

from sb3_mujoco.compiler.llvm import cpu, machine_code
from tests.compiler.compiling import compiled

TILES, LINE = np.zeros((8, 16, 16), np.uint32), np.arange(16)
load, kept, assembly = machine_code.load, [], []


def instruction(name, *arguments):
    def add(function):
        kept.append(ctypes.CFUNCTYPE(None, *arguments)(function))
        binding.add_symbol(f"model_{name}", ctypes.cast(kept[-1], ctypes.c_void_p).value)

    return add


def rows(address, stride):
    return [
        np.ctypeslib.as_array((ctypes.c_uint32 * 16).from_address(address + i * stride))
        for i in LINE.tolist()
    ]


def halves(words):
    return [part.view(np.float32) for part in (words << 16, words & 0xFFFF0000)]


@instruction("tdpbf16ps", *[ctypes.c_int8] * 3)
def multiply(sums, a, b):
    for x, y in zip(halves(TILES[a]), halves(TILES[b]), strict=True):
        TILES[sums].view(np.float32)[:] += x @ y


@instruction("tilestored64", ctypes.c_int8, ctypes.c_int64, ctypes.c_int64)
def store(tile, address, stride):
    for row, words in zip(rows(address, stride), TILES[tile], strict=True):
        row[:] = words


@instruction("tileloadd64", ctypes.c_int8, ctypes.c_int64, ctypes.c_int64)
def fill(tile, address, stride):
    TILES[tile] = rows(address, stride)


instruction("tilezero", ctypes.c_int8)(lambda tile: TILES[tile].fill(0))


def load_with_the_model(lines):
    text = "\n".join(lines)
    machine = machine_code._engine()[0]
    assembly.append(machine.emit_assembly(binding.parse_assembly(text)))
    text = re.sub(r"call void @llvm.x86.(ldtilecfg|tilerelease)\(.*?\)", "", text)
    load([re.sub(r"llvm\.x86\.(tile|tdp)", r"model_\1", text)])


if __name__ == "__main__":
    assert cpu.CPU.has_amx
    machine_code.load = load_with_the_model
    torch.manual_seed(0)
    for size, depth, width in ((64, 64, 64), (130, 101, 70), (256, 65, 96)):
        x, weight = (torch.randn(n, depth, requires_grad=True) for n in (size, width))
        upstream = torch.randn(size, width)

        def layer(x, weight, upstream):
            y = x @ weight.T
            return y.relu(), *torch.autograd.grad(y, (x, weight), upstream)

        a, b, g = (each.detach().bfloat16().float() for each in (x, weight, upstream))
        results, _ = compiled(layer, x, weight, upstream, bf16=True)
        torch.testing.assert_close(
            results, ((a @ b.T).relu(), g @ b, g.T @ a), atol=1e-4, rtol=1e-4
        )
        print("right")
    assert all(name in "".join(assembly) for name in ("tdpbf16ps", "ldtilecfg"))
