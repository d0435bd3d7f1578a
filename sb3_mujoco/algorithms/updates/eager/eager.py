"""The update that runs wherever torch does."""

from sb3_mujoco.algorithms.updates.eager.matmul import choose_matmul
from sb3_mujoco.algorithms.updates.eager.ppo_update import PPOUpdate
from sb3_mujoco.algorithms.updates.eager.sac_update import SACUpdate
from sb3_mujoco.algorithms.updates.eager.td3_update import TD3Update
from sb3_mujoco.algorithms.updates.eager.tqc_update import TQCUpdate
from sb3_mujoco.algorithms.updates.interface import Launch, Update
from sb3_mujoco.algorithms.updates.kind import UpdateKind
from sb3_mujoco.algorithms.updates.problems import (
    CategoricalProblem,
    PPOProblem,
    Problem,
    SACProblem,
    TD3Problem,
    TQCProblem,
)


class Eager(UpdateKind):
    def why_not(self, problem: Problem) -> str | None:
        return "has no categorical critics" if isinstance(problem, CategoricalProblem) else None

    def build(self, problem: Problem, precision: str) -> Update:
        return self._build(problem, precision, lambda key, function: function())

    def _build(self, problem: Problem, precision: str, launch: Launch) -> Update:
        matmul = choose_matmul(precision, problem.device)
        match problem:
            case SACProblem():
                return SACUpdate(problem, matmul, launch, uses_mean=problem.settings.uses_mean)
            case TQCProblem():
                return TQCUpdate(problem, matmul, launch)
            case TD3Problem():
                return TD3Update(problem, matmul, launch)
            case PPOProblem():
                return PPOUpdate(problem, matmul, launch)
        raise NotImplementedError(type(problem))
