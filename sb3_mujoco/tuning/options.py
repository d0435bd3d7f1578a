"""The settings of a study."""

import re
from typing import Annotated, Literal

from pydantic import Field

from sb3_mujoco.config.flags import Flag, Group
from sb3_mujoco.config.sections import Bool, Int, PositiveFloat, PositiveInt, Section, UsablePath
from sb3_mujoco.errors import ConfigError

NonNegativeInt = Annotated[Int, Field(ge=0)]
_DEFAULT_TRIALS = 50


class StudyOptions(Section):
    study_name: Annotated[
        str | None, Flag(Group.SEARCH, "the study to start or continue", default="ALGO_ENV")
    ] = None
    storage: Annotated[
        str | None,
        Field(repr=False),  # It may hold a password.
        Flag(
            Group.SEARCH,
            "where the study is stored, such as postgresql://...",
            metavar="URL",
            default="a file in the study's folder",
        ),
    ] = None
    n_trials: Annotated[
        NonNegativeInt | None,
        Flag(
            Group.SEARCH,
            "trials to run in this call, over all workers",
            default=f"{_DEFAULT_TRIALS}, unless --max-total-trials or --timeout is given",
        ),
    ] = None
    max_total_trials: Annotated[
        PositiveInt | None, Flag(Group.SEARCH, "stop when the study has this many trials")
    ] = None
    timeout: Annotated[
        PositiveFloat | None,
        Flag(Group.SEARCH, "the time limit for the whole study", metavar="SECONDS"),
    ] = None
    n_frames: Annotated[
        PositiveInt | None, Flag(Group.SEARCH, "a trial's budget in frames, in place of -n")
    ] = None
    n_seconds: Annotated[
        PositiveFloat | None,
        Flag(Group.SEARCH, "a trial's budget in seconds on this machine, in place of -n"),
    ] = None
    n_evaluations: Annotated[PositiveInt, Flag(Group.SEARCH, "evaluations per trial")] = 5
    sampler: Annotated[
        Literal["tpe", "random", "auto"],
        Flag(Group.SEARCH, "how a trial's parameters are drawn; auto is tpe"),
    ] = "tpe"
    pruner: Annotated[
        Literal["median", "halving", "none"],
        Flag(Group.SEARCH, "the rule that stops weak trials early"),
    ] = "median"
    n_startup_trials: Annotated[
        NonNegativeInt,
        Flag(Group.SEARCH, "trials before the sampler and the pruner use the scores"),
    ] = 10
    confirm_trials: Annotated[
        PositiveInt, Flag(Group.SEARCH, "how many of the best trials to train again")
    ] = 3
    confirm_seeds: Annotated[
        NonNegativeInt,
        Flag(Group.SEARCH, "fresh seeds for each of the best trials; 0 for no confirmation"),
    ] = 3
    optimization_log_path: Annotated[
        UsablePath | None,
        Flag(Group.SEARCH, "where the trials' runs are kept", default="the study's folder"),
    ] = None
    no_optim_plots: Annotated[Bool, Flag(Group.SEARCH, "draw no plots of the study")] = False

    def check(self) -> None:
        if self.n_frames and self.n_seconds:
            raise ConfigError("A trial has one budget. Keep --n-frames or --n-seconds.")
        if self.study_name is not None and not re.fullmatch(
            r"[^./\\\0][^/\\\0]{0,200}", self.study_name
        ):
            raise ConfigError(f"'{self.study_name}' cannot name the study's folder. Use no slash.")

    @property
    def trials_in_this_call(self) -> int | None:
        """None where only the total or the time limits them."""
        if self.n_trials is None and not (self.max_total_trials or self.timeout):
            return _DEFAULT_TRIALS
        return self.n_trials
