"""A user's `Task`: built from its class, with its errors explained, and saved whole."""

import copy
import functools
import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar, cast

import gymnasium
import mujoco
import numpy as np

from sb3_mujoco.attributes import (
    arrays_by_path,
    changing_names,
    from_plain,
    get_attributes,
    set_attributes,
    to_plain,
)
from sb3_mujoco.config.conventions import Conventions
from sb3_mujoco.envs.batch import building
from sb3_mujoco.envs.batch.mirror import Mirror
from sb3_mujoco.envs.batch.models import SHARED_TERRAIN
from sb3_mujoco.envs.batch.simulations import Simulations
from sb3_mujoco.envs.batch.simulator import Frame, Simulator, Start
from sb3_mujoco.envs.batch.task import Task
from sb3_mujoco.envs.batch.task_env import TaskEnv, View
from sb3_mujoco.envs.batch.task_simulator import TaskSimulator, thread_count
from sb3_mujoco.envs.regroup import axes_that_follow
from sb3_mujoco.envs.snapshots.simulation import (
    Simulation,
    field_of,
    get_simulation,
    set_field,
    set_simulation,
)
from sb3_mujoco.envs.step_types import LEVEL, PRIVILEGED, Info
from sb3_mujoco.errors import ConfigError

_Method = TypeVar("_Method", bound=Callable[..., Any])
_TRIAL_FRAMES = 3
_CONTAINERS = (np.ndarray, dict, list, tuple)


class Recipe(NamedTuple):
    cls: type[Task]
    #: For its constructor, or in place of its attributes.
    arguments: Mapping[str, Any]
    conventions: Conventions
    episode_length: int | None = None
    #: The fields of the model that `randomize` will change.
    drawn: Collection[str] = ()
    view: View = View()
    spec_id: str = "custom/Task"
    is_shown: bool = True

    def build(self, count: int) -> "OwnTask":
        """A task that writes to its terrain as it starts gets one for each simulation."""
        try:
            return OwnTask(self, count, own_terrains=False)
        except ConfigError as error:
            if not any(words in str(error) for words in (SHARED_TERRAIN, "read-only")):
                raise
        return OwnTask(self, count, own_terrains=True)

    def new_env(self, **_: object) -> gymnasium.Env:
        return self.build(1).env(0)


def _explained(method: _Method) -> _Method:
    @functools.wraps(method)
    def call(self: "OwnTask", *arguments: object) -> object:
        try:
            return method(self, *arguments)
        except Exception:
            with building.explaining_errors(self.recipe.cls):
                raise

    return cast("_Method", call)


