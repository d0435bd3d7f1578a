"""Makes `gymnasium.make("dmc-cheetah-run")` work after `import sb3_mujoco`."""

import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

from sb3_mujoco.envs.sources import FAMILIES


def register_when_gymnasium_loads() -> None:
    """Register now if Gymnasium is loaded, and otherwise as soon as it is.

    Importing it here would take most of the time that `--help` has to answer in.
    """
    if "gymnasium" in sys.modules:
        _register(sys.modules["gymnasium"])
    else:
        sys.meta_path.insert(0, _GymnasiumWatcher())


def _register(gymnasium: ModuleType) -> None:
    for family in FAMILIES.values():
        for spec in family.registrations():
            gymnasium.registry.setdefault(spec.id, spec)


class _GymnasiumWatcher:
    """An import hook that finds Gymnasium in the usual way, and removes itself once it loads."""

    _searching = False

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name != "gymnasium" or self._searching:
            return None
        self._searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._searching = False
        if spec is not None and spec.loader is not None:
            load = spec.loader.exec_module

            def load_and_register(module: ModuleType) -> None:
                load(module)
                if module.__name__ == name and self in sys.meta_path:
                    sys.meta_path.remove(self)
                    _register(module)

            spec.loader.exec_module = load_and_register  # type: ignore[method-assign]
        return spec
