"""Starting a run."""

import logging
import secrets
import uuid
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from typing import Any

from sb3_mujoco.algorithms.table import ALGORITHMS
from sb3_mujoco.build.declared_state import declared_state_to_bytes
from sb3_mujoco.build.hardware import default_threads
from sb3_mujoco.build.learner import Learner, build_learner
from sb3_mujoco.compiler.torch_threads import torch_threads
from sb3_mujoco.config.imports import refuse_training_on_import
from sb3_mujoco.config.misspelled import warn_of_misspelled_overrides
from sb3_mujoco.config.passwords import shareable_argv
from sb3_mujoco.config.schema import Config
from sb3_mujoco.config.sections import OVERRIDE
from sb3_mujoco.config.user_modules import code_held
from sb3_mujoco.config.values import to_plain
from sb3_mujoco.envs.back_ends import REFERENCE
from sb3_mujoco.envs.vec.shared_task import task_of
from sb3_mujoco.evaluation.agent import Agent
from sb3_mujoco.evaluation.video import draw
from sb3_mujoco.loading.configs import STORED_OPTIONS
from sb3_mujoco.machine import versions
from sb3_mujoco.privileged import PrivilegedBox
from sb3_mujoco.processes import as_command
from sb3_mujoco.random_streams import preserved_random_state
from sb3_mujoco.resolve.network_memory import check_network_memory
from sb3_mujoco.resolve.plan import Plan
from sb3_mujoco.resolve.sources import sources_of
from sb3_mujoco.resolve.wiring import wiring_of
from sb3_mujoco.runs.agent_file import read_agent_file
from sb3_mujoco.runs.folder import Run, create_run
from sb3_mujoco.runs.names import short_name
from sb3_mujoco.runs.pretrained import find_pretrained
from sb3_mujoco.runs.sources import FOLDER
from sb3_mujoco.training import feasibility, teaching
from sb3_mujoco.training.demonstrations import load_demonstrations
from sb3_mujoco.training.fine_tuning import load_trained_agent, with_inherited_actions
from sb3_mujoco.training.replay_capacity import reserve_replay_capacity
from sb3_mujoco.training.session import Observer, run_session
from sb3_mujoco.training.signals import stop_on_signals

logger = logging.getLogger(__name__)


def start(
    config: Config, observer: Observer | None, last_check: Callable[[], object] = lambda: None
) -> Run:
    """Train `config` in a new run. `last_check` may refuse it, just before its folder is made."""
    refuse_training_on_import()
    plan, teacher = _checked(config)
    config = plan.config
    _suggest_better_algorithm(config)
    with (
        code_held(),
        stop_on_signals() as stop,
        build_learner(with_choices_made(plan), teacher) as built,
    ):
        threads = config.num_threads or default_threads(plan, built.model)
        learner = replace(built, plan=built.plan.changed(num_threads=threads))
        _prepare(learner)
        metadata = {**identity(config), **describe(learner), "status": "running", "timesteps": 0}
        metadata["hyperparameters"] = config.hyperparameters()
        sources = sources_of(plan)
        metadata["sources"] = sources.hashes
        suffix = f"_{uuid.uuid4()}" if config.uuid else ""
        run, lock = create_run(
            config.log_folder,
            config.to_yaml(),
            metadata,
            suffix,
            last_check,
            sources.files_in(FOLDER) | teaching.files_of(teacher),
        )
        with lock, torch_threads(threads):
            _announce(run, learner, metadata)
            run_session(run, learner, None, stop, observer)
    return run


def check(config: Config) -> None:
    """Build all that `start` would, and write nothing."""
    plan, teacher = _checked(config)
    with build_learner(with_choices_made(plan).changed(vec_env=REFERENCE), teacher) as learner:
        _prepare(learner)


def _checked(config: Config) -> tuple[Plan, Agent | None]:
    plan = Plan.of(with_inherited_actions(config)).without_looks()
    sources_of(plan)  # This runs edited files again, before they are held.
    config.to_yaml()
    check_network_memory(plan)
    teacher = teaching.load_teacher(plan)
    plan.source.check(plan.config)
    feasibility.check_draws(plan)
    _announce_presets(plan)
    return plan, teacher


