"""The process-wide state that results depend on: the random streams."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch


def get_random_state() -> dict[str, object]:
    """The global random streams of Python, NumPy and torch."""
    gpus = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
    return {
        "python": random.getstate(),
        "numpy": np.random.get_state(legacy=False),
        "torch": torch.get_rng_state().numpy(),
        "cuda": [state.numpy() for state in gpus],
    }


def set_random_state(state: dict[str, Any]) -> None:
    random.setstate(state["python"])
    np.random.set_state(state["numpy"])
    torch.set_rng_state(torch.tensor(state["torch"]))
    if torch.cuda.is_initialized():
        for index, gpu in enumerate(state["cuda"][: torch.cuda.device_count()]):
            torch.cuda.set_rng_state(torch.tensor(gpu), index)


@contextmanager
def preserved_random_state() -> Iterator[None]:
    """Whatever the block draws or seeds, the global streams go on as if it had not run."""
    state = get_random_state()
    try:
        yield
    finally:
        set_random_state(state)
