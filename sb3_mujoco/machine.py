"""What this machine offers: cores, memory and library versions."""

import contextlib
import functools
import gc
import math
import os
import platform
import sys
from importlib import metadata
from pathlib import Path

import platformdirs
import psutil

_LIBRARIES = (
    "sb3-mujoco",
    "stable-baselines3",
    "sb3-contrib",
    "torch",
    "numpy",
    "llvmlite",
    "gymnasium",
    "mujoco",
    "dm-control",
)
_CGROUPS = Path("/sys/fs/cgroup")
#: For each version of cgroups: the limit, the usage, and the parts of that which cache files.
_MEMORY_FILES = {
    "": ("memory.max", "memory.current", ("active_file", "inactive_file")),
    "memory": (
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_active_file", "total_inactive_file"),
    ),
}

#: Caps the cores that a process uses. Jobs of a study or a sweep get their share through it.
CORES_VARIABLE = "SB3_MUJOCO_CORES"
#: The same for the bytes of memory that a run may plan with.
MEMORY_VARIABLE = "SB3_MUJOCO_MEMORY"


def usable_cores() -> int:
    """The cores that this process may use, within its CPU affinity and its container's limit."""
    cores = os.cpu_count() or 1
    if sys.platform == "linux":
        cores = len(os.sched_getaffinity(0))
    if (share := os.environ.get(CORES_VARIABLE, "")).isdecimal():
        cores = max(1, min(cores, int(share)))
    quotas = [_numbers(folder, "cpu.max") for folder in _cgroups("")]
    quotas += [_numbers(each, "cpu.cfs_quota_us", "cpu.cfs_period_us") for each in _cgroups("cpu")]
    shares = (quota / period for quota, period in filter(None, quotas) if quota > 0)
    return min([cores, *map(math.ceil, shares)])


@functools.cache
def cpu_features() -> frozenset[str]:
    """By LLVM's names, such as `avx2` and `amx-bf16`."""
    from llvmlite import binding  # Here, so that `--help` does not wait for it.

    with contextlib.suppress(RuntimeError):  # LLVM cannot tell those of every CPU.
        return frozenset(name for name, has in binding.get_host_cpu_features().items() if has)
    return frozenset()


def cpu_name() -> str:
    """The kind of its cores, such as `znver3` or `apple-m2`."""
    from llvmlite import binding

    return binding.get_host_cpu_name()


def _cgroups(controller: str) -> set[Path]:
    """The folders of this process's cgroup and of those above it.

    Version 1 of cgroups has a tree for each `controller`, and version 2 has one without a name.
    """
    folders = {_CGROUPS / controller}
    with contextlib.suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if controller in controllers.split(","):
                own = Path(name.lstrip("/"))
                folders.update(_CGROUPS / controller / part for part in (own, *own.parents))
    return folders


def _numbers(folder: Path, *files: str) -> list[int]:
    """None at all if a file is missing, or has a limit of "max"."""
    with contextlib.suppress(OSError, ValueError):
        return [int(word) for file in files for word in (folder / file).read_text().split()]
    return []


def available_bytes() -> float:
    """The memory that this process can still take, within its limits and its share."""
    free = [psutil.virtual_memory().available]
    for controller, (limit_file, usage_file, cache_names) in _MEMORY_FILES.items():
        for folder in _cgroups(controller):
            if limit := _numbers(folder, limit_file):
                used = sum(_numbers(folder, usage_file)) - _file_cache(folder, cache_names)
                free.append(limit[0] - max(used, 0))
    process = psutil.Process()
    if sys.platform == "linux" and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) >= 0:
        free.append(cap - process.memory_info().vms)
    if (share := os.environ.get(MEMORY_VARIABLE, "")).isdecimal():
        free.append(int(share))
    return max(min(free), 0)


def resident_bytes() -> int:
    return psutil.Process().memory_info().rss


def release_unused_memory() -> None:
    """Models and envs have reference cycles, and the allocator keeps what Python has freed."""
    gc.collect()
    with contextlib.suppress(OSError):  # Windows may call it an error that nothing was free.
        psutil.heap_trim()


def _file_cache(folder: Path, names: tuple[str, ...]) -> int:
    """It counts as used, but the system gives it up when the memory is needed."""
    with contextlib.suppress(OSError):
        pairs = map(str.split, (folder / "memory.stat").read_text().splitlines())
        return sum(int(size) for name, size in pairs if name in names)
    return 0


@functools.cache
def installed_version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


def cache_folder() -> Path:
    """For compiled code, which the user may delete at any time."""
    return platformdirs.user_cache_path("sb3_mujoco", appauthor=False)


def versions() -> dict[str, str | None]:
    return {"python": platform.python_version(), **{n: installed_version(n) for n in _LIBRARIES}}