def _prepare(learner: Learner) -> None:
    feasibility.check_hindsight(learner)
    feasibility.check_rollout_memory(learner)
    feasibility.check_recurrent_batches(learner)
    reserve_replay_capacity(learner, learner.config.log_folder)
    load_trained_agent(learner)
    load_demonstrations(learner)
    algorithm = learner.plan.algorithm
    declared_state_to_bytes(learner.model, algorithm)  # Fail now, and not at the first save.
    warn_of_misspelled_overrides(algorithm.cls)
    if not algorithm.cls.learn.__module__.startswith(("sb3_", "stable_baselines3.")):
        logger.warning(
            "%s.learn is not called: a run takes SB3's loop one iteration at a time, so that it "
            "can save in between. Move that code to _setup_learn, collect_rollouts or train.",
            algorithm.cls.__name__,
        )
    if learner.config.video_freq > 0:  # Fail now, and not after the first stretch of training.
        with preserved_random_state():
            learner.evaluation_env.reset()
            draw(learner.evaluation_env)


def identity(config: Config) -> dict[str, Any]:
    """What run.json says about how the run was asked for."""
    return {
        "algo": config.algo,
        "env": config.env,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "command": as_command(shareable_argv()),
        "conf_file": config.conf_file,
        "preset": config.preset,
        "overrides": sorted(key for key, origin in config.origins.items() if origin == OVERRIDE),
        "set_by_hand": sorted(config.overridden),
        "label": config.label,
        "seed_was_drawn": config.seed is None,
        "trained_agent": to_plain(config.trained_agent),
    }


def describe(learner: Learner) -> dict[str, object]:
    """What run.json says about how the run is carried out."""
    return {
        **{key: to_plain(getattr(learner.config, key)) for key in STORED_OPTIONS},
        "device": str(learner.model.device),
        "update": getattr(learner.model, "active_update", None),
        "precision": getattr(learner.model, "active_precision", "fp32"),
        "versions": versions(),
        "wiring": wiring_of(learner.plan),
    }


def with_choices_made(plan: Plan) -> Plan:
    """Settle what the config leaves open, so that the run can record it."""
    seed = secrets.randbits(31) if plan.config.seed is None else plan.config.seed
    threads = plan.config.num_threads or default_threads(plan)
    return plan.changed(seed=seed, vec_env=plan.back_end, num_threads=threads)


def _announce_presets(plan: Plan) -> None:
    if preset := plan.config.preset:
        others = [name for name in plan.algorithm.row.preset_sets if name != preset]
        hint = " or ".join(f"--preset {name}" for name in others)
        logger.info("Using the `%s` presets. %s chooses another set.", preset, hint)


def _suggest_better_algorithm(config: Config) -> None:
    """Only for a built-in algorithm that learns from states, and only with a score to show."""
    if config.algo not in ALGORITHMS or config.pixels:
        return
    for other, globs in ALGORITHMS[config.algo].outscored_by.items():
        bundled = find_pretrained(other, config.env)
        if bundled and any(fnmatchcase(config.env, glob) for glob in globs):
            score = read_agent_file(bundled).summary["mean_return"]
            logger.info(
                "--algo %s does far better on this task: its preset scores %.0f.", other, score
            )


def _announce(run: Run, learner: Learner, metadata: dict[str, object]) -> None:
    config, source = learner.config, learner.plan.source
    logger.info(
        "Training %s on %s for %s timesteps in %s\nseed %d, %d env(s) (%s), %s, %d thread(s), %s",
        short_name(config.algo),
        short_name(config.env),
        f"{config.n_timesteps:,}",
        run.path,
        config.seed,
        config.n_envs,
        *(metadata[key] for key in ("vec_env", "device", "num_threads", "precision")),
    )
    if isinstance(space := learner.model.observation_space, PrivilegedBox):
        logger.info("The critic also sees %d privileged observations.", space.n_privileged)
    elif config.privileged == "actor":
        logger.info("The actor also sees the privileged observations.")
    elif source.family.has_privileged(source.spec):
        logger.info("No network of this agent sees what observe_privileged gives.")
    if (task := task_of(learner.evaluation_env)) and task.top_level is not None:
        logger.info(
            "Evaluations score level %g. `eval_env_kwargs: {level: ...}` sets it.", task.level
        )
    if (warm_up := getattr(learner.model, "learning_starts", 0)) >= config.n_timesteps:
        logger.warning(
            "learning_starts is %d, so this run ends before it learns anything.", warm_up
        )
