"""The teacher of a student's run. The run keeps a copy, so that it needs nothing else to resume."""

from pathlib import Path

from sb3_mujoco.algorithms.distill import Distill
from sb3_mujoco.build.agent_files import to_agent_file
from sb3_mujoco.config.arguments import error_prefix
from sb3_mujoco.config.values import as_text
from sb3_mujoco.errors import ConfigError
from sb3_mujoco.evaluation.agent import Agent
from sb3_mujoco.loading.agents import load_agent
from sb3_mujoco.resolve.plan import Plan
from sb3_mujoco.training.dataset_origin import differences

COPY = "teacher.agent"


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
        teacher = load_agent(
            path, env=config.env, trust=config.trust, gym_packages=config.gym_packages
        )
        _refuse_another_task(teacher, plan)
    return teacher


def _refuse_another_task(teacher: Agent, plan: Plan) -> None:
    theirs, ours = teacher.config, plan.config
    about = {
        "action_repeat": theirs.action_repeat,
        "env_keys": theirs.hyperparameters(),
        "conventions": dict(theirs.conventions),
    }
    for key, its_value, our_value in differences(about, plan):
        raise ConfigError(
            f"it was trained with {key} {as_text(its_value)}, and this run has "
            f"{as_text(our_value)}. A student needs its teacher's task and actions."
        )
    for key in ("pixels", "vec_env_wrapper", *["env_wrapper"] * bool(ours.pixels)):
        if getattr(theirs, key):
            raise ConfigError(f"it must act on the task's own states, and was trained with {key}.")
    its_dims, our_dims = (x.distractors.noise_dims if x.distractors else 0 for x in (theirs, ours))
    if its_dims != our_dims:
        raise ConfigError(
            f"it was trained with noise_dims {its_dims}, and this run has {our_dims}."
        )


def files_of(teacher: Agent | None) -> dict[str, bytes]:
    """For the student's folder."""
    if teacher is None:
        return {}
    scores = teacher.evaluate(1)
    facts = {"timesteps": teacher.timesteps, "mean_return": scores.mean_return, "std_return": 0.0}
    return {COPY: to_agent_file(teacher.model, teacher._plan, facts).to_bytes("")}
