"""From a file and overrides to a `Config` that is checked in full."""

import logging
from collections.abc import Mapping
from pathlib import Path

from sb3_mujoco.config.imports import Importer
from sb3_mujoco.config.layering import Layers, nest
from sb3_mujoco.config.schema import Config, Hyperparameters, RunOptions
from sb3_mujoco.config.sections import OVERRIDE, locate
from sb3_mujoco.envs.back_ends import check_back_end_name
from sb3_mujoco.envs.env_ids import resolve_env_id
from sb3_mujoco.envs.episode_lengths import with_one_length
from sb3_mujoco.envs.rendering.opengl import select_opengl
from sb3_mujoco.errors import ConfigError
from sb3_mujoco.resolve.algorithm_keys import check_algorithm_keys
from sb3_mujoco.resolve.algorithms import find_algorithm, resolve_algorithm
from sb3_mujoco.resolve.entries import KEEP, ConfFiles, read_files
from sb3_mujoco.resolve.presets import read_presets, resolve_preset, with_scored_length
from sb3_mujoco.resolve.rules import Subject
from sb3_mujoco.runs.folder import is_part_of_a_run

logger = logging.getLogger(__name__)


def config_from_file(
    algo: str,
    env: str,
    conf_file: ConfFiles,
    overrides: Mapping[str, object],
    run_options: Mapping[str, object],
    *,
    trusted: bool = True,
    has_run: bool = False,
    named_sources: tuple[str, ...] = (),
) -> Config:
    """Layer `overrides` on `conf_file`, or on the presets, and validate the result."""
    select_opengl()  # A module that the config names may import mujoco.
    algo, options = resolve_algorithm(algo), RunOptions.parse(run_options)
    importer = Importer(trusted, options.gym_packages, named_sources)
    importer.import_packages()
    algorithm = find_algorithm(algo, importer)  # first, since its module may register the env
    env = resolve_env_id(env, importer)
    preset, presets, files = (
        None,
        Layers(),
        read_files(conf_file, Subject(env, importer, overrides)),
    )
    if not (files.paths or has_run or "teacher" in overrides):
        _note_unused_settings(env)
    if files.keep_presets:
        preset = resolve_preset(algorithm, options.preset)
        subject = Subject(env, importer, {**files.layers.values, **overrides})
        presets = read_presets(algorithm, subject, preset)
        if (
            evaluations := presets.values.pop("eval_freq", None)
        ) and "eval_freq" not in run_options:
            run_options = {**run_options, "eval_freq": evaluations}
        else:
            presets.origins.pop("eval_freq", None)
        layers = presets | files.layers
    elif options.preset:
        raise ConfigError(
            f"{files.names} replaces the presets. Leave out --preset, or set {KEEP}: true in it."
        )
    else:
        layers = files.layers
    trusted = trusted and (options.trust or not any(map(is_part_of_a_run, files.paths)))
    config = config_from_layers(
        algo,
        env,
        layers,
        overrides,
        run_options,
        trusted=trusted,
        named_sources=named_sources,
        has_run=has_run,
    )
    config = with_scored_length(config, presets)
    return config.model_copy(update={"conf_file": files.names, "preset": preset})


def _note_unused_settings(env: str) -> None:
    """`new` writes NAME.yml beside NAME.py, and it is easily forgotten."""
    source = env.rpartition(":")[0]
    if source.endswith(".py") and (file := Path(source).with_suffix(".yml")).is_file():
        logger.info("%s is not used. To use it, name it with --conf-file.", file.name)


def config_from_layers(
    algo: str,
    env: str,
    layers: Layers,
    overrides: Mapping[str, object],
    run_options: Mapping[str, object],
    *,
    trusted: bool,
    named_sources: tuple[str, ...] = (),
    has_run: bool = False,
) -> Config:
    for key, value in overrides.items():
        layers.set(key, value, OVERRIDE)

    own: dict[str, object] = {}
    algo_kwargs: dict[str, object] = {}
    for key, value in layers.values.items():
        if key in RunOptions.model_fields:
            fix = f"Use --{key.replace('_', '-')}." if key in RunOptions.flags() else "Remove it."
            raise ConfigError(f"{locate(key, layers.origins)}: not a hyperparameter. {fix}")
        (own if key in Hyperparameters.model_fields else algo_kwargs)[key] = value
    if "n_timesteps" not in own:
        hint = "".join(f" Is '{key}' meant to be it?" for key in algo_kwargs if "timest" in key)
        raise ConfigError(f"n_timesteps is not set for {env}.{hint} Add it, or pass -n.")
    identity: dict[str, object] = {
        "algo": algo,
        "env": env,
        "origins": layers.origins,
        "overridden": tuple(overrides),
        "trusted": trusted,
        "named_sources": named_sources,
    }
    values = {**own, **run_options, **identity, "algo_kwargs": algo_kwargs}
    config = Config.parse(values, layers.origins)
    check_back_end_name(config.vec_env)
    config = with_one_length(config, env, nest(overrides.items()))
    return check_algorithm_keys(config, find_algorithm(algo, config.importer), has_run=has_run)
