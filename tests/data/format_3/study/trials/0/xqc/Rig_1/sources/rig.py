import sb3_mujoco as sm


class Rig(sm.Task):
    xml = "rig.xml"
    episode_length = 25

    def reward(self, sim):
        return {
            "torque": sim.qfrc_actuator[:, 0],
            "finger": 100 * sim.qpos[:, 1],
            "knee": sim.qpos[:, 2],
            "slid": sim.qpos[:, 3],
            "ball": sim.qpos[:, 7],
        }
