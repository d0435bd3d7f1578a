"""The user's own Python files: which ones a module needs, and which text of them is running.

A notebook may edit a file between two runs. Python would keep the old code, so it is run again.
"""

import ast
import functools
import importlib.util
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import FunctionType, ModuleType
from typing import TypeVar
from weakref import WeakKeyDictionary, WeakSet

_Thing = TypeVar("_Thing")
#: The text that each module was made from.
_RUNNING: WeakKeyDictionary[ModuleType, bytes] = WeakKeyDictionary()
#: The classes and functions that an edit has replaced.
_REPLACED: WeakSet[object] = WeakSet()
_HOLDERS: list[None] = []


def file_of(module: ModuleType) -> Path | None:
    file = vars(module).get("__file__")
    return Path(file).resolve() if file else None


@functools.cache
def _libraries() -> list[Path]:
    folders = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib")]
    folders += [*site.getsitepackages(), site.getusersitepackages(), str(Path(__file__).parents[1])]
    return [Path(folder).resolve() for folder in folders]


def is_users(file: Path | None) -> bool:
    if file is None or any(map(file.is_relative_to, _libraries())):
        return False
    return file.suffix == ".py" and file.is_file()


def running_text(modules: Iterable[ModuleType]) -> dict[Path, bytes]:
    """The user's files among `modules` and all that they may import, each after its imports."""
    found: dict[Path, bytes] = {}
    seen = set()

    def visit(file: Path | None, name: str, module: ModuleType | None) -> None:
        if file is None or file in seen or not is_users(file):
            return
        seen.add(file)
        text = file.read_bytes()
        if module is not None:
            text = _RUNNING.setdefault(module, text)
        package = name if file.stem == "__init__" else name.rpartition(".")[0]
        for imported in _imported_by(text, package):
            visit(_find_file(imported), imported, sys.modules.get(imported))
        found[file] = text

    for module in modules:
        visit(file_of(module), module.__name__, module)
    return found


def remember(module: ModuleType) -> ModuleType:
    """Call this when a config has imported `module`, so that a later edit is noticed."""
    if module not in _RUNNING:
        running_text([module])
    return module


def edited_modules() -> Iterator[ModuleType]:
    """Those that must run again, in order: edited ones, and those that import one."""
    if _HOLDERS:
        return
    modules = {
        file: module
        for module in list(_RUNNING)
        if sys.modules.get(module.__name__) is module
        and module.__name__ not in ("__main__", "__mp_main__")
        and (file := file_of(module))
        and file.is_file()
    }
    edited = {file for file, module in modules.items() if file.read_bytes() != _RUNNING[module]}
    for file in running_text(modules.values()) if edited else ():
        if file in modules and not edited.isdisjoint(running_text([modules[file]])):
            yield modules[file]


def run_again(module: ModuleType) -> None:
    """In place, as `importlib.reload` does. That may take the bytecode of the same second."""
    file = Path(vars(module)["__file__"])
    text, _RUNNING[module] = file.read_bytes(), b""  # If it fails, the next call tries again.
    with suppress(OSError):
        Path(importlib.util.cache_from_source(str(file))).unlink()
    importlib.invalidate_caches()
    for value in vars(module).values():
        if isinstance(value, type | FunctionType) and value.__module__ == module.__name__:
            _REPLACED.add(value)
    exec(compile(text, str(file), "exec"), vars(module))
    _RUNNING[module] = text


@contextmanager
def code_held() -> Iterator[None]:
    """No edit reaches the process until the block ends."""
    _HOLDERS.append(None)
    try:
        yield
    finally:
        _HOLDERS.pop()


def newest(thing: _Thing) -> _Thing:
    """A class or function as it is after the edits of its file."""
    if isinstance(thing, type | FunctionType) and thing in _REPLACED:
        return getattr(sys.modules.get(thing.__module__), thing.__qualname__, thing)
    return thing


def parsed(text: bytes) -> ast.Module:
    try:
        return ast.parse(text)
    except SyntaxError:  # It is being edited. Its hash tells that it has changed.
        return ast.Module([], [])


@functools.lru_cache(1024)
def _imported_by(text: bytes, package: str) -> list[str]:
    """Wherever the statement stands, and whether or not it has run. Packages count too."""
    names = []
    for node in ast.walk(parsed(text)):
        match node:
            case ast.Import(aliases):
                names += [alias.name for alias in aliases]
            case ast.ImportFrom(module, aliases, level):
                with suppress(ImportError):
                    base = importlib.util.resolve_name("." * level + (module or ""), package)
                    names += [f"{base}.{alias.name}" for alias in aliases]
            case ast.Call(
                ast.Name("import_module" | "__import__") | ast.Attribute(_, "import_module"),
                [ast.Constant(str(name)), *_],
            ):
                with suppress(ImportError):
                    names.append(importlib.util.resolve_name(name, package))
    paths = (name.split(".") for name in names)
    return list(dict.fromkeys(".".join(x[: n + 1]) for x in paths for n in range(len(x))))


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
