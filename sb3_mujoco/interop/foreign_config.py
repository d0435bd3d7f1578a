"""The config under which an agent from RL Zoo or stock SB3 sees what it saw there."""

import logging
import math
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, NoReturn

import gymnasium
from gymnasium import spaces

from sb3_mujoco.algorithms.table import ALGORITHMS
from sb3_mujoco.build.envs import build_training_env, with_one_env
from sb3_mujoco.config.arguments import parameters
from sb3_mujoco.config.env_options import EnvOptions, Normalize
from sb3_mujoco.config.imports import Importer
from sb3_mujoco.config.layering import Layers
from sb3_mujoco.config.schema import Config, RunOptions
from sb3_mujoco.config.values import to_mapping
from sb3_mujoco.envs.env_ids import resolve_env_id, without_module
from sb3_mujoco.envs.rendering.opengl import select_opengl
from sb3_mujoco.errors import ConfigError, InputError, RunError
from sb3_mujoco.interop.foreign_agent import ForeignAgent, read_foreign_agent
from sb3_mujoco.interop.foreign_files import find_foreign_files
from sb3_mujoco.resolve.algorithms import find_algorithm, resolve_algorithm
from sb3_mujoco.resolve.entries import ConfFiles, read_files
from sb3_mujoco.resolve.plan import Plan
from sb3_mujoco.resolve.presets import read_presets
from sb3_mujoco.resolve.resolution import config_from_layers
from sb3_mujoco.resolve.rules import Subject
from sb3_mujoco.runs.checkpoints import describe_spaces
from sb3_mujoco.runs.folder import folder_name

logger = logging.getLogger(__name__)

_ENV_KEYS = (*EnvOptions.model_fields, "vec_env_wrapper")
_RETIRED_KEYWORDS = ("sde_net_arch", "device")


class UnknownEnv(gymnasium.Env):
    """Stands in where a bare model comes without an env. It has the spaces and nothing else."""

    def __init__(self, observation_space: spaces.Space, action_space: spaces.Space) -> None:
        self.observation_space, self.action_space = observation_space, action_space

    def reset(self, **kwargs: object) -> NoReturn:
        raise InputError("This model does not say which env it is for. Name it with --env (env=).")


def open_foreign(path: Path, which: str | int, env: str | None, *, trust: bool) -> ForeignAgent:
    select_opengl()  # Its pickles may import mujoco.
    files = find_foreign_files(path, which, env and folder_name(env))
    return read_foreign_agent(files, trust=trust)


def replay_config(
    agent: ForeignAgent,
    algo: str | None,
    env: str | None,
    env_kwargs: Mapping[str, object],
    options: Mapping[str, object],
) -> Config:
    """With SB3's own code and without the settings of training, which a replay does not need."""
    arguments, saved = agent.arguments, _saved_hyperparameters(agent)
    packages = (*(arguments.get("gym_packages") or ()), *RunOptions.parse(options).gym_packages)
    options = {**options, "gym_packages": packages, "seed": agent.attributes.get("seed")}
    values = {key: value for key, value in saved.items() if key in _ENV_KEYS}
    values.pop("monitor_kwargs", None)
    if env := env or arguments.get("env"):
        env = resolve_env_id(str(env), Importer(packages=packages))
        values["env_kwargs"] = {**to_mapping(values.get("env_kwargs") or {}), **env_kwargs}
    else:
        env, normalizer = f"{__name__}:{UnknownEnv.__name__}", agent.normalizer
        values["env_kwargs"] = {
            "observation_space": vars(normalizer).get("observation_space")
            if normalizer and normalizer.norm_obs
            else agent.attributes["observation_space"],
            "action_space": agent.attributes["action_space"],
        }
    layers = Layers({**values, "n_timesteps": max(1, agent.checkpoint.timesteps)})
    config = _fitted(agent, _algorithm(agent, algo), env, layers, {}, options)
    if "fast" in parameters(find_algorithm(config.algo, config.importer).cls)[0]:
        return config.model_copy(update={"algo_kwargs": {**config.algo_kwargs, "fast": False}})
    return config


def fine_tuning_config(
    algo: str,
    env: str,
    conf_file: ConfFiles,
    overrides: Mapping[str, object],
    options: Mapping[str, object],
) -> Config:
    """The hyperparameters of `conf_file`, else those that Zoo saved, else the presets."""
    parsed = RunOptions.parse(options)
    assert parsed.trained_agent is not None
    agent = open_foreign(parsed.trained_agent, "last", env, trust=parsed.trust)
    algo, env = _algorithm(agent, algo), resolve_env_id(env, Importer(packages=parsed.gym_packages))
    _refuse_what_a_run_cannot_name(agent)
    saved = _saved_hyperparameters(agent)
    if without_module(env) != agent.arguments.get("env"):
        saved.pop("env_kwargs", None)
    files = read_files(conf_file, subject := Subject(env, Importer(), {**saved, **overrides}))
    if not files.keep_presets:
        layers = Layers()
    elif "n_timesteps" in saved:
        logger.info("Training with the hyperparameters that RL Zoo saved with the agent.")
        layers = Layers(saved)
    else:
        layers = read_presets(find_algorithm(algo, Importer()), subject)
        layers.values = {key: v for key, v in layers.values.items() if key not in _ENV_KEYS} | saved
    if agent.checkpoint.path.with_name("replay_buffer.pkl").exists():
        logger.warning("replay_buffer.pkl is not loaded: the new run fills a buffer of its own.")
    config = _fitted(agent, algo, env, layers | files.layers, overrides, options)
    return config.model_copy(update={"conf_file": files.names})


