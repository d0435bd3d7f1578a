"""When each module was imported, which tells whether its file has been edited since."""

import sys
import time

_START = time.time_ns()
_TIMES: dict[str, int] = {}


class _Watcher:
    """An import hook that finds nothing itself. A reload passes through it too."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if target or name not in sys.modules:
            _TIMES[name] = time.time_ns()


def watch_imports() -> None:
    sys.meta_path.insert(0, _Watcher())


def import_time(name: str) -> int:
    """For a module from before this package, the time of this package's import."""
    return _TIMES.get(name, _START)
