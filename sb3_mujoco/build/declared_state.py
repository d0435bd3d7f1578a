"""What a checkpoint holds of a user's code: `resume_attributes`, and wrappers' statistics."""

import logging
from collections.abc import Iterator
from pathlib import Path

from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.save_util import recursive_getattr
from torch import nn

from sb3_mujoco.attributes import Attributes, Plain, get_attributes, set_attributes
from sb3_mujoco.envs.statistics import get_statistics, set_statistics
from sb3_mujoco.errors import ConfigError, RunError, SnapshotError, suggestion
from sb3_mujoco.resolve.algorithms import FoundAlgorithm
from sb3_mujoco.runs.checkpoints import Checkpoint
from sb3_mujoco.runs.state_file import state_from_bytes, state_to_bytes

logger = logging.getLogger(__name__)

_STATISTICS = "statistics of wrappers"
#: The attribute of a model that lists what its class has changed without declaring it.
FOUND = "_found_attributes"


def declared_names(algorithm: FoundAlgorithm) -> list[str]:
    """Those of its row in the table, and of each class that it inherits from."""
    names = list(algorithm.row.resume_attributes)
    for cls in reversed(algorithm.cls.__mro__):
        own = vars(cls).get("resume_attributes", ())
        names += [own] if isinstance(own, str) else own  # `("count")` is easily typed.
    return list(dict.fromkeys(names))


def declared_state_to_bytes(model: BaseAlgorithm, algorithm: FoundAlgorithm) -> bytes | None:
    state: Attributes = {}
    for path, owner, name in _places(
        model, [*declared_names(algorithm), *vars(model).get(FOUND, ())]
    ):
        try:
            state[path] = get_attributes(owner, [name])[name]
        except SnapshotError:
            raise ConfigError(
                f"resume_attributes: `{path}` cannot be saved. Name numbers, text, arrays, "
                "tensors, networks, optimizers, random generators, and lists and dicts of those."
            ) from None
    if model.env is not None and (statistics := get_statistics(model.env)):
        state[_STATISTICS] = statistics
    return state_to_bytes(state) if state else None


def load_checkpoint(
    checkpoint: Checkpoint,
    model: BaseAlgorithm,
    algorithm: FoundAlgorithm,
    *,
    weights_only: bool = False,
) -> None:
    """With `weights_only`, the optimizers and all that is declared but networks start anew."""
    checkpoint.load_into(model, optimizers=not weights_only)
    load_declared_state(
        checkpoint.attributes, checkpoint.path, model, algorithm, weights_only=weights_only
    )


def load_declared_state(
    content: bytes | None,
    source: Path,
    model: BaseAlgorithm,
    algorithm: FoundAlgorithm,
    *,
    weights_only: bool,
) -> None:
    if content is None:
        return
    stored = state_from_bytes(content)
    if model.env is not None:
        set_statistics(model.env, stored.get(_STATISTICS, {}), frozen=False)
    for path, owner, name in _places(model, declared_names(algorithm)):
        if path in stored and (not weights_only or isinstance(getattr(owner, name), nn.Module)):
            try:
                set_attributes(owner, {name: stored[path]})
            except (SnapshotError, RuntimeError, ValueError) as error:
                reason = " ".join(str(error).split())[:300]
                raise RunError(f"`{path}` of {source} does not fit: {reason}") from None
    if not (weights_only or algorithm.is_built_in):
        found = stored.keys() - {_STATISTICS, *declared_names(algorithm)}
        vars(model)[FOUND] = [x for x in sorted(found) if _could_set(model, x, stored[x])]


def _could_set(model: BaseAlgorithm, path: str, plain: Plain) -> bool:
    """What the class makes only as it trains, such as a network, has no place in a new model."""
    parents, _, name = path.rpartition(".")
    try:
        set_attributes(recursive_getattr(model, parents) if parents else model, {name: plain})
    except (AttributeError, SnapshotError, RuntimeError, ValueError):
        logger.warning("`%s` is not restored. Make it in __init__, so that it can be.", path)
        return False
    return True


def _places(model: BaseAlgorithm, paths: list[str]) -> Iterator[tuple[str, object, str]]:
    """Each dotted path, with the object that has the attribute and its name there."""
    for path in paths:
        parents, _, name = path.rpartition(".")
        try:
            owner = recursive_getattr(model, parents) if parents else model
            getattr(owner, name)
        except AttributeError:
            raise ConfigError(
                f"resume_attributes: {type(model).__name__} has no `{path}` once it is built."
                f"{suggestion(path, vars(model))} Set it in __init__, if only to None."
            ) from None
        yield path, owner, name
