"""The teacher of a student's run. The run keeps a copy, so that it needs nothing else to resume."""

from pathlib import Path
from typing import NoReturn

from sb3_mujoco.algorithms.distill import Distill
from sb3_mujoco.build.agent_files import to_agent_file
from sb3_mujoco.config.arguments import error_prefix
from sb3_mujoco.config.values import as_text
from sb3_mujoco.errors import ConfigError
from sb3_mujoco.evaluation.agent import Agent
from sb3_mujoco.loading.agents import load_agent
from sb3_mujoco.loading.teachers import COPY, record_of
from sb3_mujoco.resolve.plan import Plan
from sb3_mujoco.resolve.sources import sources_of
from sb3_mujoco.resolve.wiring import wiring_of
from sb3_mujoco.training.dataset_origin import differences


def load_teacher(plan: Plan, run: Path | None = None) -> Agent | None:
    """:param run: the student's folder, if it has one already."""
    config = plan.config
    if issubclass(plan.algorithm.cls, Distill) != (config.teacher is not None):
        raise ConfigError(
            "A teacher is for --algo distill." if config.teacher else "distill needs --teacher RUN."
        )
    if config.teacher is None:
        return None
    with error_prefix("teacher"):
        path = run / COPY if run else config.teacher
        _refuse_edited_wiring(path, plan)
        teacher = load_agent(
            path, env=config.env, trust=config.trust, gym_packages=config.gym_packages
        )
        _refuse_another_task(teacher, plan)
    return teacher


def _refuse_edited_wiring(teacher: Path, plan: Plan) -> None:
    """Other edits are fine, such as a new camera for the student."""
    stored = record_of(teacher)
    if (theirs := stored.get("wiring")) and sources_of(plan).edits_since(stored):
        for name, ours in wiring_of(plan).items():
            if theirs.get(name) != ours:
                _refuse(f"the {name}", theirs.get(name), ours)


def _refuse(key: str, theirs: object, ours: object) -> NoReturn:
    raise ConfigError(
        f"it was trained with {key} {as_text(theirs)}, and this run has {as_text(ours)}. "
        "A student needs its teacher's task and actions."
    )


def _refuse_another_task(teacher: Agent, plan: Plan) -> None:
    theirs, ours = teacher.config, plan.config
    about = {
        "action_repeat": theirs.action_repeat,
        "env_keys": theirs.hyperparameters(),
        "conventions": dict(theirs.conventions),
    }
    for difference in differences(about, plan):
        _refuse(*difference)
    for key in ("pixels", "vec_env_wrapper", *["env_wrapper"] * bool(ours.pixels)):
        if getattr(theirs, key):
            raise ConfigError(f"it must act on the task's own states, and was trained with {key}.")
    its_dims, our_dims = (x.distractors.noise_dims if x.distractors else 0 for x in (theirs, ours))
    if its_dims != our_dims:
        _refuse("noise_dims", its_dims, our_dims)


def files_of(teacher: Agent | None) -> dict[str, bytes]:
    """For the student's folder."""
    if teacher is None:
        return {}
    scores = teacher.evaluate(1)
    facts = {"timesteps": teacher.timesteps, "mean_return": scores.mean_return, "std_return": 0.0}
    return {COPY: to_agent_file(teacher.model, teacher._plan, facts).to_bytes("")}
