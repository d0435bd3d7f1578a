"""All that steps envs. They are always a batch, and a single env is a batch of one.

A step goes from the outside in through these files:

    vec_env.py, single_env.py   SB3's interface, and Gymnasium's
    episodes.py                 our options, on arrays: actions.py, disturbances.py, senses.py
    simulator.py                what `Episodes` asks of the envs, frame by frame
    task_simulator.py           that, for a `Task`. separate_envs.py does it for Gymnasium envs
    task.py, simulations.py     the task's own methods, and the physics that they get as `sim`
"""

from sb3_mujoco.envs.rendering.opengl import select_opengl

select_opengl()  # These modules import mujoco, which reads the choice.
