"""The registers of the CPU that Numba compiles for."""

import torch
from numba.core import codegen, config

#: As LLVM lists them: "+avx2,-avx512f,...". NUMBA_CPU_FEATURES can name a lesser CPU's.
FEATURES: str = vars(config)["CPU_FEATURES"] or codegen.get_host_cpu_features()


def has(feature: str) -> bool:
    return f"+{feature}" in FEATURES.split(",")


#: The float32 numbers in one register.
LANES = 16 if has("avx512f") else 8 if has("avx") else 4
REGISTERS = 16 if has("sse2") and not has("avx512f") else 32
#: Linux lets only those processes use AMX that have asked for it.
HAS_TILES = has("amx-bf16") and torch.cpu._init_amx()
