"""A legged robot's controller. It needs only mujoco, numpy and onnxruntime.

    python run.py                       play the test's episodes, and print the errors
    python run.py --command 0.6 0 0     forward and sideways in m/s, and turning in rad/s
    python run.py --window              watch it

For a real robot, take `Controller`, and give it the robot's own measurements.
"""

import argparse
import json
import time
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
import onnxruntime


class Controller:
    """Call `targets` every `period` seconds, and `torques` at each step of the motors.

    Angles, rates, targets and torques are in the order of the recipe's `joints`. Directions are the
    trunk's: forward, left and up.
    """

    def __init__(self, folder: Path) -> None:
        self.recipe = recipe = json.loads((folder / "controller.json").read_bytes())
        self.period = recipe["frame"] * recipe["action_repeat"]
        self.joints = {key: np.array(values, float) for key, values in recipe["motors"].items()}
        self._gait = {key: np.array(values) for key, values in recipe["gait"].items()}
        self._moving = [recipe["joints"].index(name) for name in recipe["moving_joints"]]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._policy = onnxruntime.InferenceSession(folder / "policy.onnx", options)
        self.reset()

    def reset(self) -> None:
        self._cycle, self._action = 0.0, np.zeros(len(self._moving))
        self._until_standing = 0.0
        self._frames: list[np.ndarray] = []

    def targets(
        self,
        command: np.ndarray,
        gyro: np.ndarray,
        up: np.ndarray,
        angles: np.ndarray,
        rates: np.ndarray,
        feet: np.ndarray | None = None,
        ground: Callable[[np.ndarray], np.ndarray] | None = None,
    ) -> np.ndarray:
        """Only a recipe with `scan_points` needs `feet` and `ground`.

        :param up: the direction against gravity, of length 1.
        :param feet: the soles' points. A point is [forward, left] from the trunk, on the floor.
        :param ground: from points to the ground's heights there, where the trunk's is 0.
        """
        recipe, pose, moving = self.recipe, self.joints["pose"], self._moving
        if np.any(command):
            self._until_standing = recipe["stopping_seconds"]
        vigor = min(self._until_standing, 1)
        is_mirrored = self._cycle >= 0.5 and recipe["action_mirror"] is not None
        measured = {
            "gyro": gyro,
            "up": up,
            "joint_angles": (angles - pose)[moving],
            "joint_rates": rates[moving],
            "last_action": self._action,
            "command": command,
            "clock": vigor * np.sin(2 * np.pi * (self._cycle + np.array([0, 0.25]))),
            "is_mirrored": [is_mirrored],
        }
        step = self._step(command, vigor)
        if recipe["scan_points"]:
            if feet is None or ground is None:
                raise TypeError("This controller sees its terrain. Give it `feet` and `ground`.")
            measured["height_scan"] = recipe["height"] + ground(np.array(recipe["scan_points"]))
            step += self._climb(command, vigor, feet, ground)
        parts = []
        for part in recipe["observation"]:
            values = part["scale"] * np.array(measured[part["name"]])
            parts.append(_mirrored(values, is_mirrored and part["mirror"]))
        frame = np.concatenate(parts)
        self._action = _mirrored(self._act(frame), is_mirrored and recipe["action_mirror"])
        targets = pose.copy()
        targets[moving] += step + recipe["action_range"] * self._action
        for _ in range(recipe["action_repeat"]):
            advance = recipe["step_rate"] * recipe["frame"]
            self._cycle = (self._cycle + advance * (self._until_standing > 0)) % 1
            self._until_standing = max(self._until_standing - recipe["frame"], 0)
        return np.fmin(np.fmax(targets, self.joints["lowest"]), self.joints["highest"])

    def _act(self, frame: np.ndarray) -> np.ndarray:
        """The policy sees the latest frames, the oldest first."""
        stack = self.recipe["frame_stack"]
        filler = frame if stack["padding"] == "first" else 0 * frame
        self._frames = [*(self._frames or [filler] * stack["n"])[1:], frame]
        inputs = {self._policy.get_inputs()[0].name: np.concatenate(self._frames, dtype="f4")[None]}
        return self._policy.run(None, inputs)[0][0]

    def _step(self, command: np.ndarray, vigor: float) -> np.ndarray:
        """The plain step, which the actions correct."""
        gait = self._gait
        own = (self._cycle + gait["phases"]) % 1
        wave, ahead = np.sin(2 * np.pi * own), 1 - 4 * abs(own - 0.5)
        step = wave.clip(0) * gait["lifts"] - (2 * wave).clip(-1, 1) * gait["supports"]
        step += ahead * (command @ gait["strides"]) + abs(command[1]) * gait["spreads"]
        return gait["supports"] + vigor * step

    def _climb(self, command: np.ndarray, vigor: float, feet: np.ndarray, ground: Any) -> Any:
        """A foot that stands keeps the trunk level, and one in the air clears what is before it."""
        gait, ways = self._gait, command[:2] + command[2] * feet[:, ::-1] * [-1, 1]
        ways /= np.linalg.norm(ways, axis=1, keepdims=True) + 0.1
        grounds = np.array([ground(feet + distance * ways) for distance in gait["lookout"]])
        wave = np.sin(2 * np.pi * (self._cycle + gait["foot_phases"] + 0.05))
        under, swing = grounds[0], (2 * vigor * wave).clip(0, 1)
        return (under + swing * (grounds.max(axis=0) - under) - under.mean()) @ gait["rises"]

    def torques(self, targets: np.ndarray, angles: np.ndarray, rates: np.ndarray) -> np.ndarray:
        """A motor's torque fades from half its top speed on. A limit that it lacks is NaN."""
        joints, top = self.joints, self.joints["top_torque"]
        torques = joints["stiffness"] * (targets - angles) - joints["damping"] * rates
        share = rates / joints["top_speed"]
        torques = np.fmin(np.fmax(torques, -2 * top * (1 + share)), 2 * top * (1 - share))
        return np.fmin(np.fmax(torques, -top), top)


