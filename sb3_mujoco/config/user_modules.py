"""The user's own Python files: which ones a module needs, and which text of them is running.

A notebook may edit a file between two runs. Python would keep the old code, so it is run again.
"""

import functools
import importlib.util
import os
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import FunctionType, ModuleType
from typing import NamedTuple, TypeVar
from weakref import WeakKeyDictionary, WeakSet

from sb3_mujoco.config.import_times import import_time
from sb3_mujoco.config.source_text import imported_by, read_by

_Thing = TypeVar("_Thing")


class _Version(NamedTuple):
    """What a module was made from."""

    imported: int
    text: bytes
    #: When each file that it reads was changed. None if the module is known to be out of date.
    data: dict[Path, int] | None


_RUNNING: WeakKeyDictionary[ModuleType, _Version] = WeakKeyDictionary()
#: The classes and functions that an edit has replaced.
_REPLACED: WeakSet[object] = WeakSet()
_HOLDERS: list[None] = []


def file_of(module: ModuleType) -> Path | None:
    file = vars(module).get("__file__")
    return _resolved(os.path.abspath(file)) if file else None


@functools.cache
def _resolved(file: str) -> Path:
    return Path(file).resolve()


@functools.cache
def _is_in_a_library(file: Path) -> bool:
    folders = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib")]
    folders += [*site.getsitepackages(), site.getusersitepackages(), str(Path(__file__).parents[1])]
    return any(file.is_relative_to(_resolved(folder)) for folder in folders)


def is_users(file: Path) -> bool:
    return file.suffix == ".py" and not _is_in_a_library(file) and file.is_file()


def files_named(names: Iterable[str], folders: list[Path]) -> list[Path]:
    """Those that exist, each in the first folder that has it."""
    found = ([x for f in folders if os.path.isfile(x := f / name)] for name in names)
    return [files[0].resolve() for files in found if files]


def data_files(file: Path, text: bytes) -> list[Path]:
    return files_named(read_by(text), [file.parent, Path.cwd()])


def running_text(modules: Iterable[ModuleType]) -> dict[Path, bytes]:
    """The user's files among `modules` and all that they may import."""
    return {file: text for file, (_, text) in _with_imports(modules).items()}


def _with_imports(modules: Iterable[ModuleType]) -> dict[Path, tuple[ModuleType | None, bytes]]:
    """Each comes after those that it imports."""
    found: dict[Path, tuple[ModuleType | None, bytes]] = {}
    seen = set()

    def visit(file: Path | None, name: str, module: ModuleType | None) -> None:
        if file is None or file in seen or not is_users(file):
            return
        seen.add(file)
        text = file.read_bytes() if module is None else _version_of(module, file).text
        package = name if file.stem == "__init__" else name.rpartition(".")[0]
        for imported in imported_by(text, package):
            visit(_find_file(imported), imported, sys.modules.get(imported))
        found[file] = module, text

    for module in modules:
        visit(file_of(module), module.__name__, module)
    return found


def _version_of(module: ModuleType, file: Path) -> _Version:
    known = _RUNNING.get(module)
    if known is None or known.imported != import_time(module.__name__):
        known = _on_disk(module, file)
        if max([file.stat().st_mtime_ns, *(known.data or {}).values()]) > known.imported:
            known = known._replace(data=None)
        _RUNNING[module] = known
    return known


def _on_disk(module: ModuleType, file: Path) -> _Version:
    text = file.read_bytes()
    data = {each: each.stat().st_mtime_ns for each in data_files(file, text)}
    return _Version(import_time(module.__name__), text, data)


def out_of_date(module: ModuleType) -> list[ModuleType]:
    """What must run again, in order: edited modules, and those that import one.

    A script cannot run again, so it keeps all that it has imported.
    """
    if _HOLDERS:
        return []
    modules = {file: each for file, (each, _) in _with_imports([module]).items() if each}
    edited = {file for file, each in modules.items() if _on_disk(each, file) != _RUNNING[each]}
    if not edited or any(each.__name__ in ("__main__", "__mp_main__") for each in modules.values()):
        return []
    return [each for each in modules.values() if not edited.isdisjoint(_with_imports([each]))]


def run(module: ModuleType, file: Path) -> None:
    """In place, and from the file's text: its bytecode may be from the same second."""
    version, names, before = _on_disk(module, file), vars(module), dict(vars(module))
    _RUNNING[module] = version._replace(data=None)  # If it fails, the next call tries again.
    with suppress(OSError):
        Path(importlib.util.cache_from_source(str(file))).unlink()
    importlib.invalidate_caches()
    for name, value in before.items():
        if isinstance(value, type | FunctionType) and value.__module__ == module.__name__:
            _REPLACED.add(value)
        if not (name.startswith("__") or f"{module.__name__}.{name}" in sys.modules):
            del names[name]
    try:
        exec(compile(version.text, str(file), "exec", dont_inherit=True), names)
    except BaseException:
        names.update(before)
        raise
    _RUNNING[module] = version


@contextmanager
def code_held() -> Iterator[None]:
    """No edit reaches the process until the block ends."""
    _HOLDERS.append(None)
    try:
        yield
    finally:
        _HOLDERS.pop()


def newest(thing: _Thing) -> _Thing:
    """A class or function as it is after the edits of its file, and of its parents' files."""
    if isinstance(thing, type | FunctionType) and thing in _REPLACED:
        thing = getattr(sys.modules.get(thing.__module__), thing.__qualname__, thing)
    for cls in thing.__mro__ if isinstance(thing, type) else ():  # such as a notebook's subclass
        if cls not in _REPLACED and any(base in _REPLACED for base in cls.__bases__):
            cls.__bases__ = tuple(map(newest, cls.__bases__))
    return thing


def _find_file(name: str) -> Path | None:
    if module := sys.modules.get(name):
        return file_of(module)
    spec = _find_spec(name)
    return Path(spec.origin).resolve() if spec and spec.origin and spec.has_location else None


def _find_spec(name: str) -> ModuleSpec | None:
    """Unlike importlib's, it imports no package on the way."""
    parent = name.rpartition(".")[0]
    with suppress(ImportError, KeyError, ValueError):
        if not parent:
            return importlib.util.find_spec(name)
        if (package := _find_spec(parent)) and package.submodule_search_locations:
            return PathFinder.find_spec(name, list(package.submodule_search_locations))
    return None
