"""The CPU that code is made for."""

import os
from typing import NamedTuple

import torch
from llvmlite import binding

#: To test the code of a lesser CPU, list its features here as LLVM does: "+sse2,+avx,+avx2,+fma".
FEATURES_VARIABLE = "SB3_MUJOCO_CPU_FEATURES"


class Cpu(NamedTuple):
    triple: str
    name: str
    features: str

    def has(self, feature: str) -> bool:
        return f"+{feature}" in self.features.split(",")

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @property
    def lanes(self) -> int:
        """The float32 numbers in one register."""
        return 16 if self.has("avx512f") else 8 if self.has("avx") else 4

    @property
    def registers(self) -> int:
        return 16 if self.is_x86 and not self.has("avx512f") else 32

    @property
    def has_amx(self) -> bool:
        return self.has("amx-bf16")


def _detect() -> Cpu:
    triple = binding.get_process_triple()
    if features := os.environ.get(FEATURES_VARIABLE):
        return Cpu(triple, "x86-64" if triple.startswith("x86_64") else "generic", features)
    features = binding.get_host_cpu_features().flatten()
    if "+amx-bf16" in features and not torch.cpu._init_amx():  # Linux must be asked for it.
        features = features.replace("+amx-bf16", "-amx-bf16")
    return Cpu(triple, binding.get_host_cpu_name(), features)


CPU = _detect()
