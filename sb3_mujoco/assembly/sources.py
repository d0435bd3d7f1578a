"""Finding the user's own files behind a config: Python modules, models and their assets."""

import ast
import importlib.util
import inspect
import logging
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from types import ModuleType

from sb3_mujoco.assembly.algorithms import algorithm_of
from sb3_mujoco.config.components import Component
from sb3_mujoco.config.imports import class_path, file_of
from sb3_mujoco.config.schema import Config
from sb3_mujoco.envs.families import family_of
from sb3_mujoco.envs.lookup import find_spec
from sb3_mujoco.errors import UntrustedError
from sb3_mujoco.runs.folder import Run
from sb3_mujoco.runs.sources import FOLDER, Sources

logger = logging.getLogger(__name__)

_MODELS = (".xml", ".urdf")
_LIBRARIES = [
    Path(folder).resolve()
    for folder in (
        *(sysconfig.get_path(name) for name in ("stdlib", "platstdlib")),
        *site.getsitepackages(),
        site.getusersitepackages(),
        str(Path(__file__).parents[1]),
    )
]


def sources_of(config: Config) -> Sources:
    spec = find_spec(config.env, config.importer)
    family = family_of(spec)
    keywords = {**spec.kwargs, **config.env_kwargs, **config.eval_env_kwargs}
    named = list(_leaves([config.algo_kwargs, config.policy, keywords]))
    for component in _components(config):
        with suppress(UntrustedError):  # A replay imports no callback, and so needs no consent.
            component.resolve(object, config.importer)
        named += [class_path(component.cls), *_leaves(component.kwargs)]
    code = [algorithm_of(config).cls, family.own_code(spec), *named]
    modules = _with_their_imports(module for each in code for module in _modules_of(each))
    models = family.own_models(spec, config.env_kwargs)
    if not models:  # Then they are among the file names that the config and the env's code have.
        models = _models_in(named, [Path.cwd()])
        for file, tree in _with_their_imports(_modules_of(family.own_code(spec))).items():
            texts = [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)]
            models += _models_in(texts, [file.parent, Path.cwd()])
    return Sources.read([*modules, *(file for model in models for file in _with_its_parts(model))])


def warn_of_changed_sources(run: Run, config: Config) -> None:
    if run.metadata.get("sources") and (changed := sources_of(config).edits_since(run.metadata)):
        logger.warning(
            "%s changed since %s was trained, so its scores may differ. It has copies in %s.",
            ", ".join(changed),
            run.path,
            run.path / FOLDER,
        )


def _components(config: Config) -> list[Component]:
    evaluated = config.with_env_changes(config.eval_env_kwargs)
    wrappers = [*config.env_wrapper, *evaluated.env_wrapper, *config.vec_env_wrapper]
    return [x for x in (*wrappers, *config.callback, config.encoder) if isinstance(x, Component)]


def _leaves(value: object) -> Iterator[object]:
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _leaves(item)
    else:
        yield value


def _modules_of(thing: object) -> list[ModuleType]:
    """Of a class and its parents, a function, or the dotted path of either."""
    if isinstance(thing, str):
        names = [thing.rpartition(".")[0]]
    elif isinstance(thing, type):
        names = [cls.__module__ for cls in thing.__mro__]
    else:
        names = [thing.__module__] if inspect.isfunction(thing) else []
    return [sys.modules[name] for name in names if name in sys.modules]


def _with_their_imports(modules: Iterable[ModuleType]) -> dict[Path, ast.Module]:
    found: dict[Path, ast.Module] = {}
    waiting = list(modules)
    while waiting:
        file = file_of(module := waiting.pop())
        if file and file not in found and _is_users(file):
            found[file] = tree = _parsed(file)
            names = _imported_by(tree, module.__package__ or "")
            waiting += [sys.modules[name] for name in names if name in sys.modules]
    return found


def _is_users(file: Path) -> bool:
    is_library = any(file.is_relative_to(folder) for folder in _LIBRARIES)
    return file.suffix == ".py" and file.is_file() and not is_library


def _parsed(file: Path) -> ast.Module:
    try:
        return ast.parse(file.read_bytes())
    except SyntaxError:  # It is being edited. Its hash tells that it has changed.
        return ast.Module([], [])


def _imported_by(tree: ast.Module, package: str) -> Iterator[str]:
    """Only at the top level. Whether a function's imports have run depends on the moment."""
    for node in tree.body:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (base, *(f"{base}.{alias.name}" for alias in node.names))


def _models_in(values: Iterable[object], folders: list[Path]) -> list[Path]:
    texts = [str(value) for value in values if isinstance(value, str | Path)]
    names = [text for text in texts if text.lower().endswith(_MODELS) and len(text) < 256]
    found = ([x for folder in folders if (x := folder / name).is_file()] for name in names)
    return [files[0] for files in found if files]


def _with_its_parts(model: Path) -> list[Path]:
    import mujoco  # An env has chosen its OpenGL platform by now.

    try:
        parts = mujoco.mju_getXMLDependencies(str(model))
    except (mujoco.FatalError, ValueError):  # It is no model, or one that nothing loads.
        parts = []
    return [file.resolve() for file in map(Path, (model, *parts)) if file.is_file()]
