"""The table of back ends, and the rules that choose among them.

A rule and not a timing decides, so that a command repeats. `--help` lists the table, so these
modules import Gymnasium, SB3, NumPy and pydantic only inside functions.
"""

from sb3_mujoco.config.extras import has_extra, require_extra
from sb3_mujoco.envs.back_ends.back_end import BackEnd, PerEnvBackEnd, VecEnvRequest
from sb3_mujoco.envs.back_ends.envpool import EnvPool
from sb3_mujoco.envs.back_ends.in_process import Batch, Dummy
from sb3_mujoco.envs.back_ends.playground import Playground
from sb3_mujoco.envs.back_ends.workers import Shmem, Subproc
from sb3_mujoco.errors import ConfigError, suggestion

__all__ = [
    "AUTO",
    "BACK_ENDS",
    "REFERENCE",
    "BackEnd",
    "PerEnvBackEnd",
    "VecEnvRequest",
    "check_back_end_name",
    "choose_back_end",
    "evaluation_back_end",
    "give_same_episodes",
]

#: In the order in which `auto` tries them.
BACK_ENDS: dict[str, BackEnd] = {
    "playground": Playground(),
    "shmem": Shmem(),
    "batch": Batch(),
    "envpool": EnvPool(),
    "dummy": Dummy(),
    "subproc": Subproc(),
}
AUTO = "auto"
#: The back end that runs every env in this process. The others are compared with it.
REFERENCE = "dummy"


def check_back_end_name(name: object) -> None:
    names = [AUTO, *BACK_ENDS]
    if name not in names:
        raise ConfigError(
            f"vec_env: expected one of {', '.join(names)}, got {name!r}."
            f"{suggestion(str(name), names)}"
        )


def choose_back_end(name: str, request: VecEnvRequest) -> str:
    """The back end that `auto` stands for. One that is named must be able to serve `request`."""
    check_back_end_name(name)
    if name == AUTO:
        return _preferred(request)
    back_end = BACK_ENDS[name]
    if obstacle := back_end.obstacle(request):
        raise ConfigError(f"The {name} back end {obstacle}. Use --vec-env auto.")
    if back_end.extra:
        require_extra(back_end.extra)
    return name


def _preferred(request: VecEnvRequest) -> str:
    """The first in the table that can serve `request`, suits it and is installed."""
    for name, back_end in BACK_ENDS.items():
        is_wanted = not back_end.obstacle(request) and back_end.suits(request)
        if is_wanted and (back_end.extra is None or has_extra(back_end.extra)):
            return name
    obstacle = BACK_ENDS[REFERENCE].obstacle(request)
    raise ConfigError(f"No back end can run {request.source.spec.id}: {REFERENCE} {obstacle}.")


def evaluation_back_end(training: str, request: VecEnvRequest) -> str:
    """The training's back end if it gives the reference's scores, and else the first that does.

    Workers are used only if the training has them, and never for one env.
    """
    candidates = [name for name, back_end in BACK_ENDS.items() if not back_end.has_workers]
    if training in candidates or (training in BACK_ENDS and request.options.n_envs > 1):
        candidates.insert(0, training)
    for name in candidates:
        if BACK_ENDS[name].same_episodes_as_dummy and not BACK_ENDS[name].obstacle(request):
            return name
    return REFERENCE


def give_same_episodes(one: str | None, other: str | None) -> bool:
    """Whether a run may move between two back ends. None and `auto` stand for no choice yet."""
    alike = {name for name, back_end in BACK_ENDS.items() if back_end.same_episodes_as_dummy}
    return one == other or {one, other} <= {*alike, AUTO, None}
