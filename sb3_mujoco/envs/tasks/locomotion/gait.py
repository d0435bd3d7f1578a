"""The rhythm of the legs, and a plain step that the policy only has to correct."""

from typing import NamedTuple

import numpy as np

from sb3_mujoco.envs.tasks.locomotion.robot import Robot
from sb3_mujoco.envs.tasks.locomotion.stance import Reach

_SPREAD = 0.6  # as a share of how far a foot goes sideways
#: How far before a foot the ground is looked at, in sizes of the robot.
_LOOKOUT = np.array([0, 0.175, 0.35])
#: A foot starts to climb this share of a cycle early. Below that many m/s it looks less far.
_LEAD, _SLOW = 0.05, 0.1


class Gait(NamedTuple):
    """A cycle goes from 0 to 1. A foot is in the air for its first half."""

    #: [feet]. Neighbours take turns, so two legs walk, four trot and six make tripods.
    foot_phases: np.ndarray
    #: [joints], with a lead for the time that each takes to follow its target.
    phases: np.ndarray
    #: [joints]: what lifts its foot.
    lifts: np.ndarray
    #: [3, joints]: what puts its foot furthest ahead, for each number of a command.
    strides: np.ndarray
    #: [joints]: what sets its foot further out, for each m/s sideways. Else the legs would meet.
    spreads: np.ndarray
    #: [joints]: by how much each would give way under its share of the weight.
    supports: np.ndarray
    #: [feet, joints]: what raises each foot by a metre.
    rises: np.ndarray
    #: In metres.
    lookout: np.ndarray

    def offsets(self, cycles: np.ndarray, commands: np.ndarray, vigor: np.ndarray) -> np.ndarray:
        """[simulations, joints], from the standing pose. Without `vigor` it stands."""
        own = (cycles[:, None] + self.phases) % 1
        wave, ahead = np.sin(2 * np.pi * own), 1 - 4 * abs(own - 0.5)
        # A foot in the air hands its share of the weight to the others.
        step = wave.clip(0) * self.lifts - (2 * wave).clip(-1, 1) * self.supports
        step += ahead * (commands @ self.strides) + abs(commands[:, 1:2]) * self.spreads
        return self.supports + step * vigor

    def footholds(self, feet: np.ndarray, commands: np.ndarray) -> np.ndarray:
        """[simulations, feet, lookout, 2]: from each foot on, along its way. Forward and left."""
        ways = commands[:, None, :2] + commands[:, None, 2:] * feet[..., ::-1] * [-1, 1]
        ways /= np.linalg.norm(ways, axis=-1, keepdims=True) + _SLOW
        return feet[:, :, None] + self.lookout[:, None] * ways[:, :, None]

    def climbs(self, cycles: np.ndarray, grounds: np.ndarray, vigor: np.ndarray) -> np.ndarray:
        """More offsets, from the heights at the footholds.

        A foot that stands keeps the trunk level, and one in the air clears what lies before it.
        """
        under = grounds[..., 0]
        swing = (2 * vigor * lift(cycles[:, None] + self.foot_phases + _LEAD)).clip(max=1)
        heights = under + swing * (grounds.max(axis=-1) - under)
        return (heights - under.mean(axis=1, keepdims=True)) @ self.rises


def lift(cycles: np.ndarray) -> np.ndarray:
    """From 0 on the ground to 1."""
    return np.maximum(np.sin(2 * np.pi * cycles), 0)


def plan_gait(robot: Robot, rate: float, height: float) -> Gait:
    """Legs with springs or linkages get only the rhythm."""
    model, motors, (forward, left, up) = robot.model, robot.motors, robot.axes.T
    feet = np.arange(len(robot.legs))
    foot_phases = (feet + feet // 2) % 2 / 2
    phases, lifts, spreads, supports = np.zeros((4, model.njnt))
    strides, rises = np.zeros((3, model.njnt)), np.zeros((len(feet), model.njnt))
    for foot, leg in enumerate(robot.legs if robot.has_plain_legs else ()):
        reach, chain = Reach(model, robot.data, leg), leg.chain
        lever = reach.sole.point - robot.data.xpos[robot.trunk]
        moves = (forward, 0), (left, 0), (np.cross(up, lever), 1)
        phases[chain] = foot_phases[foot]
        lifts[chain] = reach.to(reach.sole.point + height * up)[0] - reach.start
        rises[foot, chain] = lifts[chain] / height
        strides[:, chain] = [reach.slope(*move) / (4 * rate) for move in moves]
        spreads[chain] = (-1) ** foot * _SPREAD * strides[1, chain]
        supports[chain] = robot.mass / len(feet) * model.opt.gravity @ reach.jacobian()[:3]
    # A damped joint follows its target late, and not all the way.
    damping = motors.damping + model.dof_damping[model.jnt_dofadr[motors.joints]]
    lags, gains = 2 * np.pi * rate * damping / motors.stiffness, np.ones(model.njnt)
    phases[motors.joints] += np.arctan(lags) / (2 * np.pi)
    gains[motors.joints] = np.hypot(1, lags)
    supports[motors.joints] /= motors.stiffness
    arrays = phases, gains * lifts, gains * strides, spreads, supports, rises
    moving = (each[..., robot.moving] for each in arrays)
    return Gait._make([foot_phases, *moving, robot.size * _LOOKOUT])
