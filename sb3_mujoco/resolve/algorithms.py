"""From what the user names as the algorithm to its class, and to what is known about that."""

import functools
import re
from dataclasses import dataclass
from pathlib import Path

from stable_baselines3.common.base_class import BaseAlgorithm

from sb3_mujoco.algorithms.description import Algorithm
from sb3_mujoco.algorithms.table import ALGORITHMS, BASES
from sb3_mujoco.config.imports import Importer, class_path, importable_name, up_to_date
from sb3_mujoco.config.paths import to_path
from sb3_mujoco.errors import ConfigError, suggestion


@dataclass(frozen=True)
class FoundAlgorithm:
    cls: type[BaseAlgorithm]
    #: The name of its row in the table: its own, or that of its nearest known parent.
    row_name: str
    row: Algorithm
    #: The class that the row describes: `cls` itself, or a parent.
    known_class: type[BaseAlgorithm]

    @property
    def is_built_in(self) -> bool:
        return self.cls is load_algorithm_class(self.row.class_path)


def resolve_algorithm(algo: str | type) -> str:
    """The name under which runs record `algo`. This imports no code of the user's."""
    if isinstance(algo, type):
        return _name_of_class(algo)
    if not isinstance(algo, str):
        raise ConfigError(f"Expected an algorithm's name or its class, got {algo!r}.")
    source, colon, name = algo.strip().rpartition(":")
    if colon:
        if not (source and name.isidentifier()):
            raise ConfigError(f"'{algo}' is neither module:Class nor file.py:Class.")
        return f"{to_path(source).resolve() if source.endswith('.py') else source}:{name}"
    letters = re.sub(r"[-_+]", "", name.lower())
    for key in ALGORITHMS:
        if key.replace("_", "") == letters:
            return key
    raise ConfigError(
        f"Unknown algorithm '{algo}'.{suggestion(letters, ALGORITHMS)} The choices are "
        f"{', '.join(ALGORITHMS)}, or your own class as module:Class or file.py:Class."
    )


def _name_of_class(cls: type) -> str:
    if built_in := next(
        (n for n, row in ALGORITHMS.items() if load_algorithm_class(row.class_path) is cls), None
    ):
        return built_in
    if (name := importable_name(cls)) is None:
        raise ConfigError(
            f"A run cannot find {class_path(cls)} again by name. "
            "Define it at the top level of a module."
        )
    return name


def find_algorithm(algo: str, importer: Importer) -> FoundAlgorithm:
    """`algo` is a name that `resolve_algorithm` gave."""
    if algo in ALGORITHMS:
        cls = load_algorithm_class(ALGORITHMS[algo].class_path)
        return FoundAlgorithm(cls, algo, ALGORITHMS[algo], cls)
    cls = _import_own_class(algo, importer)
    for parent in cls.__mro__:
        for name, row in {**ALGORITHMS, **BASES}.items():
            if parent in map(
                load_algorithm_class, filter(None, (row.class_path, row.stock_class_path))
            ):
                return FoundAlgorithm(cls, name, row, parent)
    raise ConfigError(
        f"{algo} has none of SB3's training loops. Inherit from an algorithm such as "
        "sb3_mujoco.SAC, or from sb3_mujoco.AutogradAlgorithm."
    )


def _import_own_class(algo: str, importer: Importer) -> type[BaseAlgorithm]:
    source, _, name = algo.rpartition(":")
    is_file = source.endswith(".py")
    module = importer.import_file(Path(source)) if is_file else importer.import_module(source)
    found = up_to_date(getattr(module, name, None))
    if found is None:
        raise ConfigError(f"{source} has no class '{name}'.{suggestion(name, dir(module))}")
    if not (isinstance(found, type) and issubclass(found, BaseAlgorithm)):
        raise ConfigError(
            f"{algo} is not a subclass of an SB3, sb3-contrib or sb3_mujoco algorithm."
        )
    return found


@functools.cache
def load_algorithm_class(path: str) -> type[BaseAlgorithm]:
    cls = Importer().import_class(path, BaseAlgorithm)
    assert issubclass(cls, BaseAlgorithm)
    return cls
