"""The update that Numba compiles for this CPU."""

from sb3_mujoco.algorithms.updates.interface import Update
from sb3_mujoco.algorithms.updates.kind import UpdateKind
from sb3_mujoco.algorithms.updates.problems import (
    CategoricalProblem,
    PPOProblem,
    Problem,
    SACProblem,
    TD3Problem,
    TQCProblem,
)


class Compiled(UpdateKind):
    def why_not(self, problem: Problem) -> str | None:
        return None if problem.device.type == "cpu" else "runs on the CPU, not on a GPU"

    def build(self, problem: Problem, precision: str) -> Update:
        # Here, since Numba takes long to import, and not every program needs it.
        from sb3_mujoco.algorithms.updates.compiled import (
            categorical_update,
            ppo_update,
            sac_update,
            td3_update,
            tqc_update,
        )

        bf16 = precision == "bf16"
        match problem:
            case SACProblem():
                return sac_update.SACUpdate(
                    problem, bf16=bf16, uses_mean=problem.settings.uses_mean
                )
            case TQCProblem():
                return tqc_update.TQCUpdate(problem, bf16=bf16)
            case TD3Problem():
                return td3_update.TD3Update(problem, bf16=bf16)
            case CategoricalProblem():
                return categorical_update.CategoricalUpdate(problem, bf16=bf16)
            case PPOProblem():
                return ppo_update.PPOUpdate(problem, bf16=bf16)
        raise NotImplementedError(type(problem))
