"""A config's algorithm keys, checked against the signatures of the algorithm and its policy."""

import logging
from typing import Any

from stable_baselines3.common.policies import BasePolicy

from sb3_mujoco.algorithms.base.compiled import Compiled
from sb3_mujoco.algorithms.description import Kind
from sb3_mujoco.config.arguments import Converter, defaults, error_prefix, parameters
from sb3_mujoco.config.schema import Config, Hyperparameters
from sb3_mujoco.config.sections import locate
from sb3_mujoco.config.values import describe, to_frozen
from sb3_mujoco.errors import ConfigError, suggestion
from sb3_mujoco.resolve.algorithms import FoundAlgorithm
from sb3_mujoco.resolve.ranges import check_ranges

logger = logging.getLogger(__name__)

# Constructor arguments that come from elsewhere.
_SET_ELSEWHERE = {
    "env": "Use --env.",
    "action_noise": "Use noise_type and noise_std.",
    "_init_setup_model": "Remove it.",
}
#: What a keyword without an annotation takes, by the type of its default.
_TYPES_BY_DEFAULT: dict[type, object] = {bool: bool, int: int | float, float: float}


def policy_class(config: Config, algorithm: FoundAlgorithm, policy: str | type) -> type[BasePolicy]:
    aliases = algorithm.cls.policy_aliases
    with error_prefix(locate("policy", config.origins)):
        if isinstance(policy, type) or "." in str(policy):
            found = config.importer.import_class(policy, BasePolicy)
            assert issubclass(found, BasePolicy)
            return found
        if (own := str(policy).replace("Policy", "LstmPolicy")) in aliases:
            return aliases[own]  # A recurrent algorithm's policies may be named without `Lstm`.
        if str(policy) not in aliases:
            raise ConfigError(
                f"{config.algo} has no policy {describe(policy)}."
                f"{suggestion(str(policy), aliases)} It has {', '.join(aliases)}."
            )
    return aliases[policy]


def check_algorithm_keys(config: Config, algorithm: FoundAlgorithm, *, has_run: bool) -> Config:
    """`config` with each of the algorithm's values in its one spelling: `1e5` as 100000.

    One that `has_run` is not held to ranges, which may be narrower than they were then.
    """
    accepted, _ = parameters(algorithm.cls)
    if config.noise_type and "action_noise" not in accepted:
        raise ConfigError(f"{locate('noise_type', config.origins)}: {config.algo} takes no noise.")
    if config.noise_type and config.noise_std is None:
        raise ConfigError(f"{locate('noise_type', config.origins)}: set noise_std as well.")
    if config.noise_std and not config.noise_type:
        logger.warning("noise_std has no effect without noise_type.")
    kwargs = algorithm_kwargs(config, algorithm, build=False)
    if config.precision == "bf16" and not ("precision" in accepted and kwargs.get("fast", True)):
        raise ConfigError(
            f"{locate('precision', config.origins)}: SB3's own {config.algo} has only fp32."
        )
    if (
        not kwargs.get("fast", True)
        and issubclass(algorithm.cls, Compiled)
        and algorithm.cls.can_run_sb3()
    ):
        kwargs |= _as_in_sb3(kwargs, algorithm.cls.as_in_sb3)
    _check_combinations(config, algorithm, kwargs)
    config = config.model_copy(update={"algo_kwargs": to_frozen(kwargs)})
    if not has_run:
        check_ranges(config, algorithm.row, default_settings(config, algorithm))
    return config


def _as_in_sb3(kwargs: dict[str, Any], sb3s: dict[str, object]) -> dict[str, Any]:
    """So that the run records the values that really apply."""
    changes = {key: value for key, value in sb3s.items() if kwargs.get(key, value) != value}
    if changes:
        listed = " and ".join(f"{key} is {value}" for key, value in changes.items())
        logger.warning("With `fast: false`, SB3's own update runs, in which %s.", listed)
    return changes


