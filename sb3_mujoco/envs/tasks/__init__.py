"""The built-in tasks, written over all their simulations at once. `table.py` lists them."""

from sb3_mujoco.envs.rendering.opengl import select_opengl

select_opengl()  # These modules import mujoco, which reads the choice.