def _mirrored(values: np.ndarray, mirror: Any) -> np.ndarray:
    return values[mirror["order"]] * mirror["signs"] if mirror else values


class Simulation:
    """The maker's model, at its own timestep. It gets only a ground, if the folder has one."""

    def __init__(self, folder: Path) -> None:
        self.controller = Controller(folder)
        self.setup = setup = json.loads((folder / "simulation.json").read_bytes())
        spec = mujoco.MjSpec.from_file(str(folder / setup["model"]))
        if setup["ground"]:
            for geom in map(spec.geoms.__getitem__, setup["solid_geoms"]):
                geom.conaffinity |= setup["ground_bit"]
            ground = mujoco.MjSpec.from_file(str(folder / setup["ground"]))
            ground.option = spec.option
            spec.attach(ground, prefix="ground/", frame=spec.worldbody.add_frame())
        self.model = model = spec.compile()
        self.data, self._without_robot = mujoco.MjData(model), mujoco.MjData(model)
        self._without_robot.qpos[setup["base"] + 2] = -1000
        mujoco.mj_kinematics(model, self._without_robot)
        joints = model.actuator_trnid[setup["actuators"], 0]
        self._places, self._dofs = model.jnt_qposadr[joints], model.jnt_dofadr[joints]
        self._controls = model.actuator_ctrladr[setup["actuators"]]
        limits = np.where(
            model.actuator_ctrllimited[:, None], model.actuator_ctrlrange, [-np.inf, np.inf]
        )
        self._limits, self._laws = limits[self._controls].T, np.array(setup["laws"]).T

    def play(self, episode: dict[str, Any], watch: Callable[[], bool]) -> tuple[list[Any], bool]:
        """The errors of velocity and of turning in each period, and whether it has fallen."""
        model, data, controller, setup = self.model, self.data, self.controller, self.setup
        mujoco.mj_resetData(model, data)
        data.qpos[:], data.ctrl[:], command = (
            episode["qpos"],
            setup["ctrl"],
            np.array(episode["command"]),
        )
        controller.reset()
        errors: list[Any] = []
        gyro, _, axes = self._trunk()
        while len(errors) < setup["periods"] and watch():
            angles, rates = data.qpos[self._places], data.qvel[self._dofs]
            targets = controller.targets(
                command, gyro, axes[2], angles, rates, *self._terrain(axes)
            )
            for _ in range(round(controller.period / model.opt.timestep)):
                self._drive(targets)
                mujoco.mj_step(model, data)
            gyro, velocity, axes = self._trunk()
            errors.append((np.hypot(*(velocity - command)[:2]), abs(gyro[2] - command[2])))
            height = data.xpos[setup["trunk"], 2] - np.mean(self._ground(data.xpos[setup["feet"]]))
            if axes[2, 2] < setup["least_upright"] or height < setup["least_height"]:
                return errors, True
        return errors, False

    def _drive(self, targets: np.ndarray) -> None:
        """Each actuator gets the control for which it gives the PD loop's torque."""
        data, (gain, offset, stiffness, damping) = self.data, self._laws
        angles, rates = data.qpos[self._places], data.qvel[self._dofs]
        torques = self.controller.torques(targets, angles, rates)
        bias = offset - stiffness * angles - damping * rates
        top = self.controller.joints["top_torque"]
        data.ctrl[self._controls] = controls = ((torques - bias) / gain).clip(*self._limits)
        # A servo may be too soft to be asked for that much, though its motor has the torque.
        given = np.fmin(np.fmax(gain * controls + bias, -top), top)
        data.qfrc_applied[self._dofs] = torques - given

    def _trunk(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Its rate of turning and its velocity in its own axes, and those axes as columns."""
        model, data, trunk, twist = self.model, self.data, self.setup["trunk"], np.empty(6)
        for compute in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_comVel):
            compute(model, data)
        mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_XBODY, trunk, twist, False)
        axes = data.xmat[trunk].reshape(3, 3) @ self.controller.recipe["trunk_axes"]
        return twist[:3] @ axes, twist[3:] @ axes, axes

    def _terrain(self, axes: np.ndarray) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
        """What a real robot has from its joints' angles and its map of heights."""
        data, feet = self.data, self.setup["feet"]
        place, (cos, sin) = data.xpos[self.setup["trunk"]], axes[:2, 0] / np.hypot(*axes[:2, 0])
        level = np.array([[cos, sin], [-sin, cos]])
        turns = data.xmat[feet].reshape(-1, 3, 3)
        soles = data.xpos[feet] + np.einsum("fij,fj->fi", turns, self.setup["soles"]) - place
        return soles[:, :2] @ level.T, lambda x: self._ground(place[:2] + x @ level) - place[2]

    def _ground(self, points: np.ndarray) -> np.ndarray:
        """Its height at each, from a ray that comes down from a little above the trunk."""
        top, down = self.data.xpos[self.setup["trunk"], 2] + 0.5, np.array([0, 0, -1.0])
        return top - np.array([
            mujoco.mj_ray(self.model, self._without_robot, [x, y, top], down, None, True, -1, None)
            for x, y, *_ in points
        ])  # fmt: skip


def score(
    simulation: Simulation, episodes: list[Any], watch: Callable[[], bool] = lambda: True
) -> tuple[float, float, int]:
    """The mean errors of velocity and of turning, and the number of falls."""
    played = [simulation.play(episode, watch) for episode in episodes]
    velocity, turn = np.mean([each for errors, _ in played for each in errors], axis=0)
    return velocity, turn, sum(has_fallen for _, has_fallen in played)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--command", type=float, nargs=3, metavar=("FORWARD", "SIDEWAYS", "TURN"))
    parser.add_argument("--window", action="store_true", help="on macOS, run this with mjpython")
    arguments = parser.parse_args()
    simulation = Simulation(Path(__file__).parent)
    episodes = simulation.setup["episodes"]
    if arguments.command:
        episodes = [{**episodes[0], "command": arguments.command}]
    opened: Any = nullcontext()
    if arguments.window:
        from mujoco import viewer

        opened = viewer.launch_passive(simulation.model, simulation.data)
        opened.cam.type = mujoco.mjtCamera.mjCAMERA_TRACKING
        opened.cam.trackbodyid = simulation.setup["trunk"]
    with opened as window:

        def watch() -> bool:
            if window:
                window.sync()
                time.sleep(-time.monotonic() % simulation.controller.period)
            return not window or window.is_running()

        velocity, turn, falls = score(simulation, episodes, watch)
    print(f"Velocity error {velocity:.3f} m/s, turning error {turn:.3f} rad/s, {falls} fall(s).")


if __name__ == "__main__":
    main()
