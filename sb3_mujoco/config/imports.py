"""Importing what a config names. This is the only place where a config can cause an import."""

import importlib
import importlib.util
import inspect
import re
import sys
import traceback
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

from sb3_mujoco.config.user_modules import code_held, file_of, newest, out_of_date, run
from sb3_mujoco.errors import ConfigError, Error, UntrustedError, suggestion

_SAFE_PACKAGES = (
    "sb3_mujoco",
    "stable_baselines3",
    "sb3_contrib",
    "gymnasium",
    "torch.nn",
    "torch.optim",
)
_PATH_KEYWORD = re.compile(r"(path|folder|dir|file|filename)$")
_FILES_BEING_IMPORTED: list[Path] = []
#: A class, or a function that stands in for one.
Maker = Callable[..., Any]
_Thing = TypeVar("_Thing")

# The names that RL Zoo's files use without importing them.
_SHORT_NAMES = {
    "nn": "torch.nn",
    "optim": "torch.optim",
    "th": "torch",
    "gym": "gymnasium",
    "RMSpropTFLike": "stable_baselines3.common.sb2_compat.rmsprop_tf_like.RMSpropTFLike",
    "HerReplayBuffer": "stable_baselines3.HerReplayBuffer",
}


def is_safe(maker: Maker) -> bool:
    """Whether a stored run may name it without the user's consent."""
    return any(f"{maker.__module__}.".startswith(f"{package}.") for package in _SAFE_PACKAGES)


def class_path(reference: str | Maker) -> str:
    """The full dotted path of a class, or of a short name such as `nn.ReLU`."""
    if not isinstance(reference, str):
        return f"{reference.__module__}.{reference.__qualname__}"
    first, dot, rest = reference.strip().partition(".")
    return _SHORT_NAMES.get(first, first) + dot + rest


def importable_name(thing: object) -> str | None:
    """`module:name` or `file.py:name`, if another process can find a class or function so."""
    module_name, name = getattr(thing, "__module__", ""), getattr(thing, "__qualname__", "")
    module = sys.modules.get(module_name)
    if module is None or getattr(module, name, None) is not newest(thing):
        return None
    file = file_of(module)
    # Only a script's own process can import it as `__main__`, or a file by our stand-in name.
    is_in_file = module_name.startswith(("__main__", "_file_")) and file and file.suffix == ".py"
    return f"{file if is_in_file else module_name}:{name}"


def module_name_of(path: Path) -> str:
    """The file's own name where that is free, so that a run can name the classes in it.

    Its folder joins the places where modules are looked for, as its imports will expect.
    """
    if (folder := str(path.parent)) not in sys.path:
        sys.path.append(folder)
    importlib.invalidate_caches()
    is_name = path.stem.isidentifier() and not path.stem.startswith("__")
    spec = importlib.util.find_spec(path.stem) if is_name else None
    if spec is not None and spec.origin and Path(spec.origin).resolve() == path.resolve():
        return path.stem
    return f"_file_{zlib.crc32(bytes(path)):08x}"


@contextmanager
def running_user_code(where: str) -> Iterator[None]:
    """Turns what the code in a module or file raises into a ConfigError that names the line."""
    try:
        yield
    except Error:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        file = next((frame.filename for frame in frames if frame.name == "<module>"), None)
        if lines := [frame.lineno for frame in frames if frame.filename == file]:
            where = f"{file}, line {lines[-1]}"
        raise ConfigError(f"{where}: {type(error).__name__}: {error}") from error


def up_to_date(thing: _Thing) -> _Thing:
    """A module, a class or a function, after the user's edited files behind it have run again."""
    parts = thing.__mro__ if isinstance(thing, type) else [thing]
    homes = (sys.modules.get(getattr(part, "__module__", "")) for part in parts)
    for module in [thing] if isinstance(thing, ModuleType) else filter(None, dict.fromkeys(homes)):
        for each in out_of_date(module):
            _run(each, Path(vars(each)["__file__"]).resolve())
    return newest(thing)


def _run(module: ModuleType, path: Path) -> None:
    _FILES_BEING_IMPORTED.append(path)
    try:
        with running_user_code(str(path)), code_held():
            run(module, path)
    finally:
        _FILES_BEING_IMPORTED.pop()


def refuse_training_on_import() -> None:
    """A script that defines an algorithm and trains it would train whenever its run is opened."""
    if _FILES_BEING_IMPORTED:
        raise ConfigError(
            f"{_FILES_BEING_IMPORTED[-1]} trains when it is imported. Put that part under "
            '`if __name__ == "__main__":`.'
        )


