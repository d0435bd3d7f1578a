"""A folder that walks without this package. controller_program.py is its run.py."""

import json
import logging
import os
import shutil
from contextlib import closing
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from sb3_mujoco.build.envs import for_evaluation
from sb3_mujoco.envs.actuators import linear_law
from sb3_mujoco.envs.batch.task import model_file
from sb3_mujoco.envs.tasks.locomotion import scene
from sb3_mujoco.envs.tasks.locomotion import task as locomotion
from sb3_mujoco.envs.tasks.locomotion.shapes import solid_geoms
from sb3_mujoco.envs.tasks.locomotion.symmetry import Mirror
from sb3_mujoco.envs.tasks.locomotion.task import Locomotion
from sb3_mujoco.envs.tasks.locomotion.terrain import SCAN
from sb3_mujoco.errors import InputError
from sb3_mujoco.evaluation.agent import Agent
from sb3_mujoco.evaluation.walking import SEEDS
from sb3_mujoco.export.description import outside_export
from sb3_mujoco.export.programs import write_onnx

logger = logging.getLogger(__name__)

_FORMAT = 1
_PROGRAM = Path(__file__).with_name("controller_program.py")
#: What run.py does in their place.
_BUILT_IN = ("senses", "before_delay", "act", "before_physics_step", "control_ranges")


