"""The vector registers of the CPU that Numba compiles for."""

from numba.core import codegen, config

#: As LLVM lists them: "+avx2,-avx512f,...". NUMBA_CPU_FEATURES can name a lesser CPU's.
FEATURES: str = vars(config)["CPU_FEATURES"] or codegen.get_host_cpu_features()


def has(feature: str) -> bool:
    return f"+{feature}" in FEATURES.split(",")


#: The float32 numbers in one register.
LANES = 16 if has("avx512f") else 8 if has("avx") else 4
REGISTERS = 16 if has("sse2") and not has("avx512f") else 32
