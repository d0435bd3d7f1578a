"""Everything that brings what an earlier release stored up to date.

This module is imported with the package, so it imports nothing heavy.
"""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

#: SB3's zips and pickles, and configs, name a class by its module. These modules have moved.
MOVED_MODULES = {
    f"sb3_mujoco.{old}": f"sb3_mujoco.{new}"
    for old, new in {
        "algorithms.frames": "algorithms.replay",
        "algorithms.frames.buffer": "algorithms.replay.frame_buffer",
        "algorithms.frames.store": "algorithms.replay.frame_store",
        "algorithms.parts": "algorithms.replay",
        "algorithms.parts.replay": "algorithms.replay.n_step",
        "algorithms.parts.training_mode": "algorithms.base.training_mode",
        "algorithms.pixels": "algorithms.nn",
        "algorithms.pixels.networks": "algorithms.nn.pixel_networks",
    }.items()
}


class _MovedModuleFinder:
    """An import hook that gives each old module the contents of its successor."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name not in MOVED_MODULES:
            return None
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        successor = importlib.import_module(MOVED_MODULES[module.__name__])
        vars(module).update({k: v for k, v in vars(successor).items() if not k.startswith("__")})


def keep_moved_modules_importable() -> None:
    sys.meta_path.insert(0, _MovedModuleFinder())
