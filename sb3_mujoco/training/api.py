"""`train` and `resume`: the one way in which a run is trained."""

import logging
from os import PathLike
from pathlib import Path

from sb3_mujoco.config.schema import Config
from sb3_mujoco.loading.configs import split_overrides, stored_config
from sb3_mujoco.runs.folder import Run
from sb3_mujoco.training.resume import find_run_of, resume_as
from sb3_mujoco.training.session import Observer
from sb3_mujoco.training.start import start

logger = logging.getLogger(__name__)


def train(config: Config, *, resume: bool = False, on_evaluation: Observer | None = None) -> Run:
    """Train `config` in a new folder under its `log_folder`, and return that run.

    SIGINT or SIGTERM saves the run and raises `Interrupted`.

    :param resume: continue the run that an earlier call with this config began, if there is one.
    :param on_evaluation: gets each evaluation's `timesteps`, `mean_return` and `has_learned`.
        If it returns False, the run finishes there.
    """
    if resume:
        if run := find_run_of(config):
            return resume_as(run, config, on_evaluation)
        logger.info("There is no run with these settings in %s yet.", config.log_folder)
    return start(config, on_evaluation)


def resume(run: str | PathLike[str] | Run, *, trust: bool = False, **changes: object) -> Run:
    """Continue a run from its folder alone.

    :param trust: let the run import any module that its config names.
    :param changes: a larger `n_timesteps`, or run options such as `eval_freq`.
    """
    run = run if isinstance(run, Run) else Run(Path(run))
    return resume_as(run, stored_config(run, *split_overrides(changes), trust=trust))
