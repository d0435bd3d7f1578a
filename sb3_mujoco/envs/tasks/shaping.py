"""The terms of the suite's rewards, from 0 to 1.

A term takes a distance from the goal, in margins, and is 1 at the goal. The order of operations
is dm_control's, here and in the tasks, so that the rounding is too.
"""

import math
from typing import TypeAlias

import numpy as np

_Bound: TypeAlias = float | np.ndarray

_AT_ONE_MARGIN = 0.1
_BELL_RATE = math.sqrt(-2 * math.log(_AT_ONE_MARGIN))


def below(values: np.ndarray, goal: _Bound, margin: _Bound) -> np.ndarray:
    """By how many margins the values fall short of `goal`."""
    return np.maximum(goal - values, 0.0) / margin


def above(values: np.ndarray, goal: _Bound, margin: _Bound) -> np.ndarray:
    """By how many margins the values exceed `goal`."""
    return np.maximum(values - goal, 0.0) / margin


def between(values: np.ndarray, low: _Bound, high: _Bound) -> np.ndarray:
    return ((low <= values) & (values <= high)).astype(float)


def ramp(distance: np.ndarray, at_one_margin: float = 0.0) -> np.ndarray:
    if at_one_margin:
        distance = distance * (1 - at_one_margin)
    return np.maximum(1.0 - distance, 0.0)


def bell(distance: np.ndarray) -> np.ndarray:
    return np.exp(-0.5 * np.square(distance * _BELL_RATE))


def long_tail(distance: np.ndarray) -> np.ndarray:
    return 1 / (np.square(distance * math.sqrt(1 / _AT_ONE_MARGIN - 1)) + 1)


def reciprocal(distance: np.ndarray) -> np.ndarray:
    return 1 / (distance * (1 / _AT_ONE_MARGIN - 1) + 1)


def mean(terms: np.ndarray) -> np.ndarray:
    """Of each row. `np.mean` takes several times as long on small arrays."""
    return np.add.reduce(terms, axis=1) / terms.shape[1]


def thrift(controls: np.ndarray) -> np.ndarray:
    """1 without effort, and 0.8 with every actuator at its limit."""
    return (4 + mean(np.maximum(1.0 - np.square(controls), 0.0))) / 5
