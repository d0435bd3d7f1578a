"""A tape as a CUDA graph, so that one launch calls all of its operators."""

import gc
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import torch
from torch import Tensor

from sb3_mujoco.compiler.tape import Tape


class CudaGraph:
    """Calling it has the effect of `tape.play(outside)`. The trace has set CUDA's libraries up."""

    def __init__(self, tape: Tape, outside: Mapping[int, Tensor]) -> None:
        self._device = next(x.device for x in outside.values() if x.is_cuda)
        self._graph = torch.cuda.CUDAGraph()
        with (
            _without_collection(),
            torch.cuda.device(self._device),
            torch.inference_mode(False),  # The graph's random state outlives that mode.
            torch.no_grad(),
            torch.autocast("cuda", enabled=False),
            torch.cuda.graph(
                self._graph, stream=torch.cuda.Stream(), capture_error_mode="thread_local"
            ),
        ):
            tape.play(outside)

    def __call__(self) -> None:
        with torch.cuda.device(self._device):
            self._graph.replay()


@contextmanager
def _without_collection() -> Iterator[None]:
    """Freeing the graphs of a dropped model would break a capture."""
    was_on = gc.isenabled()
    gc.collect()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
