"""Finding the user's own files behind a config: Python modules, models, assets and data."""

import inspect
import logging
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from types import ModuleType

from sb3_mujoco.config.components import Component
from sb3_mujoco.config.imports import Importer, class_path, up_to_date
from sb3_mujoco.config.schema import Hyperparameters
from sb3_mujoco.config.source_text import parsed, texts_in
from sb3_mujoco.config.user_modules import data_files, files_named, running_text
from sb3_mujoco.envs.lookup import Source
from sb3_mujoco.errors import ConfigError, UntrustedError
from sb3_mujoco.resolve.plan import Plan
from sb3_mujoco.runs.folder import Run
from sb3_mujoco.runs.sources import FOLDER, MODELS, Sources

logger = logging.getLogger(__name__)

_DATA = (".npy", ".npz", ".onnx", ".pt", ".pth", ".safetensors")


def sources_of(plan: Plan) -> Sources:
    config = plan.config
    named = [config.algo_kwargs, config.policy, *_named_by(config.callback, config.importer)]
    learning = _code_of([plan.algorithm.cls, *_leaves(named)])
    return Sources.of({**learning, **task_files(plan.source, config)})


def task_files(source: Source, config: Hyperparameters) -> dict[Path, bytes]:
    """Those that decide what the agent observes and earns."""
    (spec, family, importer, _), evaluated = source, config.with_env_changes(config.eval_env_kwargs)
    wrappers = [*config.env_wrapper, *evaluated.env_wrapper, *config.vec_env_wrapper]
    keywords = [{**spec.kwargs, **config.env_kwargs, **config.eval_env_kwargs}]
    inputs = list(_leaves([keywords, _named_by([config.encoder], importer)]))
    named = [*inputs, *_leaves(_named_by(wrappers, importer))]
    code, models = _code_of([family.own_code(spec)]), family.own_models(spec, config.env_kwargs)
    found = _files_in(inputs, [Path.cwd()], _DATA)
    found += (each for file, text in code.items() for each in data_files(file, text))
    if not models:  # Then they are among the file names that the config and the env's code have.
        found += _files_in(named, [Path.cwd()], MODELS)
        for file, text in code.items():
            found += _files_in(texts_in(parsed(text)), [file.parent, Path.cwd()], MODELS)
    try:
        parts = {x: x.read_bytes() for file in (*models, *found) for x in _with_its_parts(file)}
    except OSError as error:
        raise ConfigError(f"Cannot read {error.filename}: {error.strerror}.") from None
    return parts | code | _code_of(named)


def warn_of_changed_sources(run: Run, plan: Plan) -> None:
    if run.metadata.get("sources") and (changed := sources_of(plan).edits_since(run.metadata)):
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
    return running_text(up_to_date(module) for thing in things for module in _modules_of(thing))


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


def _files_in(
    values: Iterable[object], folders: list[Path], endings: tuple[str, ...]
) -> list[Path]:
    texts = [str(value) for value in values if isinstance(value, str | Path)]
    return files_named((text for text in texts if text.lower().endswith(endings)), folders)


def _with_its_parts(model: Path) -> list[Path]:
    if model.suffix.lower() not in MODELS:
        return [model.resolve()]
    import mujoco  # An env has chosen its OpenGL platform by now.

    try:
        parts = mujoco.mju_getXMLDependencies(str(model))
    except (mujoco.FatalError, ValueError):  # It is no model, or one that nothing loads.
        parts = []
    return [file.resolve() for file in map(Path, (model, *parts)) if file.is_file()]
