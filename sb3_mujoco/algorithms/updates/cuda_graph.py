"""The eager update on a GPU, recorded as CUDA graphs, so that one launch takes all its steps."""

from collections.abc import Callable, Hashable

import torch

from sb3_mujoco.algorithms.updates.eager.eager import Eager
from sb3_mujoco.algorithms.updates.interface import Update
from sb3_mujoco.algorithms.updates.problems import PPOProblem, Problem


class CudaGraph(Eager):
    def why_not(self, problem: Problem) -> str | None:
        if problem.device.type != "cuda":
            return "needs an NVIDIA GPU"
        if isinstance(problem, PPOProblem) and problem.settings.target_kl is not None:
            return "cannot stop an epoch at target_kl"
        return super().why_not(problem)

    def build(self, problem: Problem, precision: str) -> Update:
        return self._build(problem, precision, _Graphs(problem.device))


class _Graphs:
    """A `Launch`. The first call of a function is a plain one, which sets CUDA's libraries up."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._seen: set[Hashable] = set()
        self._graphs: dict[Hashable, torch.cuda.CUDAGraph] = {}
        # The graphs leave nothing in their own memory, so they can all have the same.
        self._pool = torch.cuda.graph_pool_handle()

    def __call__(self, key: Hashable, function: Callable[[], object]) -> None:
        if key not in self._seen:
            self._seen.add(key)
            function()
            return
        with torch.cuda.device(self._device):
            if key not in self._graphs:
                self._graphs[key] = self._record(function)
            self._graphs[key].replay()

    def _record(self, function: Callable[[], object]) -> torch.cuda.CUDAGraph:
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream(self._device)
        # Recording registers torch's random stream with the graph, which outlives inference mode.
        with (
            torch.inference_mode(False),
            torch.cuda.graph(graph, self._pool, stream, capture_error_mode="thread_local"),
        ):
            function()
        return graph
