"""Continuing a run from its newest resume point."""

import logging
from collections.abc import Mapping

from stable_baselines3.common.base_class import BaseAlgorithm
from torch import cuda

from sb3_mujoco.build.hardware import is_alike_on_any_threads
from sb3_mujoco.build.learner import build_learner
from sb3_mujoco.compiler.torch_threads import torch_threads
from sb3_mujoco.config.imports import refuse_training_on_import
from sb3_mujoco.config.schema import Config
from sb3_mujoco.config.sections import Fact
from sb3_mujoco.config.user_modules import code_held
from sb3_mujoco.config.values import to_plain
from sb3_mujoco.envs.back_ends import give_same_episodes
from sb3_mujoco.errors import ConfigError
from sb3_mujoco.loading.configs import stored_options
from sb3_mujoco.resolve.plan import Plan
from sb3_mujoco.resolve.sources import sources_of, warn_of_changed_sources
from sb3_mujoco.runs.files import write_file
from sb3_mujoco.runs.folder import Run, update_metadata
from sb3_mujoco.runs.lock import acquire_lock
from sb3_mujoco.runs.migrations import RUN_FORMAT
from sb3_mujoco.runs.migrations.resume_state import upgraded_state
from sb3_mujoco.runs.names import is_same_algorithm, is_same_env
from sb3_mujoco.runs.resume_points import (
    discard_after,
    newest_resume_point,
    replay_folder,
)
from sb3_mujoco.training.demonstrations import load_demonstrations
from sb3_mujoco.training.edits import Edits
from sb3_mujoco.training.fine_tuning import load_trained_agent
from sb3_mujoco.training.matching import as_begun, changed_hyperparameters, stored_hyperparameters
from sb3_mujoco.training.replay_capacity import reserve_replay_capacity
from sb3_mujoco.training.session import Observer, run_session
from sb3_mujoco.training.signals import stop_on_signals
from sb3_mujoco.training.start import describe
from sb3_mujoco.training.teaching import load_teacher

logger = logging.getLogger(__name__)

_AFFECT_ROUNDING = ("num_threads", "device", "update", "precision", "versions")


def resume_as(run: Run, config: Config, observer: Observer | None = None) -> Run:
    """Continue `run` under `config`, which may differ only in what can still apply."""
    refuse_training_on_import()
    config = with_stored_options(run, config)
    sources_of(plan := Plan.of(config))  # This runs edited files again, before they are held.
    with code_held(), stop_on_signals() as stop, acquire_lock(run.path):
        if not check_changes(run, config):
            logger.info("%s is finished. A larger -n extends it.", run.path)
            warn_of_changed_sources(run, plan)
            return run
        point = newest_resume_point(run)
        timesteps = point.checkpoint.timesteps if point else 0
        teacher = load_teacher(plan, run.path)
        with build_learner(plan, teacher) as learner, torch_threads(config.num_threads or 1):
            if point:
                rows = getattr(getattr(learner.model, "replay_buffer", None), "buffer_size", 0)
                point = point._replace(
                    state=upgraded_state(point.state, config.hyperparameters(), rows)
                )
            edits = Edits(run, learner, point)
            reserve_replay_capacity(learner, replay_folder(run))
            if point is None:
                load_trained_agent(learner)
                load_demonstrations(learner)
            now = describe(learner)
            _warn_of_other_rounding(run.metadata, now, learner.model)
            _warn_of_changed_steps(run.metadata.get("changed_steps", {}), learner.model)
            discard_after(run, timesteps)
            write_file(run.config_file, config.to_yaml().encode())
            update_metadata(
                run,
                **now,
                **edits.record(),
                extended_from=_earlier_budgets(run, config) if point else [],
                format=RUN_FORMAT,
                corrections={},
                changed_steps={},
                lacks_sources=False,
                algo=config.algo,  # Their files may have moved.
                env=config.env,
                hyperparameters=config.hyperparameters(),
                status="running",
                timesteps=timesteps,
            )
            logger.info(
                "Resuming %s at %s of %s timesteps",
                run.path,
                f"{timesteps:,}",
                f"{config.n_timesteps:,}",
            )
            run_session(run, learner, point, stop, observer)
    return run


def _earlier_budgets(run: Run, config: Config) -> list[int]:
    budget = stored_hyperparameters(run)["n_timesteps"]
    return run.metadata.get("extended_from", []) + [budget] * (config.n_timesteps > budget)


def _warn_of_other_rounding(
    before: Mapping[str, object], now: Mapping[str, object], model: BaseAlgorithm
) -> None:
    before = {"update": now["update"], **before}
    differing = [key for key in _AFFECT_ROUNDING if before.get(key) != now[key]]
    if is_alike_on_any_threads(model) and "num_threads" in differing:
        differing.remove("num_threads")
    if differing:
        logger.warning(
            "The run's %s changed, so its rounding may differ, and the rest is not bit for bit.",
            ", ".join(differing),
        )


def _warn_of_changed_steps(changes: Mapping[str, str], model: BaseAlgorithm) -> None:
    for name in changes.keys() & {cls.__name__ for cls in type(model).__mro__}:
        logger.warning("%s, as its authors do. The rest of this run does so too.", changes[name])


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
    return as_begun(run, config).model_copy(update=kept)


def check_changes(run: Run, config: Config) -> bool:
    """Refuse what cannot apply to `run`, and say whether it has anything left to do."""
    metadata = run.metadata
    has_own_env = is_same_env(metadata["env"], config.env)
    changes = changed_hyperparameters(run, config) if has_own_env else {}
    for key in Config.keys_with(Fact.FIXED_ON_RESUME):
        if metadata.get(key) != (asked := to_plain(getattr(config, key))):
            changes[key] = (metadata.get(key), asked)
    if is_same_algorithm(metadata["algo"], config.algo):
        changes.pop("algo", None)
    if has_own_env:
        changes.pop("env", None)
    budget, is_finished = (
        stored_hyperparameters(run)["n_timesteps"],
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
