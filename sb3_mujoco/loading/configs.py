"""Configs that are checked in full: from presets or a file, and from a stored run."""

import dataclasses
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from sb3_mujoco.config.arguments import error_prefix
from sb3_mujoco.config.imports import Importer
from sb3_mujoco.config.layering import Layers
from sb3_mujoco.config.schema import Config, RunOptions
from sb3_mujoco.config.sections import Fact
from sb3_mujoco.envs.env_ids import id_of_factory, resolve_env_id
from sb3_mujoco.envs.lookup import find_source
from sb3_mujoco.envs.rendering.opengl import select_opengl
from sb3_mujoco.errors import ConfigError, UntrustedError
from sb3_mujoco.interop.foreign_config import fine_tuning_config
from sb3_mujoco.interop.foreign_files import is_foreign
from sb3_mujoco.loading.teachers import with_inherited_keys
from sb3_mujoco.resolve.algorithms import find_algorithm, resolve_algorithm
from sb3_mujoco.resolve.entries import ConfFiles
from sb3_mujoco.resolve.resolution import config_from_file, config_from_layers
from sb3_mujoco.runs.folder import Run
from sb3_mujoco.runs.names import is_same_algorithm, is_same_env

#: The run options that run.json records.
STORED_OPTIONS = RunOptions.keys_with(Fact.STORED)


def load_config(
    algo: str | type,
    env: str | Callable[..., object],
    conf_file: ConfFiles = None,
    **overrides: object,
) -> Config:
    """The validated config for one algorithm and env.

    :param algo: a name, `module:Class`, `file.py:Class`, or a class from the top level of a module.
    :param env: an id, `file.py:Class`, or a `Task`, an env class or a function from the top level
        of a module.
    :param conf_file: a hyperparameter file to use in place of the presets, or a list of files
        of which each is laid on those before it.
    :param overrides: hyperparameters (`n_timesteps=50_000`) and run options (`seed=0`,
        `log_folder="logs"`, `eval_freq=10_000`). A dotted name sets one field:
        `**{"policy_kwargs.net_arch": [64, 64]}`.
    """
    env = env if isinstance(env, str) else id_of_factory(env)
    return new_config(resolve_algorithm(algo), env, conf_file, *split_overrides(overrides))


def split_overrides(keywords: Mapping[str, object]) -> tuple[dict[str, object], dict[str, object]]:
    """The hyperparameters among `keywords`, and the run options."""
    options = {key: value for key, value in keywords.items() if key in RunOptions.model_fields}
    return {key: value for key, value in keywords.items() if key not in options}, options


def new_config(
    algo: str,
    env: str,
    conf_file: ConfFiles,
    overrides: Mapping[str, object],
    options: Mapping[str, object],
) -> Config:
    """The config of a run that is yet to start."""
    trained_agent = RunOptions.parse(options).trained_agent
    if trained_agent is not None and is_foreign(trained_agent):
        return fine_tuning_config(algo, env, conf_file, overrides, options)
    config = config_from_file(algo, env, conf_file, overrides, options, trusted=True)
    if config.teacher is None:
        return config
    overrides = with_inherited_keys(config, overrides)
    return config_from_file(algo, env, conf_file, overrides, options, trusted=True)


def changed_config(config: Config, overrides: Mapping[str, object]) -> Config:
    """`config` with other hyperparameters, checked like any other."""
    options = {
        key: getattr(config, key)
        for key in RunOptions.model_fields.keys() & config.model_fields_set
    }
    layers = Layers(config.hyperparameters())
    return config_from_layers(
        config.algo,
        config.env,
        layers,
        overrides,
        options,
        trusted=config.trusted,
        named_sources=config.named_sources,
    )


def resolve_names(algo: str, env: str, packages: tuple[str, ...]) -> tuple[str, str]:
    select_opengl()
    algo = resolve_algorithm(algo)
    find_algorithm(algo, Importer(packages=packages))  # Its module may register the env.
    return algo, resolve_env_id(env, Importer(packages=packages))


def stored_options(run: Run) -> dict[str, Any]:
    """The run options in run.json, validated."""
    metadata = run.metadata
    with error_prefix(str(run.path / "run.json")):
        options = RunOptions.parse(
            {key: metadata[key] for key in STORED_OPTIONS if key in metadata}
        )
    return {key: getattr(options, key) for key in STORED_OPTIONS}


