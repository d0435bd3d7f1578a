"""Which geoms can touch each other."""

import mujoco
import numpy as np


def contact_partners(model: mujoco.MjModel) -> np.ndarray:
    """[geoms, geoms], by their contype and conaffinity. Explicit pairs are not among them."""
    fits = (model.geom_contype[:, None] & model.geom_conaffinity) != 0
    welds, moves = model.body_weldid[model.geom_bodyid], can_move(model)
    partners = (fits | fits.T) & (welds[:, None] != welds) & (moves[:, None] | moves)
    partners[model.pair_geom1, model.pair_geom2] = False
    partners[model.pair_geom2, model.pair_geom1] = False
    return partners


def can_move(model: mujoco.MjModel) -> np.ndarray:
    """[geoms]."""
    return model.body_treeid[model.geom_bodyid] >= 0
