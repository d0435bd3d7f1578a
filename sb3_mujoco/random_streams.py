"""The global random streams of Python, NumPy and torch, which users' code may draw from."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch


def get_random_state() -> dict[str, object]:
    gpus = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
    return {
        "python": random.getstate(),
        "numpy": np.random.get_state(legacy=False),
        "torch": torch.get_rng_state().numpy(),
        "cuda": [state.numpy() for state in gpus],
        "mps": torch.mps.get_rng_state().numpy() if _uses_mps() else None,
    }


def set_random_state(state: dict[str, Any]) -> None:
    random.setstate(state["python"])
    np.random.set_state(state["numpy"])
    torch.set_rng_state(torch.tensor(state["torch"]))
    if torch.cuda.is_initialized():
        for index, gpu in enumerate(state["cuda"][: torch.cuda.device_count()]):
            torch.cuda.set_rng_state(torch.tensor(gpu), index)
    if state.get("mps") is not None and _uses_mps():
        torch.mps.set_rng_state(torch.tensor(state["mps"]))


def _uses_mps() -> bool:
    """Apple's GPU has a stream of its own."""
    return torch.backends.mps.is_available() and torch.mps.current_allocated_memory() > 0


@contextmanager
def preserved_random_state() -> Iterator[None]:
    """Whatever the block draws or seeds, the global streams go on as if it had not run."""
    state = get_random_state()
    try:
        yield
    finally:
        set_random_state(state)
