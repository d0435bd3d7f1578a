"""Tasks as a user would write them."""

from collections import deque
from dataclasses import dataclass

import mujoco
import numpy as np

import sb3_mujoco as sm

XML = """<mujoco><option timestep="0.005"/><worldbody><light pos="0 0 3"/>
<geom name="floor" type="plane" size="9 9 .1"/><site name="goal" pos="1 0 .5"/>
<body name="cart" pos="0 0 .1"><joint name="x" type="slide" axis="1 0 0" damping=".5"/>
<joint name="z" type="slide"/><geom name="cart" size=".1" mass="1" priority="1" friction=".2"/>
<site name="skin" size=".11"/>
<body name="pole"><joint name="hinge" axis="0 1 0" damping=".05"/>
<geom name="pole" type="capsule" fromto="0 0 .15 0 0 .6" size=".02" mass=".2"/></body></body>
</worldbody><actuator><motor name="push" joint="x" ctrlrange="-4 8"/>
<motor name="twist" joint="hinge" gear=".2"/></actuator>
<sensor><touch name="touch" site="skin"/></sensor>
<keyframe><key qpos=".5 0 .1"/></keyframe></mujoco>"""


class Cart(sm.Task):
    """The least that a task can be."""

    control_timestep = 0.02
    episode_length = 20

    def build(self):
        return mujoco.MjSpec.from_string(XML)

    def reward(self, sim):
        return {"forward": sim.qvel[:, 0], "effort": -0.01 * (sim.ctrl**2).sum(1), "alive": 1}


@dataclass
class Filter:
    value: np.ndarray


class Busy(Cart):
    """It uses all that a task may, and keeps state in every usual way."""

    gain = 1.0

    def __init__(self, limit: float = 0.25):
        self.limit = limit

    def setup(self, sim):
        self.goal = np.zeros((sim.nsim, 2))
        self.goal_x = self.goal[:, 0]
        self.last = self.before_last = np.zeros((sim.nsim, 2))
        self.history = deque([np.zeros(sim.nsim)] * 3, 3)
        self.filter = Filter(np.zeros(sim.nsim, np.float32))
        self.notes = {"steps": np.zeros(sim.nsim, int)}
        self.weights = np.array([1.0, 2.0, 3.0])  # as long as a batch of three
        self.rngs = [None] * sim.nsim
        self.pole, self.height = sim.body("pole"), sim.qpos[:, 1]

    def reset(self, sim, index, rng):
        super().reset(sim, index, rng)
        self.goal[index] = rng.uniform(-1, 1, 2)
        sim.expand("site_pos")[index, sim.model.site("goal").id, 0] = self.goal_x[index]
        for rows in (self.last, self.before_last, self.filter.value, *self.history):
            rows[index] = 0
        self.notes["steps"][index], self.rngs[index] = 0, rng

    def act(self, sim, controls):
        self.before_last, self.last = self.last, controls
        sim.ctrl[:] = self.gain * controls - 0.01 * sim.sensor("touch").data - self.pole.xpos[:, :1]

    def after_step(self, sim):
        self.notes["steps"] += 1
        self.history.append(sim.qvel[:, 0].copy())
        self.filter.value = 0.9 * self.filter.value + sim.qpos[:, 2]
        self.gap = sim.site("goal").xpos[:, 0] - sim.qpos[:, 0]
        for index in np.flatnonzero(self.notes["steps"] == 2):
            self.goal[index, 1] = self.rngs[index].normal()

    def reward(self, sim):
        jerk = np.square(self.last - self.before_last).sum(1)
        return {"near": -abs(self.gap), "smooth": -0.01 * jerk}

    def terminated(self, sim):
        return abs(sim.qpos[:, 2]) > self.limit

    def success(self, sim):
        return self.gap > 0

    def observe(self, sim):
        recent = (np.stack(self.history, 1) * self.weights).sum(1)
        return {
            "state": np.hstack((sim.qpos, sim.qvel)),
            "goal": self.goal,
            "memory": np.column_stack((recent, self.filter.value, self.height)),
        }

    def observe_privileged(self, sim):
        return {"mass": sim.body("cart").mass, "steps": self.notes["steps"]}


class Learner(Busy):
    """It also has a motor model, a curriculum, a reset of many, and writes to its model."""

    top_level, episodes_per_level = 3, 2

    def setup(self, sim):
        super().setup(sim)
        self.heat = np.zeros(sim.nsim)

    def reset_many(self, sim, indices):
        super().reset_many(sim, indices)
        self.heat[indices] = sim.uniform(indices, 0, 0.1 * self.level)

    def reset(self, sim, index, rng):
        super().reset(sim, index, rng)
        sim.model.dof_damping[0] = rng.uniform(0.2, 1)

    def before_physics_step(self, sim):
        self.heat += 1e-3 * sim.ctrl[:, 0] ** 2
        sim.qfrc_applied[:, 0] = -self.heat * sim.qvel[:, 0]

    def after_step(self, sim):
        super().after_step(sim)
        self.heat += sim.uniform(range(sim.nsim), 0, 0.01)

    def observe(self, sim):
        return {**super().observe(sim), "heat": self.heat, "floor": sim.body("cart").cfrc_ext}

    def next_level(self, results):
        return self.level + 1
