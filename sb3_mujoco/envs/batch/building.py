"""From a user's class to its task and model, with errors that name the place and the fix."""

import inspect
import math
import traceback
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import mujoco
import numpy as np

from sb3_mujoco.config.arguments import Converter, error_prefix, parameters
from sb3_mujoco.config.imports import Importer
from sb3_mujoco.config.values import to_bool, to_float, to_int
from sb3_mujoco.envs.batch.task import Task, model_file, overrides
from sb3_mujoco.envs.randomization.effects import FIXED_IN_SIMPLE_BODIES
from sb3_mujoco.errors import ConfigError, suggestion

_USUAL_FRAME_SECONDS = 0.02
NO_ACTUATORS = (
    "the model has no actuators, so an agent could do nothing. Add some to the XML, as in "
    '<actuator><motor joint="knee" ctrlrange="-1 1"/></actuator>.'
)
#: For the messages of NumPy's errors that have one usual cause in a task.
_HINTS = {
    "read-only": (
        " Only the state, such as sim.qpos, and the model's own fields can be written. For a "
        "terrain set own_terrains = True, and change meshes and textures in build()."
    ),
    "truth value": " Each array has a row for each simulation: use &, | and np.where.",
    "broadcast": " Each array has a row for each simulation, as in sim.qpos[:, 0].",
}


@contextmanager
def explaining_errors(task: type[Task]) -> Iterator[None]:
    """Turns what the task's code raises into a ConfigError that names its method and line."""
    try:
        yield
    except Exception as error:
        frames = traceback.walk_tb(error.__traceback__)
        own = [(frame, line) for frame, line in frames if _is_users(frame.f_globals, task)]
        where = task.__name__
        if own:
            code, line = own[-1][0].f_code, own[-1][1]
            where = f"{code.co_filename}, line {line}, in {code.co_qualname}()"
        elif not isinstance(error, ConfigError):
            raise
        if isinstance(error, ConfigError):
            raise ConfigError(f"{where}: {error}") from error.__cause__
        hint = next((hint for words, hint in _HINTS.items() if words in str(error)), "")
        reason = f"{type(error).__name__}: {str(error).strip().rstrip('.')}."
        raise ConfigError(f"{where}: {reason}{hint}") from error


def _is_users(module: Mapping[str, object], task: type[Task]) -> bool:
    name = str(module.get("__name__"))
    return not name.startswith("sb3_mujoco.") and name in (cls.__module__ for cls in task.__mro__)


def new_task(cls: type[Task], arguments: Mapping[str, Any]) -> Task:
    """Each of the `arguments` goes to the constructor, or replaces an attribute of the class."""
    if inspect.isabstract(cls):
        missing = ", ".join(f"{name}(self, sim)" for name in sorted(cls.__abstractmethods__))
        raise ConfigError(f"it needs the method {missing}.")
    keywords, takes_others = parameters(cls) if cls.__init__ is not object.__init__ else ({}, False)
    settings = [name for name in dir(cls) if _is_setting(cls, name) and name not in keywords]
    if takes_others and arguments.get("top_level", cls.top_level) is None:
        settings = [name for name in settings if name != "level"]  # It is the task's own word.
    given = {key: value for key, value in arguments.items() if key not in settings}
    with error_prefix("env_kwargs"):
        if not takes_others and (unknown := [key for key in given if key not in keywords]):
            hint = suggestion(unknown[0], [*keywords, *settings])
            raise ConfigError(f"it has no argument or attribute '{unknown[0]}'.{hint}")
        given = Converter(Importer(trusted=False)).arguments(cls, given)
        try:
            inspect.signature(cls).bind(**given)
        except TypeError as error:
            raise ConfigError(f"its constructor is {error}.") from None
    task = cls(**given)
    for key in arguments.keys() - given.keys():
        with error_prefix(f"env_kwargs: {key}"):
            setattr(task, key, _like(getattr(cls, key), arguments[key]))
    with error_prefix("episode_length"):
        task.episode_length = to_int(task.episode_length)
        if task.episode_length < 1:
            raise ConfigError("expected at least 1 frame.")
    if task.top_level is not None:
        _check_curriculum(task)
    return task


