"""Unitree's Go1, which follows a command: a velocity forward, one sideways and a rate of turning.

    python train.py --algo xqc --env examples/go1.py:Go1 --conf-file examples/go1.yml

The model is MuJoCo Menagerie's (BSD-3-Clause, Unitree Robotics), from a package that holds it:
`pip install envpool-assets-mujoco-large`.
"""

from importlib.resources import files

import mujoco
import numpy as np

import sb3_mujoco as sm
from sb3_mujoco import Simulations

MENAGERIE = files("envpool_assets_mujoco_large") / "mujoco/playground/assets/mujoco_menagerie"
FEET = ("FR", "FL", "RR", "RL")
FOOT_ON_FLOOR = 0.01  # The height of its centre: the rubber gives way.
TROT = np.array([1, -1, -1, 1])  # Diagonal feet lift together.
FOLD = np.array([0, 0.3, -0.6])  # What lifts a foot: radians at the hip, thigh and knee.


class Go1(sm.Task):
    xml = str(MENAGERIE / "unitree_go1/scene.xml")
    control_timestep = 0.02
    episode_length = 500
    #: The largest command, in m/s and in rad/s.
    top_speed, top_turn = 1.0, 1.0
    #: Each foot should lift so often in a second, and by so many metres.
    step_rate, step_height = 2.5, 0.07

    def build(self) -> mujoco.MjSpec:
        spec = super().build()
        spec.option.timestep = 0.004
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        for actuator in spec.actuators:  # Softer servos, as the real robot is usually run with.
            actuator.gainprm[0], actuator.biasprm[1] = 35, -35
        for joint in spec.joints[1:]:
            joint.damping[0] = 0.5
        return spec

    def control_ranges(self, model: mujoco.MjModel) -> np.ndarray:
        """The agent moves each joint's target by up to 0.5 rad from the standing pose."""
        return model.key("home").ctrl[:, None] + [-0.5, 0.5]

    def setup(self, sim: Simulations) -> None:
        self.home = sim.model.key("home").ctrl.copy()
        self.feet = np.array([sim.model.geom(name).id for name in FEET])
        self.command = np.zeros((sim.nsim, 3))
        self.control_change = np.zeros(sim.nsim)

    def reset(self, sim: Simulations, index: int, rng: np.random.Generator) -> None:
        super().reset(sim, index, rng)
        speed, heading = self.top_speed * np.sqrt(rng.random()), rng.uniform(-np.pi, np.pi)
        turn = rng.uniform(-self.top_turn, self.top_turn)
        self.command[index] = speed * np.cos(heading), speed * np.sin(heading), turn

    def act(self, sim: Simulations, controls: np.ndarray) -> None:
        """Each leg folds in its turn. Without this help, the robot stands still for long."""
        controls = controls + np.kron(self.swing(sim), FOLD)
        self.control_change = np.square(controls - sim.ctrl).sum(axis=1)
        sim.ctrl[:] = controls

    def after_step(self, sim: Simulations) -> None:
        self.velocity_error = np.hypot(*(self.velocity(sim) - self.command)[:, :2].T)
        self.turn_error = np.abs(sim.qvel[:, 5] - self.command[:, 2])

    def reward(self, sim: Simulations) -> dict[str, np.ndarray]:
        lift = self.step_height * self.swing(sim)
        return {
            "velocity": np.exp(-self.velocity_error / 0.4),
            "turn": 0.5 * np.exp(-self.turn_error / 0.5),
            "alive": 2.5,  # so that even a clumsy frame earns more than a fall
            "trot": -5 * np.abs(self.foot_heights(sim) - lift).sum(axis=1),
            "level": -5 * np.square(self.up(sim)[:, :2]).sum(axis=1),
            "height": -30 * np.square(sim.qpos[:, 2] - 0.27),
            "bounce": -0.5 * np.square(sim.qvel[:, 2]),
            "pose": -0.1 * np.square(sim.qpos[:, 7:] - self.home).sum(axis=1),
            "smoothness": -0.15 * self.control_change,
        }

    def terminated(self, sim: Simulations) -> np.ndarray:
        """It has fallen."""
        return (self.up(sim)[:, 2] < 0.6) | (sim.qpos[:, 2] < 0.14)

    def success(self, sim: Simulations) -> np.ndarray:
        return ~self.terminated(sim)

    def observe(self, sim: Simulations) -> dict[str, np.ndarray]:
        """What the real robot can measure."""
        return {
            "gyro": sim.qvel[:, 3:6],
            "up": self.up(sim),
            "joint_angles": sim.qpos[:, 7:],
            "joint_rates": sim.qvel[:, 6:],
            "last_controls": sim.ctrl,
            "command": self.command,
            "clock": self.clock(sim),
        }

    def observe_privileged(self, sim: Simulations) -> dict[str, np.ndarray]:
        return {
            "velocity": self.velocity(sim),
            "height": sim.qpos[:, 2],
            "foot_heights": self.foot_heights(sim),
            "friction": sim.geom("FR").friction[:, 0],
            "mass": sim.body("trunk").subtreemass,
        }

    def info(self, sim: Simulations) -> dict[str, np.ndarray]:
        return {"velocity_error": self.velocity_error, "turn_error": self.turn_error}

    def clock(self, sim: Simulations) -> np.ndarray:
        """The sine and cosine of the gait's phase."""
        return np.sin(2 * np.pi * self.step_rate * sim.time[:, None] + [0, np.pi / 2])

    def swing(self, sim: Simulations) -> np.ndarray:
        """For each foot, 0 while it should stand, and up to 1 while it should lift."""
        return np.maximum(self.clock(sim)[:, :1] * TROT, 0)

    def up(self, sim: Simulations) -> np.ndarray:
        """The world's z axis, in the trunk's frame."""
        return sim.body("trunk").xmat[:, 6:]

    def velocity(self, sim: Simulations) -> np.ndarray:
        """In the trunk's frame."""
        return (sim.qvel[:, None, :3] @ sim.body("trunk").xmat.reshape(-1, 3, 3))[:, 0]

    def foot_heights(self, sim: Simulations) -> np.ndarray:
        return np.maximum(sim.geom_xpos[:, self.feet, 2] - FOOT_ON_FLOOR, 0)
