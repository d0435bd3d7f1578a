"""SB3's zips and pickles, and configs, name a class by its module. Some modules have moved."""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

MOVED_MODULES = {
    f"sb3_mujoco.{old}": f"sb3_mujoco.{new}"
    for old, new in {
        "algorithms.frames": "algorithms.replay",
        "algorithms.frames.buffer": "algorithms.replay.frame_buffer",
        "algorithms.frames.store": "algorithms.replay.frame_store",
        "algorithms.parts": "algorithms.replay",
        "algorithms.parts.replay": "algorithms.replay.n_step",
    }.items()
}


def with_present_class_paths(value: object) -> Any:
    """Stored hyperparameters, with each class of a module that has moved under its new path."""
    if isinstance(value, dict):
        return {key: with_present_class_paths(item) for key, item in value.items()}
    if isinstance(value, str):
        module, _, name = value.rpartition(".")
        return f"{MOVED_MODULES[module]}.{name}" if module in MOVED_MODULES else value
    return value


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
