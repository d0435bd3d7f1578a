"""The files that `sb3-mujoco new` writes: a task that trains as it is."""

import json
import keyword
import os
import re
from pathlib import Path
from typing import NamedTuple

import jinja2
import numpy as np

from sb3_mujoco.envs.rendering.opengl import select_opengl
from sb3_mujoco.errors import ConfigError, InputError

select_opengl()  # before the imports below, which read the choice

import mujoco  # noqa: E402

from sb3_mujoco.envs.tasks.building import NO_ACTUATORS, usual_substeps  # noqa: E402

_FOLDER = Path(__file__).parent


class NewTask(NamedTuple):
    #: As `--env` takes it.
    env: str
    settings: Path
    files: dict[Path, str]


def new_task(name: Path, model_file: Path | None) -> NewTask:
    """`name` is the path of the files without their endings. The user's model stays where it is."""
    stem = name.name.removesuffix(".py")
    cls = "".join(word[:1].upper() + word[1:] for word in re.split(r"[-_ ]+", stem))
    if not (re.fullmatch(r"[\w -]+", stem) and cls.isidentifier()) or keyword.iskeyword(cls):
        raise InputError(
            f"'{stem}' cannot name a class. Use letters, digits and _, as in my_robot."
        )
    code, xml, settings = (name.with_name(stem + end) for end in (".py", ".xml", ".yml"))
    if model_file is None:
        files = {xml: (_FOLDER / "pogo.xml").read_text(encoding="utf-8")}
        kind, values = "pogo", {"xml": _literal(xml.name), "body": _literal("torso")}
    else:
        files, (kind, values) = {}, _task_for(_load(model_file))
        values["xml"] = _literal(_seen_from(code.parent, model_file))
    files[code] = _filled(f"{kind}.py", name=cls, **values)
    files[settings] = _filled("settings.yml", entry=_literal(cls), **values)
    return NewTask(f"{code}:{cls}", settings, files)


def _load(file: Path) -> mujoco.MjModel:
    if not file.is_file():
        raise InputError(f"There is no file {file}.")
    try:
        model = mujoco.MjSpec.from_file(str(file)).compile()
    except ValueError as error:
        raise ConfigError(f"MuJoCo cannot load {file}. {' '.join(str(error).split())}") from None
    if not model.nu:
        raise ConfigError(f"{file}: {NO_ACTUATORS}")
    return model


def _task_for(model: mujoco.MjModel) -> tuple[str, dict[str, str]]:
    """A robot that floats freely walks, and one that is fixed to the world reaches."""
    seconds = f"{usual_substeps(model) * model.opt.timestep:.10g}"
    robot = _robot_bodies(model)
    first_joint = model.body_jntadr[robot[0]]
    if first_joint < 0 or model.jnt_type[first_joint] != mujoco.mjtJoint.mjJNT_FREE:
        tolerance = f"{0.03 * model.stat.extent:.1g}"
        return "reach", {
            "body": _body(model, robot[-1]),
            "seconds": seconds,
            "tolerance": tolerance,
        }
    has_floor = (model.geom_bodyid == 0).any()
    values = {"adds_floor": "" if has_floor else "yes", "floor": f"{_lowest_point(model):.3g}"}
    return "walk", {"body": _body(model, robot[0]), "seconds": seconds, **values}


def _robot_bodies(model: mujoco.MjModel) -> np.ndarray:
    """Those of the tree that has the most joints. The others are objects around it."""
    if not model.njnt:
        raise ConfigError("The model has no joints, so nothing in it can move.")
    root = np.bincount(model.body_rootid[model.jnt_bodyid]).argmax()
    return np.flatnonzero(model.body_rootid == root)


def _lowest_point(model: mujoco.MjModel) -> float:
    """0, unless the robot starts below that."""
    data = mujoco.MjData(model)
    mujoco.mj_resetDataKeyframe(model, data, 0)
    mujoco.mj_kinematics(model, data)
    up = data.geom_xmat[:, 6:]
    centres, half_sizes = model.geom_aabb[:, :3], model.geom_aabb[:, 3:]
    bottoms = data.geom_xpos[:, 2] + (up * centres - abs(up) * half_sizes).sum(axis=1)
    return float(bottoms.min(initial=0))


def _body(model: mujoco.MjModel, index: int) -> str:
    return _literal(name) if (name := model.body(index).name) else str(index)


def _seen_from(folder: Path, file: Path) -> str:
    """A relative path if the two lie close together, and so will be moved together."""
    folder, file = folder.resolve(), file.resolve()
    is_near = any(file.is_relative_to(each) for each in (folder, folder.parent))
    return Path(os.path.relpath(file, folder) if is_near else file).as_posix()


def _literal(text: str) -> str:
    """Text in quotes, for both Python and YAML."""
    return json.dumps(text, ensure_ascii=False)


def _filled(template: str, **values: str) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER), trim_blocks=True, keep_trailing_newline=True
    )
    return environment.get_template(f"{template}.jinja").render(values)
