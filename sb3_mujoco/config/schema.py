"""Every setting of a run, with its type and default. docs/configuration.md explains them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field

from sb3_mujoco.config.arguments import error_prefix
from sb3_mujoco.config.conventions import HasConventions
from sb3_mujoco.config.env_options import MAX_ENVS, EnvOptions, VecEnvOptions
from sb3_mujoco.config.extras import require_extra
from sb3_mujoco.config.flags import Flag, Group, Unset
from sb3_mujoco.config.imports import Importer
from sb3_mujoco.config.sections import (
    Bool,
    Components,
    Fact,
    Float,
    Int,
    Keywords,
    PositiveInt,
    Section,
    UsablePath,
    section_to_plain,
)
from sb3_mujoco.config.values import (
    FrozenDict,
    to_plain,
)
from sb3_mujoco.config.yaml_file import dump_yaml
from sb3_mujoco.errors import ConfigError

MAX_SEED = 2**32 - 1  # NumPy's limit
_LONGEST_LABEL = 100
Seed = Annotated[Int, Field(ge=0, le=MAX_SEED)]


def _checked_label(label: str) -> str:
    if not (0 < len(label.strip()) <= _LONGEST_LABEL and label.isprintable()):
        raise ConfigError(f"expected one line of 1 to {_LONGEST_LABEL} characters.")
    return label.strip()


class Hyperparameters(VecEnvOptions):
    """The keys of a hyperparameter file that are not the algorithm's own arguments."""

    n_timesteps: Annotated[
        PositiveInt,
        Fact.NOT_SEARCHABLE,
        Flag(
            Group.TRAINING,
            "timesteps to train for",
            aliases=("-n",),
            default="the preset's",
            unset=Unset.IF_NEGATIVE,
        ),
    ]
    policy: Any = None
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    noise_type: Literal["normal", "ornstein-uhlenbeck"] | None = None
    noise_std: Annotated[Float, Field(ge=0, allow_inf_nan=False)] | None = None
    callback: Components = ()
    #: Absolute, so that a run finds it from any working folder.
    demonstrations: Annotated[
        Annotated[UsablePath, AfterValidator(Path.absolute)] | None,
        Flag(
            Group.TRAINING,
            "start the replay buffer with a dataset: collect's npz file, or Minari's folder",
            metavar="FILE",
        ),
    ] = None
    teacher: Annotated[
        Annotated[UsablePath, AfterValidator(Path.absolute)] | None,
        Fact.NOT_SEARCHABLE,
        Flag(Group.TRAINING, "for distill: a run, a checkpoint or an agent file", metavar="RUN"),
    ] = None
    #: Whether an off-policy algorithm learns while its envs step.
    overlap: Annotated[Bool | None, Fact.NOT_IN_ZOO] = None
    eval_env_kwargs: Annotated[Keywords, Fact.NOT_SEARCHABLE] = FrozenDict()
    search: Annotated[Keywords, Fact.NOT_SEARCHABLE] = FrozenDict()

    def check(self) -> None:
        super().check()
        with error_prefix("eval_env_kwargs"):
            self.with_env_changes(self.eval_env_kwargs)

    def with_env_changes(self, changes: Mapping[str, object]) -> Self:
        """A copy with other env keys, such as `distractors`. Other names join `env_kwargs`.

        A mapping or a short form changes the fields that it names, and keeps the others.
        """
        values = {key: getattr(self, key) for key in EnvOptions.model_fields}
        for key, value in changes.items():
            if key not in values:
                values["env_kwargs"] = {**values["env_kwargs"], key: value}
            elif key in self.keys_with(Fact.REPLACED_WHOLE):
                values[key] = value
            else:
                values[key] = _merged(values[key], value)
        return self.model_copy(update=dict(EnvOptions.parse(values)))

    def hyperparameters(self) -> dict[str, Any]:
        """The keys that are set, as plain data in their one spelling."""
        keys = (key for key in Hyperparameters.model_fields if key not in RunOptions.model_fields)
        own = {key: section_to_plain(getattr(self, key)) for key in keys}
        entry = {key: value for key, value in own.items() if value not in (None, [], {})}
        return {**entry, "normalize": False if self.normalize is None else own["normalize"]}


