"""Finding the user's own files behind a config: Python modules, models, assets and data."""

import ast
import inspect
import logging
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from types import ModuleType

from sb3_mujoco.assembly.algorithms import algorithm_of
from sb3_mujoco.config.components import Component
from sb3_mujoco.config.imports import Importer, class_path
from sb3_mujoco.config.schema import Config, Hyperparameters
from sb3_mujoco.config.user_modules import parsed, running_text
from sb3_mujoco.envs.families import family_of
from sb3_mujoco.envs.lookup import find_spec
from sb3_mujoco.errors import ConfigError, UntrustedError
from sb3_mujoco.runs.folder import Run
from sb3_mujoco.runs.sources import FOLDER, Sources

logger = logging.getLogger(__name__)

_MODELS = (".xml", ".urdf")
_DATA = (".npy", ".npz", ".onnx", ".pt", ".pth", ".safetensors")
_READERS = ("genfromtxt", "imread", "load", "loadtxt", "read_bytes", "read_csv", "read_text")


def sources_of(config: Config) -> Sources:
    named = [config.algo_kwargs, config.policy, *_named_by(config.callback, config.importer)]
    learning = _code_of([algorithm_of(config).cls, *_leaves(named)])
    return Sources.of({**learning, **task_files(config.env, config, config.importer)})


def task_files(env: str, config: Hyperparameters, importer: Importer) -> dict[Path, bytes]:
    """Those that decide what the agent observes and earns."""
    spec = find_spec(env, importer)
    family, evaluated = family_of(spec), config.with_env_changes(config.eval_env_kwargs)
    wrappers = [*config.env_wrapper, *evaluated.env_wrapper, *config.vec_env_wrapper]
    keywords = {**spec.kwargs, **config.env_kwargs, **config.eval_env_kwargs}
    named = list(_leaves([keywords, _named_by([*wrappers, config.encoder], importer)]))
    code, models = _code_of([family.own_code(spec)]), family.own_models(spec, config.env_kwargs)
    endings = () if models else _MODELS  # Those are among the names that config and code have.
    found = _files_in(named, [Path.cwd()], endings + _DATA)
    for file, text in code.items():
        folders, tree = [file.parent, Path.cwd()], parsed(text)
        found += _files_in(_constants(tree), folders, endings)
        for call in filter(_reads_a_file, ast.walk(tree)):
            found += _files_in(_constants(call), folders, ("",))
    try:
        parts = {x: x.read_bytes() for file in (*models, *found) for x in _with_its_parts(file)}
    except OSError as error:
        raise ConfigError(f"Cannot read {error.filename}: {error.strerror}.") from None
    return parts | code | _code_of(named)


def warn_of_changed_sources(run: Run, config: Config) -> None:
    if run.metadata.get("sources") and (changed := sources_of(config).edits_since(run.metadata)):
        logger.warning(
            "%s changed since %s was trained, so its scores may differ. It has copies in %s.",
            ", ".join(changed),
            run.path,
            run.path / FOLDER,
        )


def _named_by(components: Iterable[object], importer: Importer) -> list[object]:
    named: list[object] = []
    for component in components:
        if isinstance(component, Component):
            with suppress(UntrustedError):  # A replay imports no callback, and needs no consent.
                component.resolve(object, importer)
            named += [class_path(component.cls), component.kwargs]
    return named


def _code_of(things: Iterable[object]) -> dict[Path, bytes]:
    return running_text(module for thing in things for module in _modules_of(thing))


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


def _constants(tree: ast.AST) -> list[object]:
    return [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)]


def _reads_a_file(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and getattr(node.func, "attr", None) in _READERS


def _files_in(
    values: Iterable[object], folders: list[Path], endings: tuple[str, ...]
) -> list[Path]:
    texts = [str(value) for value in values if isinstance(value, str | Path)]
    names = [text for text in texts if text.lower().endswith(endings) and len(text) < 256]
    found = ([x for folder in folders if (x := folder / name).is_file()] for name in names)
    return [files[0] for files in found if files]


def _with_its_parts(model: Path) -> list[Path]:
    if model.suffix.lower() not in _MODELS:
        return [model.resolve()]
    import mujoco  # An env has chosen its OpenGL platform by now.

    try:
        parts = mujoco.mju_getXMLDependencies(str(model))
    except (mujoco.FatalError, ValueError):  # It is no model, or one that nothing loads.
        parts = []
    return [file.resolve() for file in map(Path, (model, *parts)) if file.is_file()]
