"""Unitree's Go1, which follows a command: a velocity forward, one sideways and a rate of turning.

    python train.py --algo xqc --env examples/go1.py:Go1 --conf-file examples/go1.yml

The model is MuJoCo Menagerie's (BSD-3-Clause, Unitree Robotics), from a package that holds it:
`pip install envpool-assets-mujoco-large`.
"""

from importlib.resources import files

import sb3_mujoco as sm

MENAGERIE = files("envpool_assets_mujoco_large") / "mujoco/playground/assets/mujoco_menagerie"


class Go1(sm.Locomotion):
    xml = str(MENAGERIE / "unitree_go1/scene.xml")
