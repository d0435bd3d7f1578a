"""Exploration noise that stays the same for a while, and so carries a body further."""

import functools

import numpy as np


class HeldNoise:
    """Each env keeps a normal draw for k steps, with a probability in proportion to 1 / k^2."""

    def __init__(self) -> None:
        self.noise, self.steps_left = np.zeros((0, 0), np.float32), np.zeros(0, int)

    def step(self, shape: tuple[int, int], longest: int) -> np.ndarray:
        """[envs, actions]."""
        if self.noise.shape != shape:
            self.noise, self.steps_left = np.zeros(shape, np.float32), np.zeros(shape[0], int)
        (due,) = np.nonzero(self.steps_left == 0)
        self.noise[due] = np.random.standard_normal((len(due), shape[1]))
        self.steps_left[due] = 1 + _bounds(longest).searchsorted(np.random.random(len(due)))
        self.steps_left -= 1
        return self.noise


@functools.cache
def _bounds(longest: int) -> np.ndarray:
    totals = np.cumsum(1 / np.arange(1, longest + 1) ** 2)
    return totals / totals[-1]