@dataclass(frozen=True)
class Importer:
    """Imports anything for a config that the user wrote, and little for one stored in a run."""

    trusted: bool = True
    packages: tuple[str, ...] = ()  # named by the user, so always allowed
    #: The files and modules of the classes that the user has named, which are allowed too.
    named: tuple[str, ...] = ()

    def import_packages(self) -> None:
        for package in self.packages:
            self.import_module(package)

    def import_module(self, name: str) -> ModuleType:
        self._require_trust(name)
        if not all(part.isidentifier() for part in name.split(".")):
            raise ConfigError(f"'{name}' is not the name of a Python module.")
        top = name.partition(".")[0]
        if top not in sys.modules and importlib.util.find_spec(top) is None:
            # An installed command does not look in the working folder, where users keep their code.
            here = Path.cwd()
            if (here / top).is_dir() or (here / f"{top}.py").is_file():
                sys.path.append(str(here))
        with running_user_code(name):
            try:
                return up_to_date(importlib.import_module(name))
            except ImportError as error:
                fix = "Check the spelling, and that it is installed."
                if error.name == "rl_zoo3":
                    fix = "It is part of RL Zoo, which is not installed: pip install rl_zoo3"
                raise ConfigError(f"Cannot import '{name}' ({error}). {fix}") from error

    def import_file(self, path: Path, flag: str = "--algo") -> ModuleType:
        """The module in the file at the absolute `path`, which runs again only after an edit."""
        if not (self.trusted or str(path) in self.named):
            raise UntrustedError(
                f"The run asks to import {path}, which would run that file's code. If you trust "
                "the run, add --trust (trust=True)."
            )
        if not path.is_file():
            raise ConfigError(
                f"There is no file {path}. Say where it is now, as in {flag} FILE:CLASS."
            )
        name = module_name_of(path)
        for known in (sys.modules.get("__main__"), sys.modules.get(name)):
            if known and file_of(known) == path:
                return up_to_date(known)
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec is not None
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            _run(module, path)
        except BaseException:
            del sys.modules[name]
            raise
        if name != path.stem:  # An env's worker could not import it by this name.
            importlib.import_module("cloudpickle").register_pickle_by_value(module)
        return up_to_date(module)

    def import_class(self, reference: str | type, base: type) -> type:
        """The subclass of `base` that `reference` is or names."""
        path = class_path(reference)
        found = up_to_date(reference) if isinstance(reference, type) else self._look_up(path)
        if not (isinstance(found, type) and issubclass(found, base)):
            raise ConfigError(f"'{path}' is not a subclass of {class_path(base)}.")
        self._require_trust(found.__module__)  # An allowed module may have imported it.
        return found

    def import_wrapper(self, reference: str | Maker, base: type) -> Maker:
        """A subclass of `base`, or a function whose first argument is an env."""
        found = self._look_up(class_path(reference)) if isinstance(reference, str) else reference
        if inspect.isfunction(found) and "env" in "".join(found.__code__.co_varnames[:1]):
            is_named = found is not reference
            return self.import_function(class_path(reference)) if is_named else up_to_date(found)
        return self.import_class(cast("type", reference), base)

    def require_trust_for_paths(self, owner: str, keywords: Mapping[str, object]) -> None:
        """With a path from a run, even a harmless class could write anywhere."""
        for key, value in keywords.items():
            if not self.trusted and value is not None and _PATH_KEYWORD.search(str(key)):
                raise UntrustedError(
                    f"{owner} is to use {key}={value!r}, which may lie outside the run. If you "
                    "trust the run, add --trust (trust=True)."
                )

    def import_function(self, path: str) -> Any:
        """No function is safe to call with a run's arguments, so none is allowed by default."""
        self._require_trust(path.rpartition(".")[0], safe=())
        return self._look_up(path)

    def _look_up(self, path: str) -> object:
        module_name, _, name = path.rpartition(".")
        if not module_name:
            raise ConfigError(f"'{path}' needs its module, as in 'package.module.{name}'.")
        module = self.import_module(module_name)
        if not hasattr(module, name):
            raise ConfigError(f"{module_name} has no '{name}'.{suggestion(name, dir(module))}")
        return up_to_date(getattr(module, name))

    def _require_trust(self, module: str, safe: tuple[str, ...] = _SAFE_PACKAGES) -> None:
        allowed = any(f"{module}.".startswith(f"{p}.") for p in safe + self.packages + self.named)
        if not self.trusted and (not allowed or "__main__" in module):
            raise UntrustedError(
                f"The run asks to import '{module}', which would run that module's code. If you "
                f"trust the run, add --trust (trust=True) or --gym-packages {module}."
            )
