"""Show versions, the OpenGL platform and CPU features, and say what is missing."""

import argparse
import os
import platform

from sb3_mujoco.config.extras import DM_CONTROL_COMMAND, EXTRAS, has_extra, install_command
from sb3_mujoco.errors import Error

_CPU_FEATURES = ("avx2", "avx512f", "avx512bf16", "amx-bf16", "neon")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(execute=execute)


def execute(arguments: argparse.Namespace) -> None:
    from sb3_mujoco.machine import versions

    missing: list[str] = []
    libraries = versions()
    _print("Versions", {name: version or "not installed" for name, version in libraries.items()})
    if libraries.pop("dm-control") is None:
        missing.append(f"dm_control, for the `dmc-` tasks: run `{DM_CONTROL_COMMAND}`.")
    if absent := [name for name, version in libraries.items() if version is None]:
        missing.append(f"{', '.join(absent)}: run `pip install .` in the project's folder.")
    if libraries["torch"]:
        _print("Hardware", _hardware())
    _print("Rendering", _rendering(missing))
    extras = {n: "installed" if has_extra(n) else f"optional: {install_command(n)}" for n in EXTRAS}
    _print("Extras", extras)
    print("Missing\n  " + "\n  ".join(missing) if missing else "Nothing is missing.")


def _hardware() -> dict[str, str]:
    import torch

    from sb3_mujoco.algorithms.nn.precision import resolve_precision
    from sb3_mujoco.machine import cpu_features, cpu_name, usable_cores

    gpus = [torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())]
    return {
        "CPU": f"{cpu_name()} ({platform.machine()}), {usable_cores()} usable cores",
        "CPU features": ", ".join(name for name in _CPU_FEATURES if name in cpu_features())
        or "none of note",
        "precision: auto": f"{resolve_precision('auto', torch.device('cpu'))} on this CPU",
        "GPU": ", ".join(gpus) or "none",
    }


def _rendering(missing: list[str]) -> dict[str, str]:
    import imageio_ffmpeg

    from sb3_mujoco.envs.rendering.opengl import can_open_window, select_opengl
    from sb3_mujoco.envs.single import make_env

    found = {"MUJOCO_GL": os.environ.get("MUJOCO_GL") or "not set"}
    try:
        found["OpenGL platform"] = select_opengl()
        found["window"] = "available" if can_open_window() else "none; use --video"
        with make_env("InvertedPendulum-v5", seed=0) as env:
            env.render()
        found["test image"] = "drawn"
    except (Error, ImportError) as error:
        missing.append(f"{error} Training from states works without it.")
    try:
        found["ffmpeg"] = imageio_ffmpeg.get_ffmpeg_version()
    except (RuntimeError, OSError):
        missing.append("ffmpeg, for videos: install it with your system's package manager.")
    return found


def _print(title: str, rows: dict[str, str]) -> None:
    print(title, *(f"  {name:<18} {value}" for name, value in rows.items()), "", sep="\n")