class RunOptions(HasConventions):
    """How a run is carried out: flags on the command line, and not keys of a file."""

    preset: Annotated[
        str | None,
        Flag(
            Group.TRAINING,
            "which set of presets, for an algorithm that has several, such as paper or pixels",
            metavar="SET",
            default="cpu",
        ),
    ] = None
    label: Annotated[
        Annotated[str, AfterValidator(_checked_label)] | None,
        Fact.STORED,
        Flag(Group.TRAINING, "a name for the run's method, which lists and reports show"),
    ] = None
    seed: Annotated[
        Seed | None,
        Fact.STORED,
        Fact.FIXED_ON_RESUME,
        Fact.STORED_WITH_TRIAL,
        Flag(
            Group.TRAINING,
            "the seed of the run, or of a study's search and trials",
            default="one is drawn and recorded",
            unset=Unset.IF_NEGATIVE,
        ),
    ] = None
    log_folder: Annotated[
        UsablePath, Flag(Group.GENERAL, "where runs are kept", aliases=("-f", "--folder"))
    ] = Path("logs")
    scratch_folder: Annotated[
        UsablePath | None,
        Flag(
            Group.HARDWARE,
            "keep a replay buffer of images in a file in this folder",
            default="in memory if it fits",
        ),
    ] = None
    eval_freq: Annotated[
        Int, Fact.STORED, Flag(Group.SAVING, "timesteps between evaluations; 0 for none")
    ] = 25_000
    eval_episodes: Annotated[
        Int,
        Field(ge=1, le=1_000_000),
        Fact.STORED,
        Fact.FIXED_ON_RESUME,
        Fact.STORED_WITH_TRIAL,
        Flag(Group.SAVING, "episodes per evaluation"),
    ] = 5
    n_eval_envs: Annotated[
        Annotated[Int, Field(ge=1, le=MAX_ENVS)] | None,
        Fact.STORED,
        Flag(
            Group.SAVING,
            "evaluation episodes to play at once",
            default="several where that is faster",
        ),
    ] = None
    save_freq: Annotated[
        Int, Fact.STORED, Flag(Group.SAVING, "timesteps between extra checkpoints; 0 for none")
    ] = 0
    video_freq: Annotated[
        Int, Fact.STORED, Flag(Group.SAVING, "timesteps between recorded episodes; 0 for none")
    ] = 0
    video_format: Annotated[
        Literal["mp4", "gif"],
        Fact.STORED,
        Flag(Group.SAVING, "the file format of recorded episodes"),
    ] = "mp4"
    keep_checkpoints: Annotated[
        PositiveInt | None,
        Fact.STORED,
        Flag(Group.SAVING, "keep only the best checkpoint and the N newest"),
    ] = None
    #: A negative one leaves the logging to callbacks.
    log_interval: Annotated[
        Int | None,
        Fact.STORED,
        Flag(
            Group.LOGGING,
            "episodes or rollouts per row of progress.csv; -2 for no such rows",
            unset=Unset.IF_MINUS_ONE,
        ),
    ] = None
    vec_env: Annotated[
        str,
        Fact.STORED,
        Fact.STORED_WITH_TRIAL,
        Flag(Group.HARDWARE, "the back end that steps the envs"),
    ] = "auto"
    num_threads: Annotated[
        Annotated[Int, Field(ge=1, le=1024)] | None,
        Fact.STORED,
        Fact.STORED_WITH_TRIAL,
        Flag(
            Group.HARDWARE,
            "the number of threads for the networks",
            default="chosen by the update and the networks",
            unset=Unset.IF_NEGATIVE,
        ),
    ] = None
    device: Annotated[
        str, Flag(Group.HARDWARE, "the torch device: auto, cpu, cuda, cuda:1, ...")
    ] = "auto"
    gym_packages: Annotated[
        tuple[str, ...],
        Fact.STORED,
        Flag(
            Group.GENERAL,
            "modules to import first, such as those that register envs",
            metavar="MODULE",
        ),
    ] = ()
    trained_agent: Annotated[
        Path | None,
        Fact.STORED,
        Fact.FIXED_ON_RESUME,
        Fact.STORED_WITH_TRIAL,
        Flag(
            Group.TRAINING,
            "start from the weights and statistics of a run, a checkpoint or an SB3 zip",
            aliases=("-i",),
            metavar="RUN",
            unset=Unset.IF_EMPTY,
        ),
    ] = None
    trust: Annotated[
        Bool,
        Flag(
            Group.GENERAL,
            "let a stored run import the modules that it names, and open SB3's and Zoo's pickles",
        ),
    ] = False
    allow_changed_sources: Annotated[
        Bool, Flag(Group.TRAINING, "resume a run although your Python or XML files have changed")
    ] = False
    verbose: Annotated[Int, Flag(Group.LOGGING, "how much to print; 0 shows only warnings")] = 1
    progress: Annotated[
        Bool, Flag(Group.LOGGING, "show progress, even with --verbose 0", aliases=("-P",))
    ] = False
    uuid: Annotated[
        Bool, Flag(Group.SAVING, "end the run's name with a UUID", aliases=("-uuid",))
    ] = False
    tensorboard_log: Annotated[
        UsablePath | None,
        Flag(
            Group.LOGGING,
            "also write the TensorBoard logs to this folder",
            aliases=("-tb",),
            unset=Unset.IF_EMPTY,
        ),
    ] = None
    track: Annotated[Bool, Flag(Group.LOGGING, "also log to Weights & Biases (W&B)")] = False
    wandb_project_name: Annotated[str, Flag(Group.LOGGING, "the W&B project to log to")] = "sb3"
    wandb_entity: Annotated[str | None, Flag(Group.LOGGING, "the W&B user or team")] = None
    wandb_group: Annotated[str | None, Flag(Group.LOGGING, "the W&B group to put the run in")] = (
        None
    )
    wandb_tags: Annotated[
        tuple[str, ...],
        Flag(Group.LOGGING, "the run's tags in W&B", aliases=("-tags",), metavar="TAG"),
    ] = ()

    def check(self) -> None:
        super().check()
        if self.log_interval == 0:
            raise ConfigError("log_interval: must be at least 1, or -2 for no logging.")
        if self.track:
            require_extra("wandb")


