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
    "numba",
    "gymnasium",
    "mujoco",
    "dm-control",
)
_CGROUPS = Path("/sys/fs/cgroup")

#: Caps the cores that a process uses. Jobs of a study or a sweep get their share through it.
CORES_VARIABLE = "SB3_MUJOCO_CORES"


def usable_cores() -> int:
    """The cores that this process may use, within its CPU affinity and its container's limit."""
    has_affinity = hasattr(os, "sched_getaffinity")
    cores = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
    if (share := os.environ.get(CORES_VARIABLE, "")).isdecimal():
        cores = max(1, min(cores, int(share)))
    quotas = _limits("", "cpu.max") + _limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    return min([cores, *(math.ceil(quota / period) for quota, period in quotas if quota > 0)])


def _limits(controller: str, *files: str) -> list[list[int]]:
    """The numbers in `files`, for this process's cgroup and each above it that sets any.

    Version 1 of cgroups has a tree for each `controller`, and version 2 has one without a name.
    """
    folders = {_CGROUPS / controller}
    with contextlib.suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if controller in controllers.split(","):
                own = Path(name.lstrip("/"))
                folders.update(_CGROUPS / controller / part for part in (own, *own.parents))
    found = []
    for folder in folders:
        with contextlib.suppress(OSError, ValueError):  # no such file, or a limit of "max"
            found.append(
                [int(word) for file in files for word in (folder / file).read_text().split()]
            )
    return found


def available_bytes() -> float:
    """The memory that can still be taken, within the container's limit; infinite if unknown."""
    limits = [math.inf]
    with contextlib.suppress(OSError, IndexError):
        text = Path("/proc/meminfo").read_text()
        limits.append(1024 * int(text.split("MemAvailable:")[1].split()[0]))
    limits += [
        size for (size,) in _limits("", "memory.max") + _limits("memory", "memory.limit_in_bytes")
    ]
    return min(limits)


def installed_version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


def versions() -> dict[str, str | None]:
    return {"python": platform.python_version(), **{n: installed_version(n) for n in _LIBRARIES}}
