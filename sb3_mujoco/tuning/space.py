"""A search space: from a `search:` block to Optuna's distributions, and from their values back."""

import json
import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from sb3_mujoco.config.arguments import defaults, error_prefix
from sb3_mujoco.config.schema import Config
from sb3_mujoco.config.sections import Bool, Fact, Float, PositiveFloat, Section, locate
from sb3_mujoco.config.values import Plain, Scalar, describe, to_plain
from sb3_mujoco.errors import ConfigError
from sb3_mujoco.loading.configs import changed_config
from sb3_mujoco.resolve.algorithms import find_algorithm
from sb3_mujoco.resolve.presets import default_search_space

logger = logging.getLogger(__name__)

_LINEAR = "lin_"


class _Range(Section):
    low: Float
    high: Float
    log: Bool = False
    step: PositiveFloat | None = None
    type: Literal["int", "float"] | None = None
    schedule: Literal["linear"] | None = None

    def check(self) -> None:
        if not -float("inf") < self.low <= self.high < float("inf"):
            raise ConfigError(
                f"low ({self.low:g}) must be finite and not above high ({self.high:g})."
            )
        if self.log and self.low <= 0:
            raise ConfigError(f"a log scale cannot reach zero. Raise low ({self.low:g}) above it.")
        if self.log and self.step:
            raise ConfigError("`log` and `step` do not go together. Keep one.")


@dataclass(frozen=True)
class Dimension:
    """One searched key. Optuna holds numbers, and labels for the choices that are not scalars."""

    distribution: BaseDistribution
    choices: Mapping[Scalar, Plain] | None = None
    is_linear: bool = False

    def value(self, param: Scalar) -> Plain:
        if self.choices is not None:
            return self.choices[param]
        return f"{_LINEAR}{param}" if self.is_linear else param


class SearchSpace:
    """The config's `search:` block or its algorithm's default, less the keys that `-params` fix."""

    def __init__(self, config: Config) -> None:
        self._config, self._algorithm = config, find_algorithm(config.algo, config.importer)
        self.dimensions: dict[str, Dimension] = {}
        #: What is searched, as a `search:` block.
        self.block: dict[str, object] = {}
        with error_prefix(locate("search", config.origins)):
            for key, spec in _flatten(config.search or default_search_space(self._algorithm)):
                if any(_overlap(key, fixed) for fixed in config.overridden):
                    logger.info("%s is fixed by -params, and so is not searched.", key)
                    continue
                with error_prefix(key):
                    self.dimensions[key] = self._dimension(key, spec)
                self.block[key] = spec
            if not self.dimensions:
                raise ConfigError("nothing is left to search. Fix fewer keys with -params.")

    @property
    def distributions(self) -> dict[str, BaseDistribution]:
        return {key: dimension.distribution for key, dimension in self.dimensions.items()}

    def config_for(self, params: Mapping[str, Scalar]) -> Config:
        changes = {key: self.dimensions[key].value(param) for key, param in params.items()}
        return changed_config(self._config, changes)

    def preset_params(self) -> dict[str, Scalar]:
        """The config's own values, for those keys whose range or choices hold them."""
        params = {}
        for key, dimension in self.dimensions.items():
            own = self._own_value(self._config, key)
            for param in dimension.choices or _inside(dimension.distribution, own):
                if own == self._own_value(self._with(key, dimension.value(param)), key):
                    params[key] = param
        return params

    def _own_value(self, config: Config, key: str) -> object:
        first, *fields = key.split(".")
        value = config.hyperparameters().get(first, defaults(self._algorithm.cls).get(first))
        for name in fields:
            value = value.get(name) if isinstance(value, dict) else None
        return value

    def _dimension(self, key: str, spec: object) -> Dimension:
        if key.partition(".")[0] in Config.keys_with(Fact.NOT_SEARCHABLE):
            raise ConfigError("this key cannot be searched.")
        if isinstance(spec, Mapping) and set(spec) == {"choices"}:
            spec = spec["choices"]
        if isinstance(spec, Mapping):
            dimension = self._range(key, _Range.parse(spec))
            samples = [vars(dimension.distribution)[end] for end in ("low", "high")]
        elif isinstance(spec, list | tuple) and spec:
            choices = {_label(choice): choice for choice in map(to_plain, spec)}
            samples = list(choices)
            dimension = Dimension(CategoricalDistribution(samples), choices)
        else:
            raise ConfigError(
                f"expected a list of choices or {{low: .., high: ..}}, got {describe(spec)}."
            )
        for sample in samples:
            self._with(key, dimension.value(sample))
        return dimension

    def _range(self, key: str, spec: _Range) -> Dimension:
        """Whole numbers if `type` says so, or if the key takes no fractions."""
        is_linear, numbers = spec.schedule == "linear", (spec.low, spec.high, spec.step or 1.0)
        are_whole = all(number.is_integer() for number in numbers)
        if spec.type == "int" and not are_whole:
            raise ConfigError("`type: int` needs whole numbers for low, high and step.")
        if spec.type == "int" or (
            spec.type is None and are_whole and not self._takes(key, spec.low + 0.5)
        ):
            low, high, step = map(int, numbers)
            return Dimension(IntDistribution(low, high, spec.log, step), is_linear=is_linear)
        return Dimension(
            FloatDistribution(spec.low, spec.high, spec.log, spec.step), is_linear=is_linear
        )

    def _with(self, key: str, value: object) -> Config:
        partner = {"noise_std": 0.1} if key == "noise_type" else {}  # One needs the other.
        try:
            return changed_config(self._config, {**partner, key: value})
        except ConfigError as error:
            raise ConfigError(str(error).removeprefix(f"{key}: ")) from None

    def _takes(self, key: str, value: object) -> bool:
        try:
            self._with(key, value)
        except ConfigError:
            return False
        return True


def _flatten(block: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    """Nested keys as dotted ones. A mapping is a nest unless it has a range's or `choices` key."""
    for key, spec in block.items():
        if isinstance(spec, Mapping) and spec and not set(spec) & {"choices", *_Range.model_fields}:
            yield from _flatten(spec, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", spec


def _overlap(key: str, other: str) -> bool:
    return f"{key}.".startswith(f"{other}.") or other.startswith(f"{key}.")


def _label(choice: Plain) -> Scalar:
    return json.dumps(choice) if isinstance(choice, list | dict) else choice


def _inside(distribution: BaseDistribution, value: object) -> list[float]:
    """The number in `value`, which may be a schedule, if the distribution can give it."""
    try:
        number = float(str(value).removeprefix(_LINEAR))
    except ValueError:
        return []
    return [distribution.to_external_repr(number)] if distribution._contains(number) else []
