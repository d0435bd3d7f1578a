"""Jobs as Ray tasks. All nodes must see the log folder under one path."""

import contextlib
import logging
import math
import os
import secrets
import site
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import psutil
import ray

from sb3_mujoco.envs.rendering.opengl import GIVEN_PLATFORM
from sb3_mujoco.errors import InputError
from sb3_mujoco.launch.jobs import Job, Outcome, perform
from sb3_mujoco.launch.launcher import Launcher
from sb3_mujoco.machine import usable_cores
from sb3_mujoco.training.signals import stop_on_signals

logger = logging.getLogger(__name__)

_SECONDS_FOR_A_NODE = 600  # An autoscaler may be starting one.
#: A task gets these among its arguments, since Ray shows a runtime environment to every user.
_PRIVATE_VARIABLES = ("PGPASSWORD", "PGPASSFILE", "PGSSL", "PGUSER", "PGHOST", "PGPORT", "WANDB_")


@contextlib.contextmanager
def private_cluster_environment() -> Iterator[dict[str, str]]:
    """Environment variables under which a Ray that is started stays on 127.0.0.1.

    Even with usage statistics off, Ray asks cloud providers' metadata services where it runs,
    unless its home folder holds a cluster config. So it gets a home with an empty one.
    """
    with tempfile.TemporaryDirectory() as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        yield {
            "HOME": home,
            "PYTHONUSERBASE": site.getuserbase(),
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Despite its name, it holds on Linux too.
        }


class RayLauncher(Launcher[ray.ObjectRef]):
    """Joins the cluster at `address`, or starts one on this machine for as long as it is open."""

    def __init__(self, n_jobs: int | None, address: str | None, cores: int, gpus: float) -> None:
        self._cleanup = contextlib.ExitStack()
        self._cores, self._gpus = cores, gpus
        self._variables = {k: v for k, v in os.environ.items() if k.startswith(_PRIVATE_VARIABLES)}
        self._deadline = time.monotonic() + (_SECONDS_FOR_A_NODE if address else 0)
        try:
            self._connect(address)
            if not (slots := self._slots()):
                logger.warning("%s Waiting %d s for one to join.", self._lack, _SECONDS_FOR_A_NODE)
        except BaseException:
            ray.shutdown()
            self._cleanup.close()
            raise
        super().__init__(n_jobs or max(1, slots))
        # These are read on import, and so must be set before the task is unpacked.
        early = {"MUJOCO_GL": GIVEN_PLATFORM} if GIVEN_PLATFORM else {}
        early |= {} if gpus else {"CUDA_VISIBLE_DEVICES": ""}  # Ray would show a task all GPUs.
        self._task = ray.remote(
            num_cpus=cores, num_gpus=gpus, max_retries=0, runtime_env={"env_vars": early}
        )(_perform_in)

    @property
    def _lack(self) -> str:
        return f"No Ray node has {self._cores} CPU(s) and {self._gpus:g} GPU(s) for a task."

    def _slots(self) -> int:
        """How many tasks fit at once. It refuses if none has for too long."""
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        if slots := count_slots(nodes, self._cores, self._gpus):
            self._deadline = time.monotonic() + _SECONDS_FOR_A_NODE
        elif time.monotonic() >= self._deadline:
            raise InputError(f"{self._lack} Lower --cpus-per-job or --gpus-per-job.")
        return slots

    def _connect(self, address: str | None) -> None:
        if address:
            try:
                ray.init(address, logging_level=logging.ERROR)
            except (ConnectionError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
                raise InputError(
                    f"Cannot reach Ray at {address}: {error} Check --ray-address."
                ) from None
            return
        before = dict(os.environ)
        self._variables["HOME"] = str(Path.home())
        os.environ.update(self._cleanup.enter_context(private_cluster_environment()))
        ray._private.ray_constants.ENABLE_RAY_CLUSTER = False  # This process has read it already.
        try:
            ray.init(
                "local",
                num_cpus=usable_cores(),
                resources={
                    "TPU": 0
                },  # Ray asks a cloud's metadata service about any that it finds.
                include_dashboard=False,
                logging_level=logging.ERROR,
            )
        finally:
            os.environ.clear()
            os.environ.update(before)

    def _start(self, job: Job[object], *, is_retry: bool) -> ray.ObjectRef:
        return self._task.remote(Path.cwd(), self._variables, job, self._cores, is_retry)

    def _wait(
        self, handles: list[ray.ObjectRef], seconds: float
    ) -> list[tuple[ray.ObjectRef, Outcome[object]]]:
        self._slots()
        return [(handle, _outcome(handle)) for handle in ray.wait(handles, timeout=seconds)[0]]

    def _stop(self, handle: ray.ObjectRef, *, force: bool) -> None:
        ray.cancel(handle, force=force)  # Without force it arrives as SIGINT, on which a run saves.

    def close(self) -> None:
        with self._cleanup:  # Ray's own home must outlast it.
            ray.shutdown()


def count_slots(nodes: Iterable[Mapping[str, float]], cores: int, gpus: float) -> int:
    """A task has its resources on one node, and a fraction of a GPU on one device."""

    def on_gpus(count: float) -> float:
        if not gpus:
            return math.inf
        return count // gpus if gpus >= 1 else count * int(1 / gpus + 1e-9)

    return int(sum(min(each.get("CPU", 0) // cores, on_gpus(each.get("GPU", 0))) for each in nodes))


def _perform_in(
    folder: Path, variables: dict[str, str], job: Job[object], cores: int, is_retry: bool
) -> Outcome[object]:
    """Paths in a config mean what they mean to the process that launched it."""
    if not folder.is_dir():
        return Outcome(
            "refused", message=f"A Ray node cannot see {folder}. Share it among all nodes."
        )
    os.chdir(folder)
    os.environ.update(variables)
    (node,) = (n for n in ray.nodes() if n["NodeID"] == ray.get_runtime_context().get_node_id())
    memory = psutil.virtual_memory().total * cores / node["Resources"]["CPU"]
    with stop_on_signals(patient=True):
        return perform(job, cores, memory, is_retry=is_retry)


def _outcome(handle: ray.ObjectRef) -> Outcome[object]:
    try:
        return ray.get(handle)
    except ray.exceptions.TaskCancelledError:
        return Outcome("stopped")
    except ray.exceptions.RayTaskError as error:
        return Outcome("failed", message=str(error))
    except ray.exceptions.RayError as error:
        return Outcome("lost", message=f"Ray reports {type(error).__name__}.")