def _refuse_what_a_run_cannot_name(agent: ForeignAgent) -> None:
    """A pickle holds a script's classes whole, and a run holds only their names."""
    for value in (agent.attributes["policy_class"], *agent.attributes["policy_kwargs"].values()):
        if callable(value) and not (
            isinstance(value, type)
            and value.__module__ != "__main__"
            and "<" not in value.__qualname__
        ):
            raise RunError(
                f"The policy in {agent.checkpoint.path} uses {value!r}, which a run could not find "
                "again by name. Make it a class in a module, and save the model with that."
            )


def _saved_hyperparameters(agent: ForeignAgent) -> dict[str, Any]:
    """Zoo keeps `--env-kwargs` among its arguments."""
    env_kwargs = agent.arguments.get("env_kwargs")
    return {**agent.hyperparameters, **({"env_kwargs": env_kwargs} if env_kwargs else {})}


def _algorithm(agent: ForeignAgent, asked: str | None) -> str:
    found = next(
        (name for name, row in ALGORITHMS.items() if row.recognizes(agent.attributes)), None
    )
    asked = asked and resolve_algorithm(asked)
    if asked and asked not in ALGORITHMS:  # Whether the weights fit a user's class, loading shows.
        return asked
    if found is None:
        raise RunError(
            f"{agent.checkpoint.path} is not a model of an algorithm of this package. "
            "Name its class with --algo module:Class."
        )
    if asked not in (None, "", found):
        raise RunError(
            f"{agent.checkpoint.path} was trained with {found}, not {asked}. Use --algo {found}."
        )
    return found


def _fitted(
    agent: ForeignAgent,
    algo: str,
    env: str,
    layers: Layers,
    overrides: Mapping[str, object],
    options: Mapping[str, object],
) -> Config:
    """`layers` with the agent's network, normalization and frame stack, and then `overrides`."""

    def build() -> Config:
        copy = Layers(dict(layers.values), dict(layers.origins))
        return config_from_layers(algo, env, copy, overrides, options, trusted=True)

    attributes, normalizer = agent.attributes, agent.normalizer
    kwargs = {k: v for k, v in attributes["policy_kwargs"].items() if k not in _RETIRED_KEYWORDS}
    layers.values.update(policy=attributes["policy_class"], policy_kwargs=kwargs, normalize=False)
    layers.values.pop("use_sde", None)
    if attributes.get("use_sde"):
        layers.values["use_sde"] = True
    if normalizer is not None:
        settings = Normalize.model_fields.keys() - {"gamma"}
        layers.values["normalize"] = {key: getattr(normalizer, key) for key in settings}
    layers.values["frame_stack"] = None
    if (depth := _frames_per_stack(agent, build())) > 1:
        stack: dict[str, object] = {"n": depth, "padding": "zeros"}
        if normalizer and normalizer.norm_obs:
            normalized, seen = (
                vars(normalizer)["observation_space"],
                attributes["observation_space"],
            )
            stack["normalize_first"] = _size(normalized) < _size(seen) or None
        layers.values["frame_stack"] = stack
    return build()


def _frames_per_stack(agent: ForeignAgent, config: Config) -> int:
    """How many of the env's observations make one of the model's. Other misfits are refused."""
    plain = with_one_env(Plan.of(config)).changed(frame_stack=None, normalize=None)
    with closing(build_training_env(plain)) as env:
        depth, rest = divmod(
            _size(agent.attributes["observation_space"]), _size(env.observation_space)
        )
        # Only a bare model does not say how many frames it stacks.
        stated = agent.hyperparameters.get("frame_stack") or (1 if agent.hyperparameters else depth)
        if rest or depth != stated:
            given = describe_spaces(env.observation_space, env.action_space)["observations"]
            raise ConfigError(
                f"{agent.checkpoint.path} takes observations of "
                f"{agent.checkpoint.spaces['observations']}, and {config.env} gives "
                f"{given}. Choose the env and wrappers that it was trained with."
            )
        trained = agent.attributes["action_space"]
        if isinstance(trained, spaces.Box) and trained != env.action_space:
            raise ConfigError(
                f"{agent.checkpoint.path} gives actions in {trained}, and {config.env} takes "
                f"{env.action_space}. Choose the env and wrappers that it was trained with."
            )
    if depth > 1 and "frame_stack" not in agent.hyperparameters:
        logger.info("The model takes %d observations at once: stacking them as SB3 does.", depth)
    return depth


def _size(space: spaces.Space) -> int:
    if isinstance(space, spaces.Dict):
        return sum(map(_size, space.values()))
    return math.prod(space.shape or ())
