"""Where a robot's parts are in the model that is simulated, which may have more or fewer."""

import mujoco
import numpy as np

from sb3_mujoco.envs.actuators import holding_controls
from sb3_mujoco.envs.object_names import find_object, object_names
from sb3_mujoco.envs.tasks.locomotion import scene
from sb3_mujoco.envs.tasks.locomotion.robot import Robot


class Wiring:
    is_saved_elsewhere = True

    def __init__(self, robot: Robot, model: mujoco.MjModel) -> None:
        names, data = object_names(robot.model, "joint"), mujoco.MjData(model)
        for name in set(names).intersection(object_names(model, "joint")):
            data.joint(name).qpos = robot.data.joint(name).qpos
        mujoco.mj_fwdPosition(model, data)
        #: The whole `qpos` and `ctrl` while it stands.
        self.qpos, self.ctrl = data.qpos.copy(), holding_controls(model, data)
        #: Where its position begins in `qpos`.
        self.base = int(model.joint(names[robot.model.body_jntadr[robot.root]]).qposadr[0])
        joints = [find_object(model, "joint", names[x]) for x in robot.moving]
        #: Of the joints that move: their places in `qpos`, `qvel` and `ctrl`.
        self.places, self.dofs = model.jnt_qposadr[joints], model.jnt_dofadr[joints]
        is_on_a_joint = model.actuator_trntype <= mujoco.mjtTrn.mjTRN_JOINTINPARENT.value
        driven = np.where(is_on_a_joint, model.actuator_trnid[:, 0], -1).tolist()
        self.controls = model.actuator_ctrladr[[driven.index(x) for x in joints]]
        self.pose = self.qpos[self.places]
        self.limits = scene.joint_limits(model, joints)
        self.soles = [model.site(scene.SOLE.format(x)).id for x in range(len(robot.legs))]