def _check_combinations(config: Config, algorithm: FoundAlgorithm, kwargs: dict[str, Any]) -> None:
    is_off_policy = algorithm.row.kind is Kind.OFF_POLICY
    if "episode" in str(kwargs.get("train_freq")) and config.n_envs > 1:
        raise ConfigError(f"{locate('train_freq', config.origins)}: episodes need `n_envs: 1`.")
    if is_off_policy and config.frame_stack and config.frame_stack.normalize_first:
        raise ConfigError(
            f"{locate('frame_stack', config.origins)}: a replay buffer cannot hold stacks of "
            "normalized frames. Leave out normalize_first."
        )
    architecture = (kwargs.get("policy_kwargs") or {}).get("net_arch")
    networks = {"pi", "qf" if is_off_policy else "vf"}
    is_known = algorithm.is_built_in  # A user's policy may have other networks.
    if is_known and isinstance(architecture, dict) and not set(architecture) <= networks:
        where = locate("policy_kwargs", config.origins)
        raise ConfigError(
            f"{where}: the net_arch of {config.algo} has the keys {sorted(networks)}."
        )


def algorithm_kwargs(config: Config, algorithm: FoundAlgorithm, *, build: bool) -> dict[str, Any]:
    """The constructor's keywords; with `build`, classes and schedules as objects."""
    accepted, given_defaults = parameters(algorithm.cls)[0], defaults(algorithm.cls)
    policy = _policy_for_keys(config, algorithm)
    converter = Converter(config.importer, build)
    kwargs = {}
    for key, given in config.algo_kwargs.items():
        with error_prefix(locate(key, config.origins)):
            if key in _SET_ELSEWHERE:
                raise ConfigError(f"not a hyperparameter. {_SET_ELSEWHERE[key]}")
            if key not in accepted:
                hint = suggestion(key, [*accepted, *Hyperparameters.model_fields])
                raise ConfigError(f"{config.algo} has no such key.{hint}")
            annotation = accepted[key]
            if annotation is object:
                annotation = _TYPES_BY_DEFAULT.get(type(given_defaults.get(key)), object)
            value = converter.value(given, annotation)
            if key == "policy_kwargs" and value:
                is_sb3s = policy.__module__.startswith(("stable_baselines3.", "sb3_contrib."))
                value = converter.arguments(
                    policy, _with_present_net_arch(value) if is_sb3s else value
                )
            if key == "replay_buffer_kwargs" and value and build:
                config.importer.require_trust_for_paths("The replay buffer", value)
        kwargs[key] = value
    return kwargs


def default_settings(config: Config, algorithm: FoundAlgorithm) -> dict[str, Any]:
    """Those of the algorithm's keywords and of its policy's."""
    return {**defaults(_policy_for_keys(config, algorithm)), **defaults(algorithm.cls)}


def _policy_for_keys(config: Config, algorithm: FoundAlgorithm) -> type[BasePolicy]:
    """An algorithm's policies take the same keywords, so the first stands for an unnamed one."""
    aliases = algorithm.cls.policy_aliases
    if not (config.policy or aliases):
        raise ConfigError(
            f'{config.algo} names no policy. Add policy_aliases = {{"MlpPolicy": YourPolicy}}.'
        )
    return policy_class(config, algorithm, config.policy or next(iter(aliases)))


def _with_present_net_arch(policy_kwargs: dict[str, Any]) -> dict[str, Any]:
    """SB3 still takes the forms from before its version 1.8."""
    widths = policy_kwargs.get("net_arch")
    if isinstance(widths, list) and widths and isinstance(widths[0], dict):
        widths = widths[0]
    if isinstance(widths, dict) and "shared" in widths:
        logger.warning("net_arch: SB3 has no shared layers, so `shared` is not used.")
        widths = {key: value for key, value in widths.items() if key != "shared"}
    return policy_kwargs if widths is None else {**policy_kwargs, "net_arch": widths}
