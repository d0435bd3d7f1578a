"""What this machine offers: cores, memory and library versions."""

import contextlib
import math
import os
import platform
from importlib import metadata
from pathlib import Path

_LIBRARIES = (
    "sb3-mujoco",
    "stable-baselines3",
    "sb3-contrib",
    "torch",
    "numpy",
    "gymnasium",
    "mujoco",
    "dm-control",
)
# A container's CPU limit, as "quota period", in cgroups v2 and v1.
_QUOTA_FILES = (
    ("/sys/fs/cgroup/cpu.max",),
    ("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "/sys/fs/cgroup/cpu/cpu.cfs_period_us"),
)


_MEMORY_LIMIT_FILES = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


#: Caps the cores that a process uses. Jobs of a study or a sweep get their share through it.
CORES_VARIABLE = "SB3_MUJOCO_CORES"


def usable_cores() -> int:
    """The cores that this process may use, within its CPU affinity and its container's limit."""
    has_affinity = hasattr(os, "sched_getaffinity")
    cores = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
    if (share := os.environ.get(CORES_VARIABLE, "")).isdecimal():
        cores = max(1, min(cores, int(share)))
    for files in _QUOTA_FILES:
        try:
            quota, period = map(int, " ".join(Path(file).read_text() for file in files).split())
        except (OSError, ValueError):  # no such cgroup, or a quota of "max"
            continue
        if quota > 0:
            return min(cores, math.ceil(quota / period))
    return cores


def available_bytes() -> float:
    """The memory that can still be taken, within the container's limit; infinite if unknown."""
    limits = [math.inf]
    with contextlib.suppress(OSError, IndexError):
        text = Path("/proc/meminfo").read_text()
        limits.append(1024 * int(text.split("MemAvailable:")[1].split()[0]))
    for file in _MEMORY_LIMIT_FILES:
        with contextlib.suppress(OSError, ValueError):  # no such cgroup, or a limit of "max"
            limits.append(int(Path(file).read_text()))
    return min(limits)


def installed_version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


def versions() -> dict[str, str | None]:
    return {"python": platform.python_version(), **{n: installed_version(n) for n in _LIBRARIES}}
