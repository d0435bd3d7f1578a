"""A task, written once over all its simulations.

    class Pogo(sm.Task):
        xml = "pogo.xml"

        def reward(self, sim):
            return {"forward": sim.qvel[:, 0], "effort": -0.1 * (sim.ctrl**2).sum(axis=1)}

`sim` is a `mujoco.batch.Batch`, and every array has one row for each simulation.
"""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import ClassVar, NamedTuple, TypeAlias

import mujoco
import numpy as np

from sb3_mujoco.config.conventions import Conventions
from sb3_mujoco.envs import actuators
from sb3_mujoco.envs.batch import poses
from sb3_mujoco.envs.batch.simulations import Simulations
from sb3_mujoco.errors import ConfigError

#: One array, or its parts by name.
Parts: TypeAlias = np.ndarray | Mapping[str, np.ndarray]

_RATE_TO_RISE, _RATE_TO_FALL = 0.8, 0.2


class Results(NamedTuple):
    """Of the latest episodes at one level, with an entry for each."""

    returns: np.ndarray
    lengths: np.ndarray
    successes: np.ndarray


class Task(ABC):
    """Only `xml` and `reward` are required. docs/own_robot.md is the guide.

    `act` comes first in a timestep. In each frame the physics steps, and then `after_step`,
    `reward` and `terminated` run. `observe` and `success` come last, and must change nothing.

    What a task keeps in its attributes is saved with a run.
    """

    #: The model's file, relative to the file of the class that sets this.
    xml: str | PathLike[str] | None = None
    #: The seconds of a frame. None takes the whole number of physics steps nearest to 0.02.
    control_timestep: float | None = None
    #: In frames.
    episode_length = 1000
    #: How far `reset` moves each joint and each velocity, at most.
    reset_noise = 0.05
    #: True makes the action 0 hold the start pose. Otherwise it is the middle of each range.
    actions_around_start = False
    #: True if random actions may never change the reward, which is otherwise taken for a mistake.
    has_sparse_reward = False
    #: What is computed again after the last substep. With `mjSTAGE_VEL`, the positions and
    #: velocities of bodies and sensors belong to the new state, and not to the one before it.
    stage = mujoco.mjtStage.mjSTAGE_VEL
    #: True gives each simulation a terrain of its own, even if the first reset does not write it.
    own_terrains = False
    #: Set it to have a curriculum: `level` then moves between 0 and this, as `next_level` says.
    top_level: float | None = None
    level: float = 0
    episodes_per_level = 50
    #: The values that some of its attributes have in evaluations and in `enjoy`.
    when_evaluated: ClassVar[Mapping[str, object]] = {}

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "xml" in vars(cls) or not hasattr(cls, "_folder"):
            file = getattr(sys.modules.get(cls.__module__), "__file__", None)  # none in a notebook
            cls._folder = Path(file).resolve().parent if file else Path.cwd()

    _folder: Path
    _conventions = Conventions()
    #: False if no image of it will be made.
    _is_shown = True
    #: True if its body would leave the view of a camera that stands still.
    _roams = False

    def build(self) -> mujoco.MjSpec:
        """The model, before it is compiled."""
        if (file := model_file(self)) is None:
            raise ConfigError('it has no model. Set xml = "robot.xml", or override build().')
        if not file.is_file():
            raise ConfigError(f"xml: there is no file {file}.")
        if file.suffix.lower() == ".urdf" and not any(
            overrides(type(self), x) for x in ("build", "act")
        ):
            raise ConfigError(
                f"xml: {file.name} is a URDF, from which MuJoCo takes no actuators. "
                f"`sb3-mujoco new NAME --xml {file.name}` writes a model that has them."
            )
        return mujoco.MjSpec.from_file(str(file))

    def control_ranges(self, model: mujoco.MjModel) -> np.ndarray:
        """[actions, 2]: the controls that the actions -1 and 1 stand for."""
        ranges = actuators.control_ranges(model, from_limits=self._conventions.controls_from_limits)
        return poses.around_start(model, ranges) if self.actions_around_start else ranges

    def setup(self, sim: Simulations) -> None:  # noqa: B027
        """Called once, with every simulation in the model's default pose. Make arrays here."""

    def reset(self, sim: Simulations, index: int, rng: np.random.Generator) -> None:
        """Start an episode in simulation `index`, which is in the model's first keyframe."""
        self.move_at_random(sim, index, rng, self.reset_noise)

    def reset_many(self, sim: Simulations, indices: np.ndarray) -> None:
        """Start episodes in all these simulations at once. It takes the place of `reset`."""
        for index in indices.tolist():
            with sim.alone(index):
                self.reset(sim, index, sim.rngs[index])

    def move_at_random(
        self, sim: Simulations, index: int, rng: np.random.Generator, noise: float
    ) -> None:
        """Move each joint and velocity by up to `noise`, within the limits and the equalities."""
        model, qpos, qvel = sim.model, sim.qpos[index], sim.qvel[index]
        if self._conventions.valid_start:
            poses.add_noise(model, qpos, qvel, noise, rng)
            poses.meet_constraints(model, sim.scratch, sim.state[index], qpos, qvel)
        else:
            places = model.jnt_qposadr[poses.scalar_joints(model)]
            qpos[places] += rng.uniform(-noise, noise, len(places))
            qvel += rng.uniform(-noise, noise, model.nv)

    def before_delay(self, sim: Simulations, actions: np.ndarray) -> np.ndarray:
        """What the robot's computer makes of the agent's actions, before they are sent."""
        return actions

    def act(self, sim: Simulations, controls: np.ndarray) -> None:
        sim.ctrl[:] = controls

    def before_physics_step(self, sim: Simulations) -> None:  # noqa: B027
        """Called before each step of the physics, for a model of the motors."""

    def after_step(self, sim: Simulations) -> None:  # noqa: B027
        """Update the task's own arrays, and compute what several other methods need."""

    @abstractmethod
    def reward(self, sim: Simulations) -> Parts:
        """[simulations]. Named terms are summed, and logged one by one."""

    def terminated(self, sim: Simulations) -> np.ndarray | None:
        """None for a task that only the time limit ends."""
        return None

    def observe(self, sim: Simulations) -> Parts:
        """[simulations, features]. Named parts are joined in their order."""
        return np.concatenate((sim.qpos, sim.qvel, sim.sensordata), axis=1)

    def observe_privileged(self, sim: Simulations) -> Parts | None:
        """What the critic sees beside `observe`, and the actor does not."""
        return None

    def success(self, sim: Simulations) -> np.ndarray | None:
        """Whether an episode that ended now would count as a success."""
        return None

    def info(self, sim: Simulations) -> Mapping[str, np.ndarray]:
        """More entries for each env's `info`."""
        return {}

    def next_level(self, results: Results) -> float:
        """Called after each `episodes_per_level` episodes that began at the present level."""
        rate = results.successes.mean()
        return self.level + int(rate >= _RATE_TO_RISE) - int(rate <= _RATE_TO_FALL)

    @classmethod
    def can_terminate(cls) -> bool:
        return overrides(cls, "terminated")


def model_file(task: Task) -> Path | None:
    return None if task.xml is None else task._folder / Path(task.xml).expanduser()


def overrides(task: type[Task], method: str) -> bool:
    return getattr(task, method) is not getattr(Task, method)


#: The tasks of one domain, by name.
Tasks = Mapping[str, Callable[[], Task]]