def stored_config(
    run: Run,
    overrides: Mapping[str, object],
    options: Mapping[str, object],
    *,
    trust: bool,
    algo: str | None = None,
    env: str | None = None,
    conf_file: ConfFiles = None,
) -> Config:
    """The config of `run`, with changes. Without `trust` it may import only known packages."""
    metadata, stored = run.metadata, stored_options(run)
    named = RunOptions.parse(options).gym_packages
    recorded = stored["gym_packages"]
    if options.get("preset") == metadata.get("preset"):  # as in the command that started the run
        options = {key: value for key, value in options.items() if key != "preset"}
    algo, env, importer = _allowed_names(run.path, metadata, algo, env, Importer(trust, named))
    if conf_file:  # The user's file is trusted, and the run's env id still is not.
        find_source(env, importer)
    return config_from_file(
        algo,
        env,
        conf_file or run.config_file,
        overrides if conf_file else {**metadata.get("corrections", {}), **overrides},
        {
            **stored,
            **options,
            "gym_packages": tuple(dict.fromkeys(recorded + named)),
            "trust": trust,
        },
        trusted=trust or bool(conf_file),
        has_run=True,
        named_sources=importer.named,
    )


def config_of_agent_file(
    path: Path,
    summary: Mapping[str, Any],
    options: Mapping[str, Any],
    *,
    trust: bool,
    algo: str | None,
    env: str | None,
) -> Config:
    """Like a run's, it may import only known packages without `trust`."""
    stored = {key: summary.get(key) for key in ("seed", "eval_episodes", "label", "gym_packages")}
    stored["conventions"] = summary["conventions"]
    named = RunOptions.parse(options).gym_packages
    with error_prefix(str(path)):
        packages = RunOptions.parse(stored).gym_packages
    algo, env, importer = _allowed_names(path, summary, algo, env, Importer(trust, named))
    with error_prefix(str(path)):
        return config_from_layers(
            algo,
            resolve_env_id(env, importer),
            Layers(dict(summary["hyperparameters"])),
            {},
            {**stored, **options, "gym_packages": (*packages, *named), "trust": trust},
            trusted=trust,
            named_sources=importer.named,
            has_run=True,
        )


def _allowed_names(
    path: Path, stored: Mapping[str, Any], algo: str | None, env: str | None, importer: Importer
) -> tuple[str, str, Importer]:
    """The stored algorithm and env. The user's own may say where their files are now.

    The importer that comes back also allows the env's file, if the user has named that.
    """
    select_opengl()
    for package in stored.get("gym_packages", ()):  # code like any other, and so it needs consent
        importer.import_module(package)
    refuse_other_names(path, stored, algo, None, importer.packages)
    algo = resolve_algorithm(algo or stored["algo"])
    find_algorithm(algo, importer)
    refuse_other_names(path, stored, None, env, importer.packages)
    if not env:
        return algo, stored["env"], importer
    env = resolve_env_id(env, Importer(packages=importer.packages))
    source = env.rpartition(":")[0]
    return algo, env, dataclasses.replace(importer, named=(source,) if source else ())


def refuse_other_names(
    path: Path,
    stored: Mapping[str, Any],
    algo: str | None,
    env: str | None,
    packages: tuple[str, ...],
) -> None:
    algo = algo and resolve_algorithm(algo)
    env = env and resolve_env_id(env, Importer(packages=packages))
    for key, asked in (
        ("algo", None if algo and is_same_algorithm(stored["algo"], algo) else algo),
        ("env", None if env and is_same_env(stored["env"], env) else env),
    ):
        if asked not in (None, stored[key]):
            raise ConfigError(
                f"The {key} of {path} is {stored[key]}, not {asked}. Leave out --{key}."
            )


def needs_trust(run: Run) -> bool:
    """Whether `run` names a module that it may not import without the user's consent."""
    try:
        config = stored_config(run, {}, {}, trust=False)
        find_source(config.env, config.importer)
        for each in (config, config.with_env_changes(config.eval_env_kwargs)):
            named = (*each.env_wrapper, *each.vec_env_wrapper, *each.callback, each.encoder)
            for component in filter(None, named):
                component.resolve(object, config.importer)
    except UntrustedError:
        return True
    return False
