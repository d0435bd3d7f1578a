"""A kind of update: one way to compute the gradient steps of every fast algorithm."""

from abc import ABC, abstractmethod

from sb3_mujoco.algorithms.updates.interface import Update
from sb3_mujoco.algorithms.updates.problems import Problem


class UpdateKind(ABC):
    def why_not(self, problem: Problem) -> str | None:
        """What keeps this kind from serving `problem`, as in "needs a GPU"."""
        return None

    @abstractmethod
    def build(self, problem: Problem, precision: str) -> Update:
        """`precision` is `fp32` or `bf16`, for the products of hidden layers."""