class OwnTask(TaskSimulator):
    def __init__(self, recipe: Recipe, count: int, *, own_terrains: bool) -> None:
        self.recipe, is_faithful = recipe, recipe.conventions.own_simulation
        #: The mirrors of the envs that have been handed out, and whose physics has been used.
        self._followed: dict[int, Mirror] = {}
        self._envs: dict[int, TaskEnv] = {}
        with building.explaining_errors(recipe.cls):
            task = building.new_task(recipe.cls, recipe.arguments)
            task._conventions, task._is_shown = recipe.conventions, recipe.is_shown
            self.model = model = building.compile_model(task, recipe.drawn)
            substeps = building.count_substeps(task, model)
            sim = Simulations(
                model if is_faithful else copy.copy(model),
                count,
                thread_count(model, substeps, count),
                own_terrains=bool(model.nhfield and (own_terrains or task.own_terrains)),
                follows_writes=is_faithful,
                computes_on_request=is_faithful,
            )
            #: [actions, 2]
            self.control_ranges = building.control_ranges(task, sim.model)
            super().__init__(task, sim, substeps)
            #: The level at which each episode began, if there is a curriculum.
            self._levels: list[float] = [0] * count
            self._start(list(range(count)))  # Observations may need what only a reset sets.
            self.n_observations, privileged = self.observe().shape[1], self.privileged()
        self._first_arrays = arrays_by_path(task)
        self.n_privileged = 0 if privileged is None else privileged.shape[1]
        low, high = self.control_ranges.T
        self._center, self._radius = (high + low) / 2, (high - low) / 2
        self._seed(dict.fromkeys(range(count)))
        length = recipe.episode_length or task.episode_length
        Simulator.__init__(self, TaskEnv(self, None), count, length)

    def controls(self, actions: np.ndarray) -> np.ndarray:
        return self._center + self._radius * actions

    @_explained
    def reset(self, starts: Sequence[Start]) -> tuple[np.ndarray, list[Info]]:
        indices = [start.index for start in starts]
        self._catch_up()
        self._seed({index: seed for index, seed, _ in starts if seed is not None})
        self._start(indices)
        self._show_followed()
        observations, privileged = self.observe()[indices], self.privileged()
        return observations, [
            {} if privileged is None else {PRIVILEGED: privileged[i].copy()} for i in indices
        ]

    def _seed(self, seeds: Mapping[int, int | None]) -> None:
        """In place, since a task may keep the streams."""
        for index, seed in seeds.items():
            self.sim.rngs[index].bit_generator.state = np.random.PCG64(seed).state

    def _start(self, indices: list[int]) -> None:
        sim = self.sim
        for index in indices if self.task.top_level is not None else ():
            self._levels[index] = self.task.level
        sim.reset(indices, min(0, self.model.nkey - 1), mujoco.mjtStage.mjSTAGE_VEL)
        self.task.reset_many(sim, np.array(indices))
        sim.forward(indices)

    @_explained
    def before_delay(self, actions: np.ndarray) -> np.ndarray:
        self._take_followed()
        return self.task.before_delay(self.sim, actions)

    @_explained
    def act(self, actions: np.ndarray) -> None:
        self._take_followed()
        super().act(actions)

    @_explained
    def advance(self, live: np.ndarray | None) -> Frame:
        frame = super().advance(live)
        self._show_followed()
        return frame

    observe = _explained(TaskSimulator.observe)

    @_explained
    def infos(self) -> list[Info]:
        if self.task.top_level is not None:
            self._entries[LEVEL] = cast("np.ndarray", self._levels)
        return super().infos()

    def _note(self, entries: Mapping[str, np.ndarray]) -> None:
        if not isinstance(entries, Mapping):
            raise ConfigError("info() must return a dict of arrays.")
        for key, values in entries.items():
            if np.shape(values)[:1] != (self.count,):
                raise ConfigError(f"the entry '{key}' of info() needs a row for each simulation.")
        super()._note(entries)

    def env(self, index: int) -> TaskEnv:
        if index not in self._envs:
            self._envs[index] = TaskEnv(self, index)
        return self._envs[index]

    def _new_stand_in(self) -> gymnasium.Env:
        return TaskEnv(self, None)

    def follow(self, index: int, env: TaskEnv) -> None:
        """From now on its model and data show that simulation, and changes to them reach it."""
        self._catch_up()
        self._followed[index] = self._mirrors[index] = Mirror(self.sim, env)
        self._followed[index].show(index)

    def change_model(self, index: int, change: Callable[[gymnasium.Env], bool | None]) -> bool:
        if mirror := self._followed.get(index):
            mirror.take_changes(index)
        return super().change_model(index, change)

    def _catch_up(self) -> None:
        self._take_followed()
        super()._catch_up()

    def _take_followed(self) -> None:
        for index, mirror in self._followed.items():
            mirror.take_changes(index)

    def _show_followed(self) -> None:
        for index, mirror in self._followed.items():
            mirror.show(index)

    def get_snapshot(self) -> tuple[list[Any], dict[str, Any]]:
        sim, each = self.sim, []
        self._take_followed()
        sim.prepare(None)
        fields, outputs = sim.per_simulation.names(), list(sim.outputs)
        for index in range(self.count):
            bench = self._shown_whole(index)
            simulation = get_simulation(bench.model, bench.data, fields, outputs)
            rng, level = to_plain(sim.rngs[index]), self._levels[index]
            each.append({"simulation": simulation, "rng": rng, "level": level})
        with sim.unguarded():
            written = {name: field_of(sim.model, name).copy() for name in sim.written}
        replaced = sorted(arrays_by_path(self.task).keys() - self._lasting_arrays())
        return each, {"task": get_attributes(self.task), "model": written, "replaced": replaced}

    def _lasting_arrays(self) -> set[str]:
        """The paths where the task has the memory that it began with, and perhaps views of it.

        Elsewhere it replaces its arrays, as by a row of a constant table, which must stay as it is.
        """
        first = {path: x.__array_interface__ for path, x in self._first_arrays.items()}
        now = arrays_by_path(self.task).items()
        return {path for path, x in now if x.__array_interface__ == first.get(path)}

    def set_snapshot(self, each: list[Any], shared: dict[str, Any]) -> None:
        """The physics comes last, since an attribute may be a view of it."""
        sim, task = self.sim, self.task

        def restore(index: int, bench: Mirror) -> Simulation:
            set_simulation(bench.model, bench.data, each[index]["simulation"])
            from_plain(each[index]["rng"], sim.rngs[index])
            self._levels[index] = each[index]["level"]
            return each[index]["simulation"]

        for name in set(changing_names(task)) - set(shared["task"]):
            delattr(task, name)
        lasting = self._lasting_arrays().difference(shared["replaced"])
        set_attributes(task, shared["task"], in_place=lasting)
        with sim.unguarded():
            for name in sim.written.union(shared["model"]):
                set_field(sim.model, name, shared["model"].get(name, field_of(self.model, name)))
        sim.written = set(shared["model"])
        if sim.watched:
            sim.watched.mark()
        for name in each[0]["simulation"]["data"]:
            sim.bind(name)
        self._restore(restore)
        self._show_followed()

    def axes_of_shared(self) -> Any:
        """They are those that grow with the batch, when the task is played in two small ones."""
        attributes = []
        for count in (2, 3):
            trial = self.recipe.build(count)
            trial.reset([Start(index, index) for index in range(count)])
            for _ in range(_TRIAL_FRAMES):
                trial.act(np.zeros((count, len(self.control_ranges))))
                trial.advance(None)
            attributes.append(get_attributes(trial.task))
        of_the_class = inspect.getmembers(self.recipe.cls, lambda x: isinstance(x, _CONTAINERS))
        axes = {name: None for name, _ in of_the_class} | axes_that_follow(attributes, (2, 3))
        return {"task": axes, "model": None, "replaced": None}
