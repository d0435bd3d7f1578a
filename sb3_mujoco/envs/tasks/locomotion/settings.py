"""The numbers of a `Locomotion` task: the user's, or else those that suit the robot's size."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from sb3_mujoco.config.arguments import error_prefix
from sb3_mujoco.config.values import describe, to_float, to_mapping
from sb3_mujoco.envs.tasks.locomotion.robot import Robot
from sb3_mujoco.errors import ConfigError, suggestion

_GRAVITY = 9.81
_WEIGHTS = {
    "alive": 2.0,
    "velocity": 2.5,
    "turn": 2.0,
    "steps": -0.5,
    "slip": -0.3,
    "tilt": -5.0,
    "height": -5.0,
    "bounce": -0.3,
    "wobble": -0.03,
    "pose": -0.5,
    "smoothness": -0.5,
    "effort": -0.05,
    "crossing": -1.0,
    "soles": -1.0,
}
#: Else it lags behind its command, which is safer, and its legs, which do not collide in
#: training, pass through each other in a step to the side.
_OF_A_BIPED = {"velocity": 3.0, "turn": 3.0, "steps": -1.0, "crossing": -10.0}


class Scale(NamedTuple):
    top_speed: float
    top_turn: float
    step_rate: float
    step_height: float
    action_range: float
    stair_height: float


def scale_of(robot: Robot, task: Any) -> Scale:
    """Speeds go with the root of its size, and rates against it, as a pendulum's do."""
    is_biped, size, root = len(robot.legs) == 2, robot.size, math.sqrt(_GRAVITY * robot.size)
    stair = min(0.1, round((0.15 if is_biped else 0.4) * size, 2))
    step = (0.09 if is_biped else 0.22) * size
    if task.terrain != "flat":  # A blind robot cannot lift a foot just when it needs to.
        step = max(step, stair) if task.blind else 1.25 * step
    found = Scale(
        top_speed=min(1.0, round((0.42 if is_biped else 0.65) * root, 1)),
        top_turn=1.0,
        step_rate=round(0.55 * root / size, 1),
        step_height=round(step, 3),
        action_range=0.3,
        stair_height=stair,
    )
    with error_prefix("command"):
        task.command = None if task.command is None else _to_command(task.command)
    scale = Scale(*(_positive(name, getattr(task, name), x) for name, x in found._asdict().items()))
    for name in ("step_height", "stair_height"):
        if (metres := getattr(scale, name)) > size:
            raise ConfigError(f"{name}: {metres:g} m is above its hips, which are at {size:g} m.")
    return scale


def _positive(name: str, given: object, found: float) -> float:
    with error_prefix(name):
        if not 0 < (value := found if given is None else to_float(given)) < math.inf:
            raise ConfigError(f"expected a number above 0, got {value:g}.")
    return value


def _to_command(given: Any) -> tuple[float, ...]:
    is_three = (
        not isinstance(given, str | Mapping) and hasattr(given, "__len__") and len(given) == 3
    )
    if not (is_three and all(math.isfinite(to_float(x)) for x in given)):
        raise ConfigError(
            f"expected [forward, sideways, turning], as in [0.6, 0, 0], got {describe(given)}."
        )
    return tuple(map(to_float, given))


def weights_of(robot: Robot, cls: type, changes: Mapping[str, float]) -> dict[str, float]:
    own = (vars(x).get("reward_weights", {}) for x in reversed(cls.__mro__))
    layers = [_WEIGHTS, _OF_A_BIPED if len(robot.legs) == 2 else {}, *own]
    with error_prefix("reward_weights"):
        weights = {name: x for layer in layers for name, x in to_mapping(layer).items()}
        for name in to_mapping(changes).keys() - weights.keys():
            raise ConfigError(
                f"the class has no weight for '{name}'.{suggestion(name, weights)} A term of your "
                "own needs one in the class's reward_weights, which the scores use."
            )
        return {name: to_float(x) for name, x in {**weights, **changes}.items()}
