"""The settings of a study."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from sb3_mujoco.config.sections import Bool, Int, PositiveFloat, PositiveInt, Section
from sb3_mujoco.errors import ConfigError

NonNegativeInt = Annotated[Int, Field(ge=0)]
_DEFAULT_TRIALS = 50


class StudyOptions(Section):
    study_name: str | None = None
    storage: str | None = Field(None, repr=False)  # It may hold a password.
    n_trials: NonNegativeInt | None = None
    max_total_trials: PositiveInt | None = None
    timeout: PositiveFloat | None = None
    #: A trial's budget, in place of `n_timesteps`.
    n_frames: PositiveInt | None = None
    n_seconds: PositiveFloat | None = None
    n_evaluations: PositiveInt = 5
    sampler: Literal["tpe", "random"] = "tpe"
    pruner: Literal["median", "halving", "none"] = "median"
    n_startup_trials: NonNegativeInt = 10
    confirm_trials: PositiveInt = 3
    confirm_seeds: NonNegativeInt = 3
    optimization_log_path: Path | None = None
    no_optim_plots: Bool = False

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
