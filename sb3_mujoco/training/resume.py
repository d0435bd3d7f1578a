"""Continuing a run from its newest resume point."""

import logging
from collections.abc import Collection, Mapping
from typing import Any

from torch import cuda

from sb3_mujoco.algorithms.base.fast_path import FastPath
from sb3_mujoco.algorithms.nn.threads import torch_threads
from sb3_mujoco.assembly.learner import Learner, build_learner
from sb3_mujoco.assembly.sources import sources_of, warn_of_changed_sources
from sb3_mujoco.config.arguments import error_prefix
from sb3_mujoco.config.dotted import value_at
from sb3_mujoco.config.imports import refuse_training_on_import
from sb3_mujoco.config.schema import Config, Hyperparameters
from sb3_mujoco.config.sections import Fact
from sb3_mujoco.config.values import to_plain
from sb3_mujoco.envs.back_ends import give_same_episodes
from sb3_mujoco.envs.lookup import check_task, find_spec
from sb3_mujoco.errors import ConfigError, RunError
from sb3_mujoco.loading.configs import migrated_keys, stored_options
from sb3_mujoco.runs.files import write_file
from sb3_mujoco.runs.folder import Run, runs_of, update_metadata
from sb3_mujoco.runs.lock import acquire_lock
from sb3_mujoco.runs.migrations import RUN_FORMAT, update_of, with_present_class_paths
from sb3_mujoco.runs.names import is_same_algorithm, is_same_env
from sb3_mujoco.runs.resume_points import (
    ResumePoint,
    discard_after,
    newest_resume_point,
    replay_folder,
)
from sb3_mujoco.runs.sources import FOLDER
from sb3_mujoco.training.demonstrations import load_demonstrations
from sb3_mujoco.training.fine_tuning import load_trained_agent
from sb3_mujoco.training.learner_state import with_new_episodes
from sb3_mujoco.training.replay_capacity import reserve_replay_capacity
from sb3_mujoco.training.session import Observer, run_session
from sb3_mujoco.training.signals import stop_on_signals
from sb3_mujoco.training.start import describe, identity

logger = logging.getLogger(__name__)

_AFFECT_ROUNDING = ("num_threads", "device", "update", "precision", "versions")


def find_run_of(
    config: Config, *, same_length: bool = False, by_hand: Collection[str] = ()
) -> Run | None:
    """The newest run that was asked for as `config` is, by default with any `n_timesteps`.

    :param by_hand: keys that the run must have been given, and not have had from a preset.
    """
    asked, settings = identity(config), config.hyperparameters()
    for run in reversed(runs_of(config.log_folder, config.algo, config.env)):
        try:
            stored = run.metadata
            if same_length and stored["hyperparameters"].get("n_timesteps") != config.n_timesteps:
                continue
            if any(
                key not in stored.get("set_by_hand", ())
                or value_at(stored["hyperparameters"], key) != value_at(settings, key)
                for key in by_hand
            ):
                continue
            if _was_asked_for_as(run, asked, config):
                return run
        except (RunError, ConfigError) as error:
            raise RunError(
                f"Cannot tell whether {run.path} is this command's run. {error}"
            ) from None
    return None


def _was_asked_for_as(run: Run, asked: Mapping[str, Any], config: Config) -> bool:
    stored = run.metadata
    if any(stored.get(key) != asked[key] for key in ("seed_was_drawn", "trained_agent", "label")):
        return False
    if config.seed not in (None, stored["seed"]) or not is_same_algorithm(
        stored["algo"], config.algo
    ):
        return False
    if ":" in stored["env"] and ":" in config.env and not is_same_env(stored["env"], config.env):
        return False  # a class of the same name in another module
    changed = set(_changed_hyperparameters(run, config))
    # The same words with an edited file are still this run's command, and the edit is refused.
    overrides = set(asked["overrides"]) - {"n_timesteps"}
    same_words = (
        all(stored.get(key) == asked[key] for key in ("conf_file", "preset"))
        and set(stored.get("overrides", ())) - {"n_timesteps"} == overrides
    )
    return not changed or (same_words and not changed & overrides)


def _stored_hyperparameters(run: Run) -> dict[str, Any]:
    """From run.json, since config.yml invites edits. Nothing that they name is imported."""
    entry = {**run.metadata["hyperparameters"], **migrated_keys(run)}
    own = {key: value for key, value in entry.items() if key in Hyperparameters.model_fields}
    with error_prefix(str(run.path / "run.json")):
        spelled = Hyperparameters.parse(own).hyperparameters()
    return {**{key: value for key, value in entry.items() if key not in own}, **spelled}


def _changed_hyperparameters(run: Run, config: Config) -> dict[str, tuple[object, object]]:
    stored, asked = (
        with_present_class_paths(entry)
        for entry in (_stored_hyperparameters(run), config.hyperparameters())
    )
    return {
        key: (stored.get(key), asked.get(key))
        for key in sorted({*stored, *asked} - {"n_timesteps", "search"})
        if stored.get(key) != asked.get(key)
    }


