"""A study in its storage: what it was defined as, and the life of its trials."""

import logging
import secrets
import zlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NotRequired, TypedDict

import optuna
from optuna.distributions import distribution_to_json
from optuna.exceptions import StorageInternalError, UpdateFinishedTrialError
from optuna.storages import BaseStorage
from optuna.trial import FrozenTrial, TrialState

from sb3_mujoco.config.schema import Config, RunOptions
from sb3_mujoco.config.values import Plain, to_plain
from sb3_mujoco.envs.lookup import find_source
from sb3_mujoco.errors import ConfigError, RunError
from sb3_mujoco.resolve.presets import with_presets_as_begun
from sb3_mujoco.resolve.sources import task_files
from sb3_mujoco.runs.files import write_file
from sb3_mujoco.runs.migrations import STUDY_FORMAT
from sb3_mujoco.runs.migrations.documents import upgraded_study
from sb3_mujoco.runs.sources import fingerprint
from sb3_mujoco.tuning import liveness
from sb3_mujoco.tuning.options import StudyOptions
from sb3_mujoco.tuning.sampling import new_params
from sb3_mujoco.tuning.space import Dimension, SearchSpace
from sb3_mujoco.tuning.storage import Storage
from sb3_mujoco.tuning.trial import can_repeat

logger = logging.getLogger(__name__)

# A trial that ended in one of these ways says nothing about its parameters, and uses no budget.
_ACCIDENTS = ("lost", "stopped", "refused")


class Header(TypedDict):
    """What a study says about itself, in its attribute `sb3_mujoco`."""

    format: int
    id: str
    seed: int
    definition: dict[str, Plain]
    conventions: dict[str, bool]
    #: The fingerprint of the user's files that make up its task.
    task: str | None
    has_earlier_presets: NotRequired[bool]


def task_fingerprint(config: Config) -> str:
    return fingerprint(task_files(find_source(config.env, config.importer), config))


#: What a study's definition has beside hyperparameters.
_SPACE_FOR = "search space for "
_OF_THE_STUDY = (
    *("algo", "env", "trained_agent"),
    *("n_frames", "n_seconds", "n_evaluations", "eval_episodes"),
)


def as_begun(config: Config, header: Header) -> Config:
    """`config` with the defaults that the study began with."""
    conventions = RunOptions.parse({"conventions": header["conventions"]}).conventions
    if header.get("has_earlier_presets"):
        keys = header["definition"].items()
        stored = {k: x for k, x in keys if k not in _OF_THE_STUDY and not k.startswith(_SPACE_FOR)}
        config = with_presets_as_begun(config, stored)
    return config.model_copy(update={"conventions": conventions})


def define(config: Config, space: SearchSpace, options: StudyOptions) -> dict[str, Plain]:
    """What must stay the same for the scores of all trials to be comparable."""
    hyperparameters = {k: v for k, v in config.hyperparameters().items() if k != "search"}
    budget = options.n_frames or options.n_seconds
    if budget:
        del hyperparameters["n_timesteps"]
    return {
        "algo": config.algo,
        "env": config.env,
        **{_SPACE_FOR + key: _describe(each) for key, each in space.dimensions.items()},
        **hyperparameters,
        "n_frames": options.n_frames,
        "n_seconds": options.n_seconds,
        "n_evaluations": options.n_evaluations,
        "eval_episodes": config.eval_episodes,
        "trained_agent": to_plain(config.trained_agent),
    }


def _describe(dimension: Dimension) -> str:
    text = distribution_to_json(dimension.distribution)
    return f"{text} linear" if dimension.is_linear else text


def read_header(study: optuna.Study) -> Header:
    name, header = study.study_name, study.user_attrs.get("sb3_mujoco")
    if header is None:
        raise RunError(f"The study '{name}' was not made by sb3_mujoco. Use another --study-name.")
    if header["format"] > STUDY_FORMAT:
        raise RunError(
            f"The study '{name}' has a newer format than {STUDY_FORMAT}. Upgrade sb3_mujoco."
        )
    return upgraded_study(header)


def _claim(folders: list[Path], study_id: str | None) -> None:
    """Another study's finished runs would pass for this one's trials. None is a new study."""
    for folder in folders:
        file = folder / "study.id"
        is_used = not study_id and any(folder.glob("trial_*"))
        if is_used or (file.exists() and file.read_text(encoding="utf-8").strip() != study_id):
            raise RunError(
                f"{folder} belongs to a study in another storage. Name that storage, move "
                "the folder, or choose another --study-name."
            )
        if study_id:
            write_file(file, f"{study_id}\n".encode())


