"""What a task's methods return, in one form. A wrong shape gets an error that names the method."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import DTypeLike

from sb3_mujoco.errors import ConfigError

_EACH_ROW = "Keep the first axis: write sim.qpos[:, 0], .sum(axis=1), and & or | for conditions."


def one_each(values: object, count: int, source: str) -> np.ndarray:
    """[count]."""
    array = np.asarray(values)
    if array.shape == (count, 1):
        array = array[:, 0]
    if array.shape != (count,):
        raise ConfigError(
            f"{source} returned {_described(values)}, and must give one number for each "
            f"simulation: the shape ({count},). {_EACH_ROW}"
        )
    return array


def flags(values: object, count: int, source: str) -> np.ndarray | None:
    if values is None:
        return None
    if (array := one_each(values, count, source)).dtype != bool:
        raise ConfigError(
            f"{source} returned {array.dtype} numbers, and must give True or False for each "
            "simulation. Return a comparison, such as height < 0.3."
        )
    return array


def reward_terms(terms: Mapping[str, object], count: int) -> dict[str, np.ndarray]:
    """A plain number is a term that all simulations get."""
    if not terms:
        raise ConfigError("reward() returned no terms. Give it at least one.")
    return {
        name: np.full(count, term, float)
        if type(term) in (int, float)
        else one_each(term, count, f"the term '{name}' of reward()").astype(float)
        for name, term in terms.items()
    }


def named_features(parts: object, count: int, method: str) -> dict[str, np.ndarray]:
    """Each is [count, size]. A lone array has the name `observation`."""
    if not isinstance(parts, Mapping):
        return {"observation": _as_rows(parts, count, f"{method}()")}
    if not parts:
        raise ConfigError(f"{method}() returned no parts. Give it at least one.")
    return {
        name: _as_rows(part, count, f"the part '{name}' of {method}()")
        for name, part in parts.items()
    }


def features(parts: object, count: int, method: str, dtype: DTypeLike) -> np.ndarray:
    """A new array [count, features]."""
    if type(parts) is np.ndarray and parts.ndim == 2 and len(parts) == count:
        return parts.astype(dtype, order="C")
    return np.concatenate([*named_features(parts, count, method).values()], axis=1, dtype=dtype)


def _as_rows(part: object, count: int, source: str) -> np.ndarray:
    if not isinstance(part, np.ndarray) or part.shape[:1] != (count,):
        raise ConfigError(
            f"{source} returned {_described(part)}, and must give an array with a row for each "
            f"simulation: the shape ({count}, features). Join parts with "
            "np.concatenate(parts, axis=1), or return them in a dict."
        )
    return part if part.ndim == 2 else part.reshape(count, -1)


def _described(values: object) -> str:
    if isinstance(values, np.ndarray | np.generic):
        return f"the shape {values.shape}"
    return "nothing" if values is None else f"a {type(values).__name__}"
