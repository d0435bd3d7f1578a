"""Every setting, with its type and default. docs/configuration.md explains them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator, ValidationError

from sb3_mujoco.config.components import Component, to_components
from sb3_mujoco.config.imports import Importer
from sb3_mujoco.config.values import (
    FrozenDict,
    describe,
    freeze,
    to_bool,
    to_float,
    to_int,
    to_mapping,
    to_plain,
)
from sb3_mujoco.config.yaml_file import dump_yaml
from sb3_mujoco.errors import ConfigError, suggestion

MAX_SEED = 2**32 - 1  # NumPy's limit
#: The origin of a key that was set by `-params` or a keyword.
OVERRIDE = "override"

Whole = Annotated[int, BeforeValidator(to_int)]
Count = Annotated[Whole, Field(ge=1)]
Number = Annotated[float, BeforeValidator(to_float)]
Positive = Annotated[Number, Field(gt=0)]
Flag = Annotated[bool, BeforeValidator(to_bool)]
Keywords = Annotated[FrozenDict, PlainValidator(lambda value: freeze(to_mapping(value or {})))]
Components = Annotated[tuple[Component, ...], PlainValidator(to_components)]


class Section(BaseModel):
    """Settings that are validated once and then cannot change."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    @classmethod
    def parse(cls, values: Mapping[str, Any], origins: Mapping[str, str] | None = None) -> Self:
        """Validate `values`. A ConfigError names the key and, from `origins`, where it was set."""
        for key in values:
            if key not in cls.model_fields:
                raise ConfigError(f"unknown key '{key}'.{suggestion(str(key), cls.model_fields)}")
        try:
            return cls.model_validate(freeze(values))
        except ValidationError as error:
            problem = error.errors()[0]
        key = str(problem["loc"][0])
        if problem["type"] == "value_error":
            reason = str(problem["ctx"]["error"])
        elif problem["type"] == "missing":
            reason = "is required, and not set."
        else:
            reason = f"{problem['msg'].removeprefix('Input ')}, got {describe(problem['input'])}."
        raise ConfigError(f"{locate(key, origins or {})}: {reason}")


def locate(key: str, origins: Mapping[str, str]) -> str:
    """A key's name for messages, after the file and line that set it."""
    return f"{origins[key]}: {key}" if origins.get(key, OVERRIDE) != OVERRIDE else key


def _switch(section: type[Section]) -> PlainValidator:
    """For a key that is `true`, `false` or a mapping of the section's fields."""

    def validate(value: Any) -> Section | None:
        if value is None or isinstance(value, section):
            return value
        if isinstance(value, Mapping) or (isinstance(value, str) and not value.isalpha()):
            return section.parse(to_mapping(value))
        return section() if to_bool(value) else None

    return PlainValidator(validate)


class Normalize(Section):
    """VecNormalize's keywords. `gamma` follows the algorithm's unless it is set here."""

    norm_obs: Flag = True
    norm_reward: Flag = True
    clip_obs: Positive = 10.0
    clip_reward: Positive = 10.0
    gamma: Annotated[Number, Field(ge=0, le=1)] | None = None
    epsilon: Positive = 1e-8
    norm_obs_keys: tuple[str, ...] | None = None


class FrameStack(Section):
    n: Count
    padding: Literal["first", "zeros"] = "first"


def _to_frame_stack(value: Any) -> FrameStack | None:
    if value is None or isinstance(value, FrameStack):
        return value
    return FrameStack.parse(value if isinstance(value, Mapping) else {"n": value})


class MonitorOptions(Section):
    info_keywords: tuple[str, ...] = ()


class EnvOptions(Section):
    """What shapes one env: the keywords of `make_env`."""

    action_repeat: Count = 1
    episode_length: Count | None = None
    env_kwargs: Keywords = FrozenDict()
    monitor_kwargs: Annotated[MonitorOptions | None, _switch(MonitorOptions)] = None
    env_wrapper: Components = ()


class VecEnvOptions(EnvOptions):
    """What shapes a stack of envs: the keywords of `make_vec_env`."""

    n_envs: Count = 1
    vec_env_wrapper: Components = ()
    frame_stack: Annotated[FrameStack | None, PlainValidator(_to_frame_stack)] = None
    normalize: Annotated[Normalize | None, _switch(Normalize)] = None


class Hyperparameters(VecEnvOptions):
    """The keys of a hyperparameter file that are not the algorithm's own arguments."""

    n_timesteps: Count
    policy: Any = None
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    noise_type: Literal["normal", "ornstein-uhlenbeck"] | None = None
    noise_std: Annotated[Number, Field(ge=0)] | None = None
    callback: Components = ()

    def hyperparameters(self) -> dict[str, Any]:
        """The keys that are set, as plain data in their one spelling."""
        own = {key: _section_to_plain(getattr(self, key)) for key in Hyperparameters.model_fields}
        entry = {key: value for key, value in own.items() if value not in (None, [], {})}
        return {**entry, "normalize": False if self.normalize is None else own["normalize"]}


class RunOptions(Section):
    """How a run is carried out: flags on the command line, and not keys of a file."""

    seed: Annotated[Whole, Field(ge=0, le=MAX_SEED)] | None = None
    log_folder: Path = Path("logs")
    eval_freq: Whole = 25_000
    eval_episodes: Count = 5
    save_freq: Whole = 0
    keep_checkpoints: Count | None = None
    log_interval: Count | None = None
    vec_env: Literal["auto", "dummy", "subproc"] = "auto"
    num_threads: Count | None = None
    device: str = "auto"
    gym_packages: tuple[str, ...] = ()
    trained_agent: Path | None = None
    verbose: Whole = 1


class Config(Hyperparameters, RunOptions):
    """Everything that defines a run. Make one with `load_config`."""

    algo: str
    env: str
    #: The keys that go to the algorithm's constructor, such as `learning_rate`.
    algo_kwargs: Keywords = FrozenDict()
    #: The file that replaced the presets, and where each key was set.
    conf_file: str | None = None
    origins: Keywords = Field(FrozenDict(), repr=False)
    #: False for a config that was read from a run without the user's consent to run its code.
    trusted: bool = True

    @property
    def importer(self) -> Importer:
        return Importer(self.trusted, self.gym_packages)

    def hyperparameters(self) -> dict[str, Any]:
        """The config's entry in a hyperparameter file, as plain data, without unset keys."""
        return dict(sorted({**super().hyperparameters(), **to_plain(self.algo_kwargs)}.items()))

    def to_yaml(self) -> str:
        """A hyperparameter file that resolves to this config."""
        return dump_yaml({self.env: self.hyperparameters()})


def _section_to_plain(value: Any) -> Any:
    if isinstance(value, Section):
        return {key: to_plain(item) for key, item in value if item is not None}
    if isinstance(value, tuple):
        return [component.to_plain() for component in value]
    return to_plain(value)
