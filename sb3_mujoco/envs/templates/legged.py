"""What the first task of a legged robot shows of its model."""

import json
import textwrap
from collections.abc import Mapping

import mujoco
import yaml

from sb3_mujoco.config.paths import PRESETS
from sb3_mujoco.config.values import to_mapping, to_mutable
from sb3_mujoco.config.yaml_file import read_yaml
from sb3_mujoco.envs.tasks.locomotion import scene
from sb3_mujoco.envs.tasks.locomotion.robot import Robot
from sb3_mujoco.envs.tasks.locomotion.settings import scale_of, weights_of
from sb3_mujoco.envs.tasks.locomotion.symmetry import find_twins
from sb3_mujoco.envs.tasks.locomotion.task import Locomotion

_WIDTH = 100


def legged_task(spec: mujoco.MjSpec, choices: list[str]) -> dict[str, str]:
    """The values for its templates. A ConfigError says why it is no legged robot."""
    scene.name_everything(spec)
    model, defaults = spec.compile(), Locomotion()
    robot = Robot(model, defaults)
    scale, twins, motors = scale_of(robot, defaults), find_twins(robot), robot.motors
    pose = {model.joint(x).name: round(float(robot.angles([x])[0]), 3) + 0 for x in robot.moving}
    stiffness = [
        x for joint, x in zip(motors.joints, motors.stiffness, strict=True) if joint in robot.moving
    ]
    span = " to ".join(f"{x:g}" for x in sorted({min(stiffness), max(stiffness)}))
    held = len(motors.joints) - len(robot.moving)
    choices += [
        f"It weighs {robot.mass:.3g} kg, and has {len(robot.legs)} legs with {len(pose)} joints."
        + f" Its {held} other joint(s) hold their pose." * bool(held),
        f"It will follow commands of up to {scale.top_speed:g} m/s and {scale.top_turn:g} rad/s, "
        f"with {scale.step_rate:g} strides in a second.",
        f"The legs' PD loops have a stiffness of {span} Nm/rad.",
    ]
    if twins is None:
        choices.append("Its left and its right differ as it stands, so it learns more slowly.")
    if scene.floor_height(robot) is None:
        choices.append("The model has no floor, so the task adds one.")
    presets = to_mutable(to_mapping(to_mapping(read_yaml(PRESETS / "tasks.yml"))["Locomotion"]))
    return {
        "kind": "legged",
        "body": _python(model.body(robot.trunk).name),
        "feet": _python([model.body(leg.foot).name for leg in robot.legs]),
        "heading": f"{robot.heading:g}",
        "size": f"{robot.size:g}",
        "pose": _python(pose) if robot.has_plain_legs else "",
        "mirror": _python(twins) if twins else "False",
        "weights": _yaml(weights_of(robot, Locomotion, {}), 6),
        "randomize": _yaml(presets["randomize"], 4),
    }


def _python(value: object) -> str:
    """A long mapping has as many entries on each line as fit."""
    text = json.dumps(value, ensure_ascii=False)
    if not isinstance(value, Mapping) or len(text) < _WIDTH - 15:
        return text
    lines = [" " * 7]
    for key, each in value.items():
        if len(lines[-1] + (entry := f" {_python(key)}: {_python(each)},")) > _WIDTH:
            lines.append(" " * 7)
        lines[-1] += entry
    return "\n".join(["{", *lines, "    }"])


def _yaml(values: Mapping[str, object], indent: int) -> str:
    lines = (
        yaml.safe_dump({k: x}, default_flow_style=True, sort_keys=False, width=200)
        for k, x in values.items()
    )
    return textwrap.indent("\n".join(line.strip()[1:-1] for line in lines), " " * indent)
