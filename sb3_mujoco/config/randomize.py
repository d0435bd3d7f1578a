"""The settings under `randomize:`. docs/own_robot.md explains them."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Annotated, Any, NamedTuple

from pydantic import Field, PlainValidator

from sb3_mujoco.config.arguments import error_prefix
from sb3_mujoco.config.sections import Float, Section, nested
from sb3_mujoco.config.values import (
    FrozenDict,
    describe,
    to_float,
    to_frozen,
    to_int,
    to_mapping,
)
from sb3_mujoco.errors import ConfigError, suggestion

_LONGEST_DELAY = 1000


def _to_list(value: object) -> list[object]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _to_interval(
    value: object,
    number: Callable[[object], float] = to_float,
    least: float = -math.inf,
    most: float = math.inf,
) -> tuple[float, float]:
    """A lone number is both ends."""
    ends = [number(end) for end in _to_list(value)]
    if len(ends) not in (1, 2) or ends[0] > ends[-1] or not all(map(math.isfinite, ends)):
        raise ConfigError(f"expected one number or [lowest, highest], got {describe(value)}.")
    if ends[0] < least or ends[-1] > most:
        limit = f"below {least:g}" if ends[0] < least else f"above {most:g}"
        raise ConfigError(f"cannot be {limit}, got {describe(value)}.")
    return ends[0], ends[-1]


def _some(convert: Callable[[object], object]) -> PlainValidator:
    """For one value, or a list of them."""

    def validate(value: object) -> tuple[object, ...]:
        if not _to_list(value):
            raise ConfigError("expected at least one value.")
        return tuple(map(convert, _to_list(value)))

    return PlainValidator(validate)


_Interval = Annotated[tuple[float, float], PlainValidator(_to_interval)]
_Sizes = Annotated[tuple[float, float], PlainValidator(partial(_to_interval, least=0))]
_Seconds = Annotated[Float, Field(gt=0, le=1e6)]
_Names = Annotated[tuple[str, ...], _some(str)]


class FieldChange(Section):
    """How one array of the model is drawn. Draws are uniform."""

    #: One factor for each object.
    scale: _Sizes | None = None
    range: _Interval | None = None
    add: _Interval | None = None
    #: Names or globs of objects. None stands for all.
    names: _Names | None = None
    columns: Annotated[tuple[int, ...], _some(to_int)] | None = None
    #: Other fields of the same objects, which get the same factors.
    also: _Names | None = None

    def check(self) -> None:
        if [self.scale, self.range, self.add].count(None) != 2:
            raise ConfigError("needs one of scale, range and add, as in {scale: [0.8, 1.2]}.")
        if self.also and not self.scale:
            raise ConfigError("`also` shares a factor, and so needs `scale`.")

    @property
    def interval(self) -> tuple[float, float]:
        return self.scale or self.range or self.add or (0, 0)

    def applied(self, values: Any, drawn: Any) -> Any:
        """For numbers, or arrays of them."""
        if self.scale:
            return values * drawn
        return values + drawn if self.add else 0 * values + drawn

    def lowest(self, values: Any) -> Any:
        """What the lowest draw makes of `values`, which are not negative."""
        return self.applied(values, self.interval[0])


class Pushes(Section):
    #: None stands for the robot's first body.
    body: str | None = None
    #: In newtons, in a random horizontal direction.
    force: _Sizes | None = None
    #: Or the force that would give the whole robot this speed, in m/s.
    speed: _Sizes | None = None
    every_seconds: _Seconds
    for_seconds: _Seconds = 0.1

    def check(self) -> None:
        if (self.force is None) == (self.speed is None):
            raise ConfigError("needs either a force in newtons, or a speed in m/s.")
        if self.for_seconds > self.every_seconds:
            raise ConfigError(f"for_seconds is {self.for_seconds}, so every_seconds is too short.")


class Disturbing(Section):
    """What happens in each timestep."""

    #: In timesteps.
    action_delay: (
        Annotated[
            tuple[int, int],
            PlainValidator(partial(_to_interval, number=to_int, least=0, most=_LONGEST_DELAY)),
        ]
        | None
    ) = None
    #: The standard deviation: one for all numbers of the observation, or one for each.
    observation_noise: (
        Annotated[tuple[float, ...], _some(lambda each: _to_interval(each, least=0)[0])] | None
    ) = None
    pushes: Annotated[Pushes | None, nested(Pushes)] = None


class Randomization(NamedTuple):
    fields: dict[str, FieldChange]
    disturbing: Disturbing

    @classmethod
    def parse(cls, values: Mapping[str, object]) -> "Randomization":
        """A key that is not one of `Disturbing` names a field of the model."""
        own, fields = Disturbing.model_fields, {}
        given = {key: value for key, value in values.items() if value is not None}
        for name, value in given.items():
            if name not in own and value is not False:
                with error_prefix(name):
                    if not isinstance(value, Mapping):
                        raise ConfigError(
                            f"a model's field needs a mapping such as {{scale: [0.8, 1.2]}}, "
                            f"and got {describe(value)}.{suggestion(str(name), own)}"
                        )
                    fields[name] = FieldChange.parse(value)
        disturbing = {k: v for k, v in given.items() if k in own and v is not False}
        return cls(dict(sorted(fields.items())), Disturbing.parse(disturbing))


def to_randomize(value: object) -> FrozenDict | None:
    """The settings as plain data, checked and in their one spelling."""
    if value is None or value is False:
        return None
    fields, disturbing = Randomization.parse(to_mapping(value))
    plain = {name: _set_values(change) for name, change in fields.items()}
    return to_frozen(plain | _set_values(disturbing)) or None


def _set_values(section: Section) -> dict[str, object]:
    return {
        key: _set_values(value) if isinstance(value, Section) else value
        for key, value in section
        if value is not None
    }
