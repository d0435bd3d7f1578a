"""Where jobs run, and how many at once."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from sb3_mujoco.config.extras import require_extra
from sb3_mujoco.config.sections import Float, PositiveInt, Section
from sb3_mujoco.errors import ConfigError
from sb3_mujoco.launch.launcher import Launcher
from sb3_mujoco.launch.local import LocalLauncher
from sb3_mujoco.machine import usable_cores


def _one_per_core(value: Any) -> Any:
    """Optuna's meaning of -1."""
    return usable_cores() if value == -1 else value


class LaunchOptions(Section):
    #: Unset, one for local processes, and as many as fit on a Ray cluster.
    n_jobs: Annotated[PositiveInt | None, BeforeValidator(_one_per_core)] = None
    launcher: Literal["local", "ray"] = "local"
    ray_address: str | None = None
    cpus_per_job: PositiveInt | None = None
    gpus_per_job: Annotated[Float, Field(ge=0)] = 0

    def check(self) -> None:
        if self.launcher == "ray":
            require_extra("ray")
        elif self.ray_address or self.gpus_per_job:
            raise ConfigError("--ray-address and --gpus-per-job need --launcher ray.")

    def open(self) -> Launcher:
        if self.launcher == "local":
            return LocalLauncher(self.n_jobs or 1, self.cpus_per_job)
        from sb3_mujoco.launch.ray_tasks import RayLauncher

        return RayLauncher(self.n_jobs, self.ray_address, self.cpus_per_job or 1, self.gpus_per_job)