class Study:
    """Creates the study, or continues it. Any number of processes may do so at once."""

    def __init__(
        self,
        storage: Storage,
        connection: BaseStorage,
        config: Config,
        space: SearchSpace,
        options: StudyOptions,
        trials_folder: Path | None = None,
    ) -> None:
        self.storage, self._connection = replace(storage, is_known=True), connection
        seed, task = config.seed, task_fingerprint(config)
        folders = [storage.folder, *filter(None, [trials_folder])]
        with storage.exclusive():
            self.optuna = optuna.create_study(
                storage=connection,
                study_name=storage.name,
                direction="maximize",
                load_if_exists=True,
            )
            if not (self.optuna.user_attrs or self.trials):
                _claim(folders, None)
                fresh = Header(
                    format=STUDY_FORMAT,
                    id=secrets.token_hex(8),
                    seed=secrets.randbits(30) if seed is None else seed,
                    definition=define(config, space, options),
                    conventions=dict(config.conventions),
                    task=task,
                )
                self.optuna.set_user_attr("sb3_mujoco", fresh)
            header = read_header(self.optuna)
            #: The config that the trials vary.
            self.config = as_begun(config, header)
            self._refuse_changes(header["definition"], define(self.config, space, options))
            self._task = header["task"] or task
            self.refuse_an_edited_task()
            _claim(folders, header["id"])
        #: The seed that the study began with, and the one for the trials of this process.
        self.first_seed = header["seed"]
        self.seed = self.first_seed if seed is None else seed

    def _refuse_changes(self, stored: dict[str, Plain], asked: dict[str, Plain]) -> None:
        for key in dict.fromkeys([*stored, *asked]):
            if (old := stored.get(key)) != (new := asked.get(key)):
                what = "differs" if key.startswith("search space") else f"is {old}, not {new}"
                raise ConfigError(
                    f"The study '{self.storage.name}' cannot go on with other settings: its {key} "
                    f"{what}. Undo the change, or start another study with --study-name."
                )

    def refuse_an_edited_task(self) -> None:
        if not self.config.allow_changed_sources and task_fingerprint(self.config) != self._task:
            raise ConfigError(
                f"The task of the study '{self.storage.name}' has been edited, so new scores would "
                "not compare with its own. Undo the edit, start another study with --study-name, "
                "or go on with --allow-changed-sources."
            )

    @property
    def trials(self) -> list[FrozenTrial]:
        return self.optuna.get_trials(deepcopy=False)

    def in_state(self, state: TrialState) -> list[FrozenTrial]:
        return [trial for trial in self.trials if trial.state == state]

    @property
    def repeatable(self) -> list[FrozenTrial]:
        """The complete trials that can be trained again."""
        return list(filter(can_repeat, self.in_state(TrialState.COMPLETE)))

    @property
    def counted(self) -> list[FrozenTrial]:
        return [trial for trial in self.trials if trial.user_attrs.get("ending") not in _ACCIDENTS]

    @property
    def preset(self) -> FrozenTrial | None:
        return next((trial for trial in self.counted if trial.user_attrs.get("is_preset")), None)

    def start_trial(self, space: SearchSpace, options: StudyOptions) -> FrozenTrial | None:
        """The preset first. None when the study has all its trials, or has tried everything."""
        with self.storage.exclusive():
            self.fail_abandoned()
            if len(self.counted) >= (options.max_total_trials or float("inf")):
                return None
            is_preset = self.preset is None
            params = (
                space.preset_params()
                if is_preset
                else new_params(self.counted, space.distributions, options, self._next_seed())
            )
            if params is None:
                logger.info("Every combination of the search space has been tried.")
                return None
            trial = optuna.trial.create_trial(
                state=TrialState.RUNNING,
                params=params,
                distributions={key: space.distributions[key] for key in params},
                user_attrs={"is_preset": is_preset},
                system_attrs={"heartbeat": liveness.heartbeat()},
            )
            return self._connection.get_trial(
                self._connection.create_new_trial(self.optuna._study_id, trial)
            )

    def _next_seed(self) -> int:
        """A study that is continued must not start its draws again."""
        return zlib.crc32(f"{self.seed} {len(self.trials)}".encode())

    def beat(self, trial: FrozenTrial) -> None:
        """If a connection breaks within one beat, the next makes a new one."""
        with suppress(UpdateFinishedTrialError, StorageInternalError):
            self._connection.set_trial_system_attr(
                trial._trial_id, "heartbeat", liveness.heartbeat()
            )

    def end_trial(
        self, trial: FrozenTrial, ending: str, score: float | None = None, message: str = ""
    ) -> None:
        state = {"done": TrialState.COMPLETE, "pruned": TrialState.PRUNED}.get(
            ending, TrialState.FAIL
        )
        with suppress(UpdateFinishedTrialError):  # Another process has given it up for dead.
            self._connection.set_trial_user_attr(trial._trial_id, "ending", ending)
            if message:
                self._connection.set_trial_user_attr(trial._trial_id, "message", message)
            self._connection.set_trial_state_values(
                trial._trial_id, state, None if score is None else [score]
            )

    def fail_abandoned(self) -> None:
        for trial in self.in_state(TrialState.RUNNING):
            if not liveness.is_alive(trial.system_attrs.get("heartbeat")):
                logger.warning("Trial %d lost its process, and is marked as failed.", trial.number)
                self.end_trial(trial, "lost")
