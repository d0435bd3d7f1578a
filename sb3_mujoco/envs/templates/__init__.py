"""The files that `sb3-mujoco new` writes: a task that trains as it is."""

import json
import keyword
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import jinja2
import numpy as np

from sb3_mujoco.config.arguments import error_prefix
from sb3_mujoco.envs.rendering.opengl import select_opengl
from sb3_mujoco.errors import ConfigError, InputError

select_opengl()  # before the imports below, which read the choice

import mujoco  # noqa: E402

from sb3_mujoco.envs.actuators import control_ranges, has_only_servos  # noqa: E402
from sb3_mujoco.envs.batch.building import NO_ACTUATORS, usual_substeps  # noqa: E402
from sb3_mujoco.envs.batch.poses import around_start, start_pose  # noqa: E402
from sb3_mujoco.envs.bodies import falls_for_ever, is_free, lowest_point, robot_bodies  # noqa: E402
from sb3_mujoco.envs.mujoco_warnings import muted_mujoco_warnings  # noqa: E402
from sb3_mujoco.envs.templates import robots, urdf  # noqa: E402
from sb3_mujoco.envs.templates.legged import legged_task  # noqa: E402

_FOLDER = Path(__file__).parent


class NewTask(NamedTuple):
    #: As `--env` takes it.
    env: str
    settings: Path
    files: dict[Path, bytes]
    #: What was chosen, in sentences.
    choices: list[str]


def new_task(name: Path, model_file: Path | None, base: str | None = None) -> NewTask:
    """`name` is the path of the files without their endings. The user's model stays where it is.

    :param base: for a URDF, `free` or `fixed`. None guesses.
    """
    stem = name.name.removesuffix(".py")
    cls = "".join(word[:1].upper() + word[1:] for word in re.split(r"[-_ ]+", stem))
    if not (re.fullmatch(r"[\w -]+", stem) and cls.isidentifier()) or keyword.iskeyword(cls):
        raise InputError(
            f"'{stem}' cannot name a class. Use letters, digits and _, as in my_robot."
        )
    code, xml, settings = (name.with_name(stem + end) for end in (".py", ".xml", ".yml"))
    if model_file is not None and not model_file.is_file():
        raise InputError(f"There is no file {model_file}.")
    robot = urdf.read_robot(model_file) if model_file else None
    if base and robot is None:
        raise InputError("--base is for a URDF. In an MJCF model, add or remove the <freejoint/>.")
    files, choices = {}, list[str]()
    values = {"xml": _literal(xml.name), "body": _literal("torso"), "kind": "pogo"}
    if model_file is None:
        files[xml] = (_FOLDER / "pogo.xml").read_bytes()
    else:
        with _loading(model_file):
            if robot is None:
                values["xml"] = _literal(robots.seen_from(code.parent, model_file))
                spec = mujoco.MjSpec.from_file(str(model_file))
            else:
                spec, text, files, choices = urdf.convert(robot, model_file, xml, base)
                files[xml] = text.encode()
            values |= _task_for(spec, choices)
    files[code] = _filled(f"{values['kind']}.py", name=cls, **values)
    own = "legged.yml" if values["kind"] == "legged" else "settings.yml"
    files[settings] = _filled(own, entry=_literal(cls), **values)
    return NewTask(f"{code}:{cls}", settings, files, choices)


@contextmanager
def _loading(file: Path) -> Iterator[None]:
    with error_prefix(str(file)), muted_mujoco_warnings():
        try:
            yield
        except (ValueError, mujoco.FatalError) as error:
            if isinstance(error, InputError):
                raise
            raise ConfigError(f"MuJoCo cannot load it. {' '.join(str(error).split())}") from None


def _task_for(spec: mujoco.MjSpec, choices: list[str]) -> dict[str, str]:
    """Legs follow commands, any other free robot moves along x, and a fixed one reaches."""
    if not (model := spec.compile()).nu:
        raise ConfigError(NO_ACTUATORS)
    if not model.njnt:
        raise ConfigError("the model has no joints, so nothing in it can move.")
    bodies = robot_bodies(model)
    values = {"seconds": f"{usual_substeps(model) * model.opt.timestep:.10g}"}
    if is_free(model, bodies[0]):
        try:
            return values | legged_task(spec, choices)
        except ConfigError as error:
            choices.append(f"It does not get sm.Locomotion, which says: {error}")
        values |= {"kind": "walk", "body": _body(model, bodies[0])}
        choices.append(f"The task is to move the body {values['body']} along x, upright.")
        if has_only_servos(model):
            values["servos"] = "yes"
        if not model.ngeom:
            raise ConfigError("it has no shapes, so it could not stand on a floor.")
    else:
        values |= {"kind": "reach", "body": _body(model, robots.last_body(model, bodies))}
        values["tolerance"] = f"{0.03 * model.stat.extent:.1g}"
        choices.append(f"The task is to bring the body {values['body']} to a goal.")
    if (falling := falls_for_ever(model)).any():
        values |= _floor_for(model, falling)
        choices.append(f"The model has no floor, so the task adds one at z = {values['floor']}.")
    return values | _physics_for(model, choices)


def _physics_for(model: mujoco.MjModel, choices: list[str]) -> dict[str, str]:
    steady = robots.steady_physics(model, around_start(model, control_ranges(model)))
    if steady is None:
        raise ConfigError(
            "its physics diverges under random actions, even at a quarter of its timestep. Lower "
            "the actuators' gains, or give the joints some damping and armature."
        )
    is_changed, timestep = steady
    if is_changed:
        choices.append(
            "Its physics diverges under random actions, so the task integrates it implicitly, in "
            f"steps of {timestep:g} s."
        )
    return {"timestep": f"{timestep:.10g}" if is_changed else ""}


def _floor_for(model: mujoco.MjModel, falling: np.ndarray) -> dict[str, str]:
    """A model for MJX may collide only through the pairs of its scene, and so not by itself."""
    solid = falling & ((model.geom_contype | model.geom_conaffinity) != 0)
    values = {"groups": ""}
    if not solid.any():
        simple = falling & (model.geom_type != mujoco.mjtGeom.mjGEOM_MESH.value)
        groups = np.unique(model.geom_group[simple if simple.any() else falling])
        solid, values["groups"] = falling & np.isin(model.geom_group, groups), str(groups.tolist())
    lowest = lowest_point(model, start_pose(model), solid)
    return {**values, "floor": f"{min(round(lowest, 3), 0) + 0:g}"}


def _body(model: mujoco.MjModel, index: int) -> str:
    return _literal(name) if (name := model.body(index).name) else str(index)


def _literal(text: str) -> str:
    """Text in quotes, for both Python and YAML."""
    return json.dumps(text, ensure_ascii=False)


def _filled(template: str, **values: str) -> bytes:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER), trim_blocks=True, keep_trailing_newline=True
    )
    return environment.get_template(f"{template}.jinja").render(values).encode()
