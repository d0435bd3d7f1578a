"""Runs the policy of `sb3-mujoco new pogo`, as exported to pogo.onnx, without sb3_mujoco."""

import json
from pathlib import Path

import mujoco
import numpy as np
import onnxruntime

policy = onnxruntime.InferenceSession("pogo.onnx")
about = json.loads(Path("pogo.onnx.json").read_text(encoding="utf-8"))
low, high = np.array([actuator["control_range"] for actuator in about["actuators"]]).T
model = mujoco.MjModel.from_xml_path("pogo.xml")
data, total = mujoco.MjData(model), 0.0
for _ in range(500):
    observation = np.concatenate([data.qpos[1:], data.qvel], dtype=np.float32)  # as in pogo.py
    action = policy.run(None, {"observation": observation[None]})[0][0]
    data.ctrl = (high + low) / 2 + (high - low) / 2 * action
    mujoco.mj_step(model, data, about["physics_steps"])
    mujoco.mj_step1(model, data)  # so that positions and sensors belong to the new state
    total += 1 + max(data.joint("x").qvel[0], -0.8) - 0.05 * np.square(data.ctrl).sum()
    if data.body("torso").xpos[2] < 0.35 or abs(data.joint("pitch").qpos[0]) > 1:
        break
print(f"Return: {total:.3f}")
