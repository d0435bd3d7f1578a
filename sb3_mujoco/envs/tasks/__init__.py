"""Tasks that are written over all their simulations at once. `table.py` lists the built-in ones."""

from sb3_mujoco.envs.rendering.opengl import select_opengl

select_opengl()  # These modules import mujoco, which reads the choice.
