"""MujocoEnvs as a user would write them."""

import tempfile
from pathlib import Path

import gymnasium
import mujoco
import numpy as np
from gymnasium.envs.mujoco import MujocoEnv

XML = """<mujoco><worldbody><light pos="0 0 3"/><geom type="plane" size="2 2 .1"/>
<camera name="side" pos="0 -3 1" xyaxes="1 0 0 0 .3 1"/><body mocap="true" pos="1 0 2"/>
<body name="puck" pos="0 0 .5"><joint name="x" type="slide" axis="1 0 .2" stiffness="1"/>
<geom size="{size}" rgba="1 0 0 1"/></body></worldbody>
<actuator><motor joint="x" ctrlrange="-1 1" gear="300"/></actuator></mujoco>"""


class Puck(MujocoEnv):
    """It keeps a counter, a view of the simulation, and gravity and stiffness for each episode."""

    def __init__(self):
        with tempfile.TemporaryDirectory() as folder:
            (file := Path(folder, "puck.xml")).write_text(XML.format(size=0.2))
            super().__init__(str(file), 5, gymnasium.spaces.Box(-np.inf, np.inf, (2,), float))
        self.goal, self.body, self.count = self.data.mocap_pos[0], self.data.body("puck"), 0

    def step(self, action):
        self.do_simulation(action, self.frame_skip)
        self.count += 1
        self.goal[0] += 0.01
        distance = abs(self.data.qpos[0] - self.data.mocap_pos[0, 0])
        return self.state_vector(), self.count % 7 - distance, False, False, {}

    def reset_model(self):
        self.model.opt.gravity[2] = self.np_random.uniform(-12, -8)
        self.model.jnt_stiffness[0] = self.np_random.uniform(0, 50)
        mujoco.mj_forward(self.model, self.data)
        return self.state_vector()


class Rebuilt(Puck):
    def reset_model(self):
        size = self.np_random.uniform(0.15, 0.25)
        self.model = mujoco.MjModel.from_xml_string(XML.format(size=size))
        self.data = mujoco.MjData(self.model)
        self.goal, self.body = self.data.mocap_pos[0], self.data.body("puck")
        return super().reset_model()


class Painted(Puck):
    def render(self):
        return np.full((8, 8, 3), 7, np.uint8)


class Windy(gymnasium.Wrapper):
    """Draws gravity's pull to the side for each episode."""

    def reset(self, **keys):
        result = self.env.reset(**keys)
        task = self.unwrapped
        getattr(task, "physics", task).model.opt.gravity[0] = self.np_random.uniform(-3, 3)
        return result
