"""A legged robot that follows a command: a velocity forward, one to the left, a rate of turning.

    class Go1(sm.Locomotion):
        xml = "unitree_go1/scene.xml"

The joints follow a plain step (gait.py), and the agent's actions correct it.
"""

import math
from collections.abc import Mapping, Sequence
from typing import ClassVar

import mujoco
import numpy as np

from sb3_mujoco.config.arguments import error_prefix
from sb3_mujoco.config.values import to_mapping
from sb3_mujoco.envs.batch.simulations import Simulations
from sb3_mujoco.envs.batch.task import Task
from sb3_mujoco.envs.tasks import rewards
from sb3_mujoco.envs.tasks.locomotion import scene, settings
from sb3_mujoco.envs.tasks.locomotion.feet import Feet
from sb3_mujoco.envs.tasks.locomotion.gait import lift, plan_gait
from sb3_mujoco.envs.tasks.locomotion.robot import ByJoint, Robot
from sb3_mujoco.envs.tasks.locomotion.symmetry import Mirror, find_twins, joint_mirror
from sb3_mujoco.envs.tasks.locomotion.terrain import SCAN, SCAN_MIRROR, Terrain
from sb3_mujoco.envs.tasks.locomotion.wiring import Wiring

#: They make the numbers of an observation about as large as each other, and so as noisy.
GYRO_SCALE, RATE_SCALE = 0.25, 0.05
#: It has fallen below this cosine of its tilt, or below this share of its height.
LEAST_UPRIGHT, LEAST_HEIGHT = 0.6, 0.55
#: Without a command it steps on for so many seconds, and in the last of them ever less.
STOPPING_SECONDS = 1.5
_TOP_LEVEL = 5
#: In training: the mean seconds of a command, the chance of a stop, and that of a 0 for each part.
_COMMAND_SECONDS, _STOPS, _ZEROS = 4, 0.1, (0.05, 0.15, 0.15)
_POLAR, _AXIAL = Mirror.of(1, -1, 1), Mirror.of(-1, 1, -1)
_COMMAND, _CLOCK = Mirror.of(1, -1, -1), Mirror.of(-1, -1)


