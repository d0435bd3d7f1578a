"""The random stream of a distractor, apart from the task's."""

import zlib

import numpy as np


def own_stream(seed: int | None, name: str) -> np.random.Generator:
    """From the episode's seed alone, its numbers would be those of the task's start state."""
    return np.random.default_rng(None if seed is None else [seed, zlib.crc32(name.encode())])