def write_controller(agent: Agent, folder: Path) -> float:
    """Gives how far its policy's actions are from the agent's."""
    plan = for_evaluation(agent._plan, None, {"randomize": False}, 1)
    _refuse_what_it_cannot_hold(agent, plan.source.batched_task(plan.config))
    folder.mkdir()
    with closing(plan.source.bare_env(plan.config)) as env:
        task, sim = env.unwrapped.task, env.unwrapped._simulator.sim  # type: ignore[attr-defined]
        files = {"controller": _recipe(agent, task, sim), "simulation": _setup(task, env, folder)}
        files["simulation"]["periods"] = -(
            -env.get_wrapper_attr("episode_length") // plan.config.action_repeat
        )
    for name, content in files.items():
        lines = (f"  {json.dumps(key)}: {json.dumps(_plain(x))}" for key, x in content.items())
        (folder / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")
    shutil.copyfile(_PROGRAM, folder / "run.py")
    return write_onnx(agent, folder / "policy.onnx")


def _refuse_what_it_cannot_hold(agent: Agent, cls: type | None) -> None:
    if cls is None or not issubclass(cls, Locomotion):
        raise InputError("A controller is for a subclass of sm.Locomotion. Use --format onnx.")
    own = [f"{x}()" for x in _BUILT_IN if getattr(cls, x) is not getattr(Locomotion, x)]
    own += [x for x in outside_export(agent) if x != "action_repeat"]
    own += [key for key in ("pixels", "distractors") if getattr(agent.config, key)]
    own += ["privileged observations"] * (agent.config.privileged == "actor")
    own += ["recurrent policy"] * hasattr(agent.model.policy, "lstm_actor")
    if own:
        raise InputError(
            f"A controller cannot hold this run's own {' and '.join(own)}. Use --format onnx."
        )
    if cls.build is not Locomotion.build:
        logger.warning("The controller plays the model's file, without what build() changes.")


def _recipe(agent: Agent, task: Locomotion, sim: Any) -> dict[str, Any]:
    robot, stack = task.robot, agent.config.frame_stack
    model, motors, senses = robot.model, robot.motors, task.senses(sim)
    scales = {"gyro": locomotion.GYRO_SCALE, "joint_rates": locomotion.RATE_SCALE}
    scales["height_scan"] = 1 / robot.size
    seen, known = task.observe(sim), Locomotion.observe(task, sim)
    for name in seen if isinstance(seen, dict) else ["observation"]:
        if name not in known or not np.array_equal(seen[name], known[name]):
            raise InputError(
                f"A controller cannot know what observe() gives as '{name}'. Use --format onnx."
            )
    lowest, highest = scene.joint_limits(model, motors.joints.tolist())
    columns = {
        key: getattr(motors, key) for key in ("stiffness", "damping", "top_torque", "top_speed")
    }
    return {
        "format": _FORMAT,
        "frame": task.control_timestep,
        "joints": [model.joint(x).name for x in motors.joints],
        "motors": {
            "pose": robot.angles(motors.joints),
            "lowest": lowest,
            "highest": highest,
            **columns,
            "damping_in_model": model.dof_damping[model.jnt_dofadr[motors.joints]],
        },
        "moving_joints": [model.joint(x).name for x in robot.moving],
        "trunk": model.body(robot.trunk).name,
        "trunk_axes": robot.data.xmat[robot.trunk].reshape(3, 3).T @ robot.axes,
        "height": robot.height,
        "scan_points": robot.size * SCAN if "height_scan" in seen else [],
        "observation": [
            {
                "name": x,
                "size": seen[x].shape[1],
                "scale": scales.get(x, 1),
                "mirror": task.twins and senses[x][1],
            }
            for x in seen
        ],
        "frame_stack": {
            "n": stack.n if stack else 1,
            "padding": stack.padding if stack else "first",
        },
        "action_mirror": task.twins,
        "action_range": task.scale.action_range,
        "action_repeat": agent.config.action_repeat,
        "step_rate": task.scale.step_rate,
        "stopping_seconds": locomotion.STOPPING_SECONDS,
        "gait": task.gait._asdict(),
        "top_speed": task.scale.top_speed,
        "top_turn": task.scale.top_turn,
    }


def _setup(task: Locomotion, env: Any, folder: Path) -> dict[str, Any]:
    robot, model, episodes = task.robot, task.robot.model, []
    for seed in SEEDS:
        env.reset(seed=seed)
        episodes.append(
            {"command": task.commands[0].copy(), "qpos": env.data.qpos[: model.nq].copy()}
        )
    ground, wiring = mujoco.MjSpec(), task.wiring
    if scene.floor_height(robot) is None:
        scene.add_floor(ground)
    task.ground.add_to(ground, task.difficulty[0])
    if ground.geoms:
        ground.compile()
        (folder / "ground.xml").write_text(ground.to_xml(), "utf-8")
    file = model_file(task)
    assert file is not None
    return {
        "model": _copy_model(file.resolve(), folder),
        "ground": "ground.xml" if ground.geoms else None,
        "ground_bit": scene.GROUND,
        "solid_geoms": solid_geoms(model, np.flatnonzero(model.body_rootid == robot.root)),
        "actuators": robot.motors.actuators,
        "laws": [list(linear_law(model, x) or ()) for x in robot.motors.actuators],
        "ctrl": wiring.ctrl[: model.nu],
        "base": wiring.base,
        "trunk": robot.trunk,
        "feet": [leg.foot for leg in robot.legs],
        "soles": env.model.site_pos[wiring.soles],
        "least_upright": locomotion.LEAST_UPRIGHT,
        "least_height": locomotion.LEAST_HEIGHT * robot.height,
        "episodes": episodes,
    }


def _copy_model(file: Path, folder: Path) -> str:
    """With all that it loads. Only the absolute paths in it change. Gives its new place."""
    text = file.read_bytes()
    parts = {Path(os.path.abspath(x)) for x in mujoco.mju_getXMLDependencies(str(file))} - {file}
    far = sorted(x for x in parts if f'"{x.as_posix()}"'.encode() in text)
    root = Path(os.path.commonpath([x.parent for x in (file, *parts.difference(far))]))
    copies = {x: folder / "model" / x.relative_to(root) for x in (file, *parts.difference(far))}
    meshes = copies[file].parent / mujoco.MjSpec.from_file(str(file)).meshdir
    for number, part in enumerate(x for x in far if x.suffix.lower() in (".stl", ".obj", ".msh")):
        copies[part] = folder / "model" / "meshes" / str(number) / part.name
        path = Path(os.path.relpath(copies[part], meshes)).as_posix()
        text = text.replace(f'"{part.as_posix()}"'.encode(), f'"{path}"'.encode())
    for part, copy in copies.items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(text if part == file else part.read_bytes())
    return copies[file].relative_to(folder).as_posix()


def _plain(value: Any) -> Any:
    """For JSON, in which an infinite limit is null."""
    if isinstance(value, Mirror):
        value = value._asdict()
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(x) for key, x in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    return None if isinstance(value, float) and np.isinf(value) else value