class Locomotion(Task):
    """docs/legged_robots.md is the guide. An attribute that is None is found in the model."""

    trunk: str | None = None
    feet: Sequence[str] | None = None
    #: Where it faces in its first pose, in degrees from x.
    heading: float | None = None
    #: The angles in which it stands.
    pose: ByJoint | None = None
    #: For each joint its twin on the other side. False trains without the symmetry.
    mirror: Mapping[str, str] | bool | None = None
    #: The height of its hips in metres, which sets the scale of all else.
    size: float | None = None
    #: The joints beside the legs' that the agent moves. All others hold their pose.
    also_moves: Sequence[str] = ()
    stiffness: ByJoint | None = None
    damping: ByJoint | None = None
    speed_limits: ByJoint | None = None

    #: None draws commands of up to `top_speed` and `top_turn`.
    command: Sequence[float] | None = None
    top_speed: float | None = None
    top_turn = 1.0
    #: Of each foot: steps in a second, and their height.
    step_rate: float | None = None
    step_height: float | None = None
    #: The radians by which the action 1 moves a joint's target.
    action_range: float | None = None
    terrain = "flat"
    stair_height: float | None = None
    #: True makes the height scan privileged.
    blind = False
    #: False trains on the full model too.
    cheap_contacts = True
    #: They are laid on settings.py's: those of each class, and then those of `env_kwargs`.
    reward_weights: Mapping[str, float] = {}
    #: Then it has the full model, one command for each episode, and the weights of its class.
    evaluating = False
    when_evaluated: ClassVar = {"evaluating": True}
    control_timestep: float = 0.02
    episode_length = 500
    episodes_per_level = 64
    _roams = True

    @property
    def top_level(self) -> float | None:
        return None if self.terrain == "flat" else _TOP_LEVEL

    @top_level.setter
    def top_level(self, level: float | None) -> None:
        """It follows from `terrain`."""

    def build(self) -> mujoco.MjSpec:
        spec = super().build()
        scene.name_everything(spec)
        self.robot = robot = Robot(scene.compiled(spec, with_looks=self._is_shown), self)
        self.scale = settings.scale_of(robot, self)
        floor = scene.floor_height(robot)
        self.ground = Terrain(self.terrain, self.scale.stair_height, robot.size, floor or 0.0)
        scene.equip(spec, robot)
        if self.cheap_contacts and not self.evaluating:
            scene.simplify(spec, robot, self.control_timestep, whole_feet=self.terrain != "flat")
            scene.compiled(spec, with_looks=self._is_shown)
        if floor is None:
            scene.add_floor(spec)
        self.ground.add_to(spec)
        return spec

    def control_ranges(self, model: mujoco.MjModel) -> np.ndarray:
        pose = self.robot.angles(self.robot.moving)
        return pose[:, None] + self.scale.action_range * np.array([-1, 1])

    def setup(self, sim: Simulations) -> None:
        robot, count = self.robot, sim.nsim
        self.wiring = Wiring(robot, sim.model)
        self.gait = plan_gait(robot, self.scale.step_rate, self.scale.step_height)
        changes = {} if self.evaluating else self.reward_weights
        self.weights = settings.weights_of(robot, type(self), changes)
        with error_prefix("mirror"):
            given = {} if self.mirror in (None, True, False) else to_mapping(self.mirror)
            twins = {} if self.mirror is False else {**(find_twins(robot) or {}), **given}
            self.twins = joint_mirror(robot, twins) if twins else None
        self.soles = Feet(robot, self.wiring.soles, count)
        self.commands, self.cycles = np.zeros((count, 3)), np.zeros(count)
        self.until_next_command, self.until_standing = np.zeros(count, int), np.zeros(count)
        #: Of the terrain, from 0 to 1.
        self.difficulty = np.zeros(count)
        #: The last action as the joints got it, and the controls that were sent with it.
        self.actions, self.sent = np.zeros((2, count, len(robot.moving)))
        self.action_change, self.is_late = np.zeros((2, count))

    def reset(self, sim: Simulations, index: int, rng: np.random.Generator) -> None:
        qpos, wiring = sim.qpos[index], self.wiring
        qpos[:], sim.ctrl[index] = wiring.qpos, wiring.ctrl
        noise = self.reset_noise * rng.uniform(-1, 1, len(wiring.pose))
        qpos[wiring.places] = np.clip(wiring.pose + noise, *wiring.limits)
        self.draw_command(index, rng)
        self.until_standing[index] = STOPPING_SECONDS * self.commands[index].any()
        if self.terrain != "flat":
            self.difficulty[index] = self.level / (self.top_level or 1)
            self.ground.set_difficulty(sim.model, sim.mocap_pos[index], self.difficulty[index])
            self.ground.place(qpos[wiring.base :][:7], rng)
        sim.forward(stage=mujoco.mjtStage.mjSTAGE_POS)
        ground = self.ground.heights(
            sim.site_xpos[[index]][:, wiring.soles], self.difficulty[[index]]
        )
        qpos[wiring.base + 2] += self.soles.start(sim, index, ground[0])
        self.cycles[index] = self.actions[index] = self.is_late[index] = 0

    def draw_command(self, index: int, rng: np.random.Generator) -> None:
        speed, heading = self.scale.top_speed * math.sqrt(rng.random()), math.tau * rng.random()
        turn = rng.uniform(-self.scale.top_turn, self.scale.top_turn)
        self.commands[index] = speed * math.cos(heading), speed * math.sin(heading), turn
        self.until_next_command[index] = -1
        if self.command is not None:
            self.commands[index] = self.command
        elif not self.evaluating:
            self.commands[index] *= (rng.random(3) > _ZEROS) * (rng.random() > _STOPS)
            self.until_next_command[index] = rng.geometric(self.control_timestep / _COMMAND_SECONDS)

    @property
    def is_mirrored(self) -> np.ndarray:
        """In the second half of each stride, the agent sees and acts as in a mirror."""
        return (self.cycles >= 0.5) & (self.twins is not None)

    @property
    def vigor(self) -> np.ndarray:
        """[simulations, 1]: 1 while it walks, and 0 while it stands."""
        return np.minimum(self.until_standing, 1)[:, None]

    def before_delay(self, sim: Simulations, actions: np.ndarray) -> np.ndarray:
        actions = self.twins.where(self.is_mirrored, actions) if self.twins else actions
        self.action_change = rewards.squares(actions - self.actions)
        self.actions[:] = actions
        offsets = self.gait.offsets(self.cycles, self.commands, self.vigor)
        if self.terrain != "flat" and not self.blind:
            offsets += self.gait.climbs(self.cycles, self._grounds_before_feet(sim), self.vigor)
        offsets += self.scale.action_range * actions
        self.sent = self.wiring.pose + offsets
        return offsets / self.scale.action_range

    def act(self, sim: Simulations, controls: np.ndarray) -> None:
        self.is_late[:] = abs(controls - self.sent).max(axis=1) > 1e-5
        sim.ctrl[:, self.wiring.controls] = controls.clip(*self.wiring.limits)

    def after_step(self, sim: Simulations) -> None:
        advance = self.scale.step_rate * self.control_timestep
        self.cycles = (self.cycles + advance * (self.until_standing > 0)) % 1
        ground = self.ground.heights(sim.site_xpos[:, self.wiring.soles], self.difficulty)
        self.soles.follow(sim, ground, self.control_timestep)
        off = sim.sensor(scene.VELOCITY).data - self.commands
        self.velocity_error = np.hypot(off[:, 0], off[:, 1])
        self.turn_error = abs(sim.sensor(scene.GYRO).data[:, 2] - self.commands[:, 2])
        self.until_next_command -= 1
        for index in np.flatnonzero(self.until_next_command == 0).tolist():
            self.draw_command(index, sim.rngs[index])
        left = np.maximum(self.until_standing - self.control_timestep, 0)
        self.until_standing = np.where(self.commands.any(axis=1), STOPPING_SECONDS, left)

    def height(self, sim: Simulations) -> np.ndarray:
        """Of the trunk above the ground at its feet, as a share of that when it stands."""
        return (
            sim.site(scene.TRUNK).xpos[:, 2] - self.soles.ground.mean(axis=1)
        ) / self.robot.height

    def reward(self, sim: Simulations) -> dict[str, np.ndarray]:
        return rewards.weighted(self.terms(sim), self.weights)

    def terms(self, sim: Simulations) -> dict[str, np.ndarray]:
        """Before their weights. They are in the robot's own scale, so the weights suit any."""
        scale, robot, soles, xmat = self.scale, self.robot, self.soles, sim.site(scene.TRUNK).xmat
        lifted = lift(self.cycles[:, None] + self.gait.foot_phases) * self.vigor
        gaps = np.vecdot(soles.places[:, ::2] - soles.places[:, 1::2], xmat[:, None, 1::3])
        return {
            "alive": np.ones(sim.nsim),
            "velocity": rewards.closeness(self.velocity_error, 0.3 * scale.top_speed),
            "turn": rewards.closeness(self.turn_error, 0.6 * scale.top_turn),
            "steps": abs(soles.heights.clip(0) / scale.step_height - lifted)
            .clip(0, 1)
            .mean(axis=1),
            "slip": soles.slip / scale.top_speed,
            "tilt": rewards.tilt(xmat),
            "height": np.square(self.height(sim) - 0.97),
            "bounce": np.square(sim.sensor(scene.VELOCITY).data[:, 2] / scale.top_speed),
            "wobble": rewards.squares(sim.sensor(scene.GYRO).data[:, :2]),
            "pose": rewards.squares(sim.qpos[:, self.wiring.places] - self.wiring.pose),
            "smoothness": self.action_change,
            "effort": rewards.squares(self.torques(sim) * len(robot.legs) / robot.load),
            "crossing": rewards.beyond(gaps / robot.gaps, 0.6, np.inf),
            "soles": rewards.squares(soles.ups[..., :2]) * 2 * robot.soles[0].is_flat,
        }

    def torques(self, sim: Simulations) -> np.ndarray:
        return sim.qfrc_actuator[:, self.wiring.dofs]

    def terminated(self, sim: Simulations) -> np.ndarray:
        is_tilted = sim.site(scene.TRUNK).xmat[:, 8] < LEAST_UPRIGHT
        return is_tilted | (self.height(sim) < LEAST_HEIGHT)

    def success(self, sim: Simulations) -> np.ndarray:
        return ~self.terminated(sim)

    def senses(self, sim: Simulations) -> dict[str, tuple[np.ndarray, Mirror | None]]:
        """What a real robot can measure. Each part comes with what a mirror does to it."""
        trunk, wiring, joints = sim.site(scene.TRUNK), self.wiring, self.twins
        clock = np.sin(math.tau * (self.cycles[:, None] + [0, 0.25]))
        parts: dict[str, tuple[np.ndarray, Mirror | None]] = {
            "gyro": (GYRO_SCALE * sim.sensor(scene.GYRO).data, _AXIAL),
            "up": (trunk.xmat[:, 6:], _POLAR),
            "joint_angles": (sim.qpos[:, wiring.places] - wiring.pose, joints),
            "joint_rates": (RATE_SCALE * sim.qvel[:, wiring.dofs], joints),
            "last_action": (self.actions, joints),
            "command": (self.commands, _COMMAND),
            "clock": (clock * self.vigor, _CLOCK),
            "is_mirrored": (self.is_mirrored[:, None] * 1.0, None),
        }
        return parts | ({} if self.blind else self._scan(sim))

    def _scan(self, sim: Simulations) -> dict[str, tuple[np.ndarray, Mirror | None]]:
        if self.terrain == "flat":
            return {}
        (place, axes), robot = self._level_frame(sim), self.robot
        points = place[:, None, :2] + robot.size * SCAN @ axes
        below = place[:, 2:] - self.ground.heights(points, self.difficulty)
        return {"height_scan": ((robot.height - below) / robot.size, SCAN_MIRROR)}

    def _grounds_before_feet(self, sim: Simulations) -> np.ndarray:
        place, axes = self._level_frame(sim)
        feet = (self.soles.places - place[:, None])[..., :2] @ axes.mT
        holds = self.gait.footholds(feet, self.commands)
        points = place[:, None, :2] + holds.reshape(sim.nsim, -1, 2) @ axes
        return self.ground.heights(points, self.difficulty).reshape(holds.shape[:3])

    def _level_frame(self, sim: Simulations) -> tuple[np.ndarray, np.ndarray]:
        """The trunk's place, and as rows its forward and its left on the floor."""
        trunk = sim.site(scene.TRUNK)
        ahead = trunk.xmat[:, [0, 3]] / np.hypot(*trunk.xmat[:, [0, 3]].T)[:, None]
        return trunk.xpos, np.stack((ahead, ahead[:, ::-1] * [-1, 1]), axis=1)

    def observe(self, sim: Simulations) -> dict[str, np.ndarray]:
        return self._as_seen(self.senses(sim))

    def observe_privileged(self, sim: Simulations) -> dict[str, np.ndarray]:
        feet = np.arange(len(self.robot.legs))
        parts = {
            "velocity": (sim.sensor(scene.VELOCITY).data, _POLAR),
            "foot_heights": (self.soles.heights / self.robot.size, Mirror(feet ^ 1, 0 * feet + 1)),
            "height": (self.height(sim), None),
            "is_late": (self.is_late, None),
        }
        return self._as_seen(parts | (self._scan(sim) if self.blind else {}))

    def _as_seen(
        self, parts: Mapping[str, tuple[np.ndarray, Mirror | None]]
    ) -> dict[str, np.ndarray]:
        flips = self.is_mirrored
        return {name: x.where(flips, rows) if x else rows for name, (rows, x) in parts.items()}

    def info(self, sim: Simulations) -> dict[str, np.ndarray]:
        return {
            "velocity_error": self.velocity_error,
            "turn_error": self.turn_error,
            "slip": self.soles.slip,
            "torque": abs(self.torques(sim)).mean(axis=1),
        }
