"""The kinds of update, and the rule that chooses one. It goes by the model, never by a timing."""

from sb3_mujoco.algorithms.updates.compiled.compiled import Compiled
from sb3_mujoco.algorithms.updates.cuda_graph import CudaGraph
from sb3_mujoco.algorithms.updates.eager.eager import Eager
from sb3_mujoco.algorithms.updates.kind import UpdateKind
from sb3_mujoco.algorithms.updates.problems import Problem
from sb3_mujoco.errors import ConfigError

#: In order of preference.
UPDATES: dict[str, UpdateKind] = {
    "compiled": Compiled(),
    "cuda_graph": CudaGraph(),
    "eager": Eager(),
}


def choose_update(name: str, problem: Problem, preferred: str | None = None) -> str:
    """The kind that `auto` stands for. One that is named must be able to serve `problem`."""
    if name == "auto":
        able = [key for key, kind in UPDATES.items() if kind.why_not(problem) is None]
        return preferred if preferred in able else able[0]
    if name not in UPDATES:
        raise ConfigError(f"update_kind must be auto or one of {', '.join(UPDATES)}, not {name!r}.")
    if obstacle := UPDATES[name].why_not(problem):
        raise ConfigError(f"The {name} update {obstacle}. Use `update_kind: auto`.")
    return name
