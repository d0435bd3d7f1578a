"""`train` and `resume`: the one way in which a run is trained."""

import logging
from collections.abc import Collection
from os import PathLike
from pathlib import Path

from sb3_mujoco.config.schema import Config
from sb3_mujoco.errors import RunError
from sb3_mujoco.loading.configs import split_overrides, stored_config
from sb3_mujoco.runs.folder import Run
from sb3_mujoco.training.matching import RunFinder
from sb3_mujoco.training.resume import resume_as
from sb3_mujoco.training.session import Observer
from sb3_mujoco.training.start import start

logger = logging.getLogger(__name__)


def train(config: Config, *, resume: bool = False, on_evaluation: Observer | None = None) -> Run:
    """Train `config` in a new folder under its `log_folder`, and return that run.

    Ctrl-C, Ctrl-Break, SIGTERM or SIGHUP saves the run and raises `Interrupted`.

    :param resume: continue the run that an earlier call with this config began, if there is one.
    :param on_evaluation: gets each evaluation's `timesteps`, `mean_return` and `has_learned`.
        If it returns False, the run finishes there.
    """
    return continue_or_start(config, on_evaluation) if resume else start(config, on_evaluation)


def continue_or_start(
    config: Config,
    observer: Observer | None = None,
    *,
    same_length: bool = False,
    by_hand: Collection[str] = (),
) -> Run:
    """The keywords narrow down which run is this config's, as for a `RunFinder`."""

    def find() -> Run | None:
        return RunFinder(same_length=same_length, by_hand=by_hand).find(config)

    if run := find():
        return resume_as(run, config, observer)

    def refuse_a_twin() -> None:
        if twin := find():
            raise RunError(f"{twin.path} is in use: the same command has just started it.")

    logger.info("There is no run with these settings in %s yet.", config.log_folder)
    return start(config, observer, refuse_a_twin)


def resume(run: str | PathLike[str] | Run, *, trust: bool = False, **changes: object) -> Run:
    """Continue a run from its folder alone.

    :param trust: let the run import any module that its config names.
    :param changes: a larger `n_timesteps`, or run options such as `eval_freq`.
    """
    run = run if isinstance(run, Run) else Run(Path(run))
    return resume_as(run, stored_config(run, *split_overrides(changes), trust=trust))
