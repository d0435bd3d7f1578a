"""Which number format the hidden layers use.

The choice follows from hardware features and never from a timing, so that a seed repeats.
"""

import logging
from typing import Literal

import torch

from sb3_mujoco.machine import cpu_features

logger = logging.getLogger(__name__)

Precision = Literal["auto", "fp32", "bf16"]


def has_native_bf16(device: torch.device) -> bool:
    """Whether `device` multiplies bf16 matrices in hardware."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "cpu" and bool(cpu_features() & {"avx512bf16", "amx-bf16"})


def resolve_precision(precision: Precision, device: torch.device) -> Literal["fp32", "bf16"]:
    """Turn `auto` into the format that suits `device`."""
    if precision not in ("auto", "fp32", "bf16"):
        raise ValueError(f"precision must be 'auto', 'fp32' or 'bf16', not {precision!r}")
    if precision == "auto":
        return "bf16" if has_native_bf16(device) else "fp32"
    if precision == "bf16" and not has_native_bf16(device):
        logger.warning(
            "This %s has no bf16 instructions, so `precision: bf16` is emulated and slow. "
            "Use `precision: auto`.",
            device.type,
        )
    return precision