class Config(Hyperparameters, RunOptions):
    """Everything that defines a run. Make one with `load_config`."""

    algo: Annotated[str, Fact.FIXED_ON_RESUME]
    env: Annotated[str, Fact.FIXED_ON_RESUME]
    #: The keys that go to the algorithm's constructor, such as `learning_rate`.
    algo_kwargs: Keywords = FrozenDict()
    #: The file that replaced the presets, and where each key was set.
    conf_file: str | None = None
    origins: Keywords = Field(FrozenDict(), repr=False)
    #: The keys that `-params` or a keyword set, with their dots.
    overridden: tuple[str, ...] = ()
    #: False for a config that was read from a run without the user's consent to run its code.
    trusted: bool = True
    #: The files and modules that the user named in opening that run, and so has consented to.
    named_sources: tuple[str, ...] = ()

    @property
    def importer(self) -> Importer:
        return Importer(self.trusted, self.gym_packages, self.named_sources)

    def hyperparameters(self) -> dict[str, Any]:
        """The config's entry in a hyperparameter file, as plain data, without unset keys."""
        return dict(sorted({**super().hyperparameters(), **to_plain(self.algo_kwargs)}.items()))

    def to_yaml(self) -> str:
        """A hyperparameter file that resolves to this config."""
        return dump_yaml({entry_name(self.env): self.hyperparameters()})


def entry_name(env: str) -> str:
    """A class in a file goes by its own name, which still holds when the file has moved."""
    source, _, name = env.rpartition(":")
    return name if source.endswith(".py") else env


def _merged(old: object, new: object) -> object:
    if isinstance(old, Section) and old.short_form and not isinstance(new, Mapping | bool | None):
        new = {old.short_form: new}
    if not (isinstance(old, Section | Mapping) and isinstance(new, Mapping)):
        return new
    kept = dict(old)
    if "mode" in new:  # A new mode of distractors replaces the old one's sky.
        kept["background"] = None
        if not str(new["mode"]).startswith("video"):
            kept["folder"] = None
    return {**kept, **new} if isinstance(old, Section) else {**old, **new}
