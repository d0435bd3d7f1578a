"""Groups of settings that are validated once, with messages that name the key."""

import enum
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, ClassVar, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator, ValidationError

from sb3_mujoco.config.components import Component, to_components
from sb3_mujoco.config.expressions import looks_like_dict
from sb3_mujoco.config.flags import Flag
from sb3_mujoco.config.paths import to_path
from sb3_mujoco.config.values import (
    FrozenDict,
    Plain,
    describe,
    to_bool,
    to_float,
    to_frozen,
    to_int,
    to_mapping,
    to_plain,
)
from sb3_mujoco.errors import ConfigError, suggestion

#: The origin of a key that was set by `-params` or a keyword.
OVERRIDE = "override"

Int = Annotated[int, BeforeValidator(to_int)]
PositiveInt = Annotated[Int, Field(ge=1, le=10**15)]
Float = Annotated[float, BeforeValidator(to_float)]
PositiveFloat = Annotated[Float, Field(gt=0)]
UsablePath = Annotated[Path, BeforeValidator(to_path)]
Bool = Annotated[bool, BeforeValidator(to_bool)]
Keywords = Annotated[FrozenDict, PlainValidator(lambda value: to_frozen(to_mapping(value or {})))]
Components = Annotated[tuple[Component, ...], PlainValidator(to_components)]


class Fact(enum.Enum):
    """What is true of a key. It is listed in the key's annotation, and `keys_with` finds it."""

    #: An exported policy does not include it, so the env must still apply it.
    OUTSIDE_EXPORT = enum.auto()
    #: RL Zoo cannot build an env that has it.
    NOT_IN_ZOO = enum.auto()
    #: A change for evaluation replaces it, where other keys keep the fields that it leaves out.
    REPLACED_WHOLE = enum.auto()
    #: A study cannot search it.
    NOT_SEARCHABLE = enum.auto()
    #: A run option that run.json records, and that a resume takes from there.
    STORED = enum.auto()
    #: A resume may not change it: later scores would not be comparable with earlier ones.
    FIXED_ON_RESUME = enum.auto()
    #: A run option that a study records with each trial, since the trial's score depends on it.
    STORED_WITH_TRIAL = enum.auto()


class Section(BaseModel):
    """Settings that are validated once and then cannot change."""

    # Validators are built on first use, since `--help` needs only the fields.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)
    #: The field that a lone value stands for.
    short_form: ClassVar[str] = ""

    def check(self) -> None:
        """Refuse values that do not go together."""

    @classmethod
    def keys_with(cls, fact: Fact) -> tuple[str, ...]:
        return tuple(key for key, field in cls.model_fields.items() if fact in field.metadata)

    @classmethod
    def flags(cls) -> dict[str, Flag]:
        """The flag of each key that has one."""
        return {
            key: item
            for key, field in cls.model_fields.items()
            for item in field.metadata
            if isinstance(item, Flag)
        }

    @classmethod
    def parse(cls, values: Mapping[str, object], origins: Mapping[str, str] | None = None) -> Self:
        """Validate `values`. A ConfigError names the key and, from `origins`, where it was set."""
        for key in values:
            if key not in cls.model_fields:
                raise ConfigError(f"unknown key '{key}'.{suggestion(str(key), cls.model_fields)}")
        try:
            section = cls.model_validate(to_frozen(values))
        except ValidationError as error:
            problem = error.errors()[0]
        else:
            section.check()
            return section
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


def nested(section: type[Section], *, optional: bool = True) -> PlainValidator:
    """For a key that is `false`, a mapping of the section's fields, or its short form or `true`."""

    def validate(value: object) -> Section | None:
        if not (optional or isinstance(value, section)):
            return section.parse(to_mapping(value))
        if value is None or value is False or isinstance(value, section):
            return value or None
        if isinstance(value, Mapping) or (isinstance(value, str) and looks_like_dict(value)):
            return section.parse(to_mapping(value))
        if section.short_form:
            return section.parse({section.short_form: value})
        return section() if to_bool(value) else None

    return PlainValidator(validate)


def section_to_plain(value: object) -> Plain:
    """object setting as data that a file can hold."""
    if isinstance(value, Section):
        return {key: to_plain(item) for key, item in value if item is not None}
    if isinstance(value, tuple):
        return [component.to_plain() for component in value]
    return value.to_plain() if isinstance(value, Component) else to_plain(value)