def resume_as(run: Run, config: Config, observer: Observer | None = None) -> Run:
    """Continue `run` under `config`, which may differ only in what can still apply."""
    refuse_training_on_import()
    config = with_stored_options(run, config)
    with stop_on_signals() as stop, acquire_lock(run.path):
        if not check_changes(run, config):
            logger.info("%s is finished. A larger -n extends it.", run.path)
            warn_of_changed_sources(run, config)
            return run
        point = newest_resume_point(run)
        timesteps = point.checkpoint.timesteps if point else 0
        with build_learner(config) as learner, torch_threads(config.num_threads or 1):
            sources = sources_of(config)
            if changed := sources.edits_since(run.metadata):
                _accept_changed_sources(run, learner, changed, point)
                point = point and with_new_episodes(point, "The run's sources have changed.")
            if isinstance(learner.model, FastPath):
                learner.model._prefer_update(update_of(run.metadata))
            reserve_replay_capacity(learner, replay_folder(run))
            if point is None:
                load_trained_agent(learner)
                load_demonstrations(learner)
            now = describe(learner)
            _warn_of_other_rounding(run.metadata, now)
            discard_after(run, timesteps)
            if changed or "sources" not in run.metadata:
                folder = f"{FOLDER}-from-{timesteps}" if "sources" in run.metadata else FOLDER
                for name, content in sources.files_in(folder).items():
                    write_file(run.path / name, content)
            update_metadata(
                run,
                **now,
                format=RUN_FORMAT,
                algo=config.algo,  # Their files may have moved.
                env=config.env,
                sources=sources.hashes,
                hyperparameters=config.hyperparameters(),
                status="running",
                timesteps=timesteps,
            )
            write_file(run.config_file, config.to_yaml().encode())
            logger.info(
                "Resuming %s at %s of %s timesteps",
                run.path,
                f"{timesteps:,}",
                f"{config.n_timesteps:,}",
            )
            run_session(run, learner, point, stop, observer)
    return run


def _accept_changed_sources(
    run: Run, learner: Learner, changed: list[str], point: ResumePoint | None
) -> None:
    config = learner.config
    if not config.allow_changed_sources:
        raise ConfigError(
            f"Cannot resume {run.path}: {', '.join(changed)} changed since it was trained. Restore "
            f"the copy in {run.path / FOLDER}, or go on with --allow-changed-sources."
        )
    check_task(find_spec(config.env, config.importer), config, config.importer)
    if point:
        point.checkpoint.check_spaces(learner.model, config.env)
    logger.warning("Going on with the changes in %s.", ", ".join(changed))


def _warn_of_other_rounding(before: Mapping[str, object], now: Mapping[str, object]) -> None:
    before = {"update": now["update"], **before}
    differing = [key for key in _AFFECT_ROUNDING if before.get(key) != now[key]]
    if now["update"] == "compiled" and "num_threads" in differing:
        differing.remove("num_threads")
    if differing:
        logger.warning(
            "The run's %s changed, so its rounding may differ from here on.", ", ".join(differing)
        )


def with_stored_options(run: Run, config: Config) -> Config:
    """`config`, with the run's own options in place of those that it does not set."""
    stored = stored_options(run)
    del stored["gym_packages"]  # Importing them takes the user's word, which `config` carries.
    open_keys = [
        key
        for key in stored
        if key not in config.model_fields_set or getattr(config, key) in (None, "auto")
    ]
    kept = {key: stored[key] for key in open_keys}
    device = run.metadata.get("device")
    if config.device == "auto" and (device == "cpu" or (device == "cuda" and cuda.is_available())):
        kept["device"] = device
    return config.model_copy(update=kept)


def check_changes(run: Run, config: Config) -> bool:
    """Refuse what cannot apply to `run`, and say whether it has anything left to do."""
    metadata = run.metadata
    has_own_env = is_same_env(metadata["env"], config.env)
    changes = _changed_hyperparameters(run, config) if has_own_env else {}
    for key in Config.keys_with(Fact.FIXED_ON_RESUME):
        if metadata.get(key) != (asked := to_plain(getattr(config, key))):
            changes[key] = (metadata.get(key), asked)
    if is_same_algorithm(metadata["algo"], config.algo):
        changes.pop("algo", None)
    if has_own_env:
        changes.pop("env", None)
    budget, is_finished = (
        _stored_hyperparameters(run)["n_timesteps"],
        metadata["status"] == "finished",
    )
    if config.n_timesteps < budget and not is_finished:
        changes["n_timesteps"] = (budget, config.n_timesteps)
    back_ends = (metadata.get("vec_env"), config.vec_env)
    if not give_same_episodes(*back_ends):
        changes["vec_env"] = back_ends
    if changes:
        listed = "; ".join(f"{key} is {old}, not {new}" for key, (old, new) in changes.items())
        raise ConfigError(
            f"Cannot resume {run.path} with other settings: its {listed}. Undo the change, "
            "resume it by its folder alone, or start a new run from it with --trained-agent."
        )
    return config.n_timesteps > budget or not is_finished