def _check_curriculum(task: Task) -> None:
    with error_prefix("top_level"):
        top = to_float(task.top_level)
        task.top_level = int(top) if top.is_integer() else top
        if not (overrides(type(task), "next_level") or overrides(type(task), "success")):
            raise ConfigError("a curriculum needs success(sim), or next_level(results).")
    with error_prefix("level"):
        if not 0 <= to_float(task.level) <= top:
            raise ConfigError(f"expected 0 to top_level, which is {top:g}, got {task.level}.")
    with error_prefix("episodes_per_level"):
        if to_int(task.episodes_per_level) < 1:
            raise ConfigError("expected at least 1.")


def _is_setting(cls: type, name: str) -> bool:
    value = getattr(cls, name, None)
    return not (name.startswith("_") or callable(value) or isinstance(value, property))


def _like(default: object, value: object) -> object:
    """A whole number as the default still allows a fraction."""
    if isinstance(default, np.ndarray):
        return np.array(value)
    if isinstance(default, bool):
        return to_bool(value)
    if isinstance(default, int | float):
        number = to_float(value)
        return int(number) if isinstance(default, int) and number.is_integer() else number
    return value


def compile_model(task: Task, drawn: Collection[str] = ()) -> mujoco.MjModel:
    """`drawn` are the fields that will change afterwards."""
    try:
        built = task.build()
        if isinstance(built, mujoco.MjSpec) and task._conventions.effective_draws:
            for body in () if FIXED_IN_SIMPLE_BODIES.isdisjoint(drawn) else built.bodies:
                body.simple = False
        model = built.compile() if isinstance(built, mujoco.MjSpec) else built
    except ValueError as error:
        if isinstance(error, ConfigError):
            raise
        reason = " ".join(str(error).split())
        raise ConfigError(f"build() cannot load {task.xml or 'the model'}. {reason}") from error
    if not isinstance(model, mujoco.MjModel):
        raise ConfigError(f"build() must return an MjSpec, and returned {built!r}.")
    return model


def loaded_files(cls: type[Task], arguments: Mapping[str, Any]) -> list[Path]:
    """The XML files that `build` opens. MuJoCo keeps no record, so its loaders are watched."""
    with explaining_errors(cls):
        task = new_task(cls, arguments)
        if cls.build.__module__.startswith("sb3_mujoco."):
            return list(filter(None, [model_file(task)]))
        loaders = ((mujoco.MjSpec, "from_file"), (mujoco.MjModel, "from_xml_path"))
        with ExitStack() as watching:
            spies = [
                watching.enter_context(mock.patch.object(owner, name, wraps=getattr(owner, name)))
                for owner, name in loaders
            ]
            task.build()
    calls = (call for spy in spies for call in spy.call_args_list)
    return [Path(call.args[0] if call.args else call.kwargs["filename"]) for call in calls]


def usual_substeps(model: mujoco.MjModel) -> int:
    return max(1, round(_USUAL_FRAME_SECONDS / model.opt.timestep))


def count_substeps(task: Task, model: mujoco.MjModel) -> int:
    physics, seconds = model.opt.timestep, task.control_timestep
    if seconds is None:
        return usual_substeps(model)
    with error_prefix("control_timestep"):
        if not 0 < (ratio := to_float(seconds) / physics) < math.inf:
            raise ConfigError(f"expected seconds above 0, got {seconds}.")
    if not math.isclose(ratio, round(ratio), rel_tol=1e-6):
        near = " or ".join(f"{n * physics:g}" for n in (int(ratio), int(ratio) + 1) if n)
        raise ConfigError(
            f"control_timestep is {seconds}, which is not a multiple of the model's timestep, "
            f"{physics:g}. Set it to {near}, or change <option timestep> in the XML."
        )
    return round(ratio)


def control_ranges(task: Task, model: mujoco.MjModel) -> np.ndarray:
    ranges = np.array(task.control_ranges(model), float)
    if not ranges.size:
        raise ConfigError(NO_ACTUATORS)
    if ranges.ndim != 2 or ranges.shape[1] != 2 or not np.isfinite(ranges).all():
        raise ConfigError(
            f"control_ranges() returned the shape {ranges.shape}, and must give a finite lowest "
            f"and highest control for each action: the shape ({model.nu}, 2)."
        )
    if len(ranges) not in (1, model.nu) and not overrides(type(task), "act"):
        raise ConfigError(
            f"control_ranges() gives {len(ranges)} actions, and the model has {model.nu} controls. "
            "Override act() to turn the one into the other."
        )
    return ranges
