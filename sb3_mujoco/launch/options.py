"""Where jobs run, and how many at once."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from sb3_mujoco.config.extras import require_extra
from sb3_mujoco.config.flags import Flag, Group
from sb3_mujoco.config.sections import Float, PositiveInt, Section
from sb3_mujoco.errors import ConfigError
from sb3_mujoco.machine import usable_cores

if TYPE_CHECKING:
    from sb3_mujoco.launch.launcher import Launcher


def _one_per_core(value: object) -> object:
    """Optuna's meaning of -1."""
    return usable_cores() if value == -1 else value


class LaunchOptions(Section):
    n_jobs: Annotated[
        Annotated[PositiveInt, Field(le=10_000)] | None,
        BeforeValidator(_one_per_core),
        Flag(
            Group.JOBS, "runs at once; -1 for one per core", default="1, or as many as fit on Ray"
        ),
    ] = None
    launcher: Annotated[
        Literal["local", "ray"], Flag(Group.JOBS, "run in processes on this machine, or on Ray")
    ] = "local"
    ray_address: Annotated[
        str | None,
        Flag(
            Group.JOBS,
            "the Ray cluster to join",
            metavar="ADDRESS",
            default="start Ray on this machine",
        ),
    ] = None
    cpus_per_job: Annotated[
        PositiveInt | None,
        Flag(Group.JOBS, "cores for each run", default="an equal share, or 1 on Ray"),
    ] = None
    gpus_per_job: Annotated[
        Float, Field(ge=0, le=64), Flag(Group.JOBS, "GPUs for each run on Ray; may be a fraction")
    ] = 0

    def check(self) -> None:
        if self.launcher == "ray":
            require_extra("ray")
        elif self.ray_address or self.gpus_per_job:
            raise ConfigError("--ray-address and --gpus-per-job need --launcher ray.")

    def open(self) -> "Launcher[Any]":
        """The launchers import torch, and so wait until here: `--help` reads this class."""
        if self.launcher == "local":
            from sb3_mujoco.launch.local import LocalLauncher

            return LocalLauncher(self.n_jobs or 1, self.cpus_per_job)
        from sb3_mujoco.launch.ray_tasks import RayLauncher

        return RayLauncher(self.n_jobs, self.ray_address, self.cpus_per_job or 1, self.gpus_per_job)
