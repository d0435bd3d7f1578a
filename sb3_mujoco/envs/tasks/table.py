"""The ids that have a `Task`."""

from gymnasium.envs.registration import EnvSpec

from sb3_mujoco.envs.batch.task import Task, Tasks
from sb3_mujoco.envs.tasks.gymnasium_v5 import planar, spatial
from sb3_mujoco.envs.tasks.suite import (
    acrobot,
    ball_in_cup,
    cartpole,
    cheetah,
    dog,
    finger,
    fish,
    hopper,
    humanoid,
    manipulator,
    pendulum,
    point_mass,
    quadruped,
    reacher,
    swimmer,
    walker,
)

_SUITE: dict[str, Tasks] = {
    "acrobot": acrobot.TASKS,
    "ball_in_cup": ball_in_cup.TASKS,
    "cartpole": cartpole.TASKS,
    "cheetah": cheetah.TASKS,
    "dog": dog.TASKS,
    "finger": finger.TASKS,
    "fish": fish.TASKS,
    "hopper": hopper.TASKS,
    "humanoid": humanoid.TASKS,
    "manipulator": manipulator.TASKS,
    "pendulum": pendulum.TASKS,
    "point_mass": point_mass.TASKS,
    "quadruped": quadruped.TASKS,
    "reacher": reacher.TASKS,
    "swimmer": swimmer.TASKS,
    "walker": walker.TASKS,
}

BATCHED_TASKS: Tasks = {
    **{
        f"dmc-{domain}-{name}": task
        for domain, tasks in _SUITE.items()
        for name, task in tasks.items()
    },
    "Ant-v5": spatial.Ant,
    "HalfCheetah-v5": planar.HalfCheetah,
    "Hopper-v5": planar.Hopper,
    "Humanoid-v5": spatial.Humanoid,
    "Walker2d-v5": planar.Walker2d,
}


def batched_class(spec: EnvSpec) -> type[Task] | None:
    has_one = spec.id in BATCHED_TASKS and not spec.additional_wrappers
    return type(BATCHED_TASKS[spec.id]()) if has_one else None
