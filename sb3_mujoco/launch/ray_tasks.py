"""Jobs as Ray tasks. All nodes must see the log folder under one path."""

import contextlib
import logging
import os
import secrets
import site
import tempfile
from collections.abc import Iterator
from pathlib import Path

import ray

from sb3_mujoco.errors import InputError
from sb3_mujoco.launch.jobs import Job, Outcome, perform
from sb3_mujoco.launch.launcher import Launcher
from sb3_mujoco.machine import usable_cores
from sb3_mujoco.training.signals import stop_on_signals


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
        self._cleanup.callback(ray.shutdown)
        self._home: str | None = None
        try:
            self._connect(address)
            available = ray.cluster_resources()
            slots = available.get("CPU", 0) // cores
            slots = min(slots, available.get("GPU", 0) // gpus) if gpus else slots
            if slots < 1:
                logging.getLogger(__name__).warning(
                    "No Ray node has %d CPU(s) and %g GPU(s) for a task. Waiting for one to join.",
                    cores,
                    gpus,
                )
        except BaseException:
            self._cleanup.close()
            raise
        super().__init__(n_jobs or max(1, int(slots)))
        self._cores = cores
        self._task = ray.remote(num_cpus=cores, num_gpus=gpus, max_retries=0)(_perform_in)

    def _connect(self, address: str | None) -> None:
        if address:
            try:
                ray.init(address, logging_level=logging.ERROR)
            except (ConnectionError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
                raise InputError(
                    f"Cannot reach Ray at {address}: {error} Check --ray-address."
                ) from None
            return
        self._home, before = os.environ.get("HOME"), dict(os.environ)
        os.environ.update(self._cleanup.enter_context(private_cluster_environment()))
        ray._private.ray_constants.ENABLE_RAY_CLUSTER = False  # This process has read it already.
        try:
            ray.init(
                "local",
                num_cpus=usable_cores(),
                include_dashboard=False,
                logging_level=logging.ERROR,
            )
        finally:
            os.environ.clear()
            os.environ.update(before)

    def _start(self, job: Job[object], *, is_retry: bool) -> ray.ObjectRef:
        return self._task.remote(Path.cwd(), self._home, job, self._cores, is_retry)

    def _wait(
        self, handles: list[ray.ObjectRef], seconds: float
    ) -> list[tuple[ray.ObjectRef, Outcome[object]]]:
        return [(handle, _outcome(handle)) for handle in ray.wait(handles, timeout=seconds)[0]]

    def _stop(self, handle: ray.ObjectRef, *, force: bool) -> None:
        ray.cancel(handle, force=force)  # Without force it arrives as SIGINT, on which a run saves.

    def close(self) -> None:
        self._cleanup.close()


def _perform_in(
    folder: Path, home: str | None, job: Job[object], cores: int, is_retry: bool
) -> Outcome[object]:
    """Paths in a config mean what they mean to the process that launched it."""
    if not folder.is_dir():
        return Outcome(
            "refused", message=f"A Ray node cannot see {folder}. Share it among all nodes."
        )
    os.chdir(folder)
    if home:
        os.environ["HOME"] = home
    with stop_on_signals(patient=True):
        return perform(job, cores, is_retry=is_retry)


def _outcome(handle: ray.ObjectRef) -> Outcome[object]:
    try:
        return ray.get(handle)
    except ray.exceptions.TaskCancelledError:
        return Outcome("stopped")
    except ray.exceptions.RayTaskError as error:
        return Outcome("failed", message=str(error))
    except ray.exceptions.RayError as error:
        return Outcome("lost", message=f"Ray reports {type(error).__name__}.")
