"""Where a model's geoms can touch the ground."""

import itertools

import mujoco
import numpy as np

_Geom = mujoco.mjtGeom
_CORNERS = np.array(list(itertools.product((-1, 1), repeat=3)))
_POLES = np.vstack((np.eye(3), -np.eye(3)))
_RIMS = np.array([(np.cos(a), np.sin(a), z) for a in np.arange(8) * np.pi / 4 for z in (-1, 1)])


def solid_geoms(model: mujoco.MjModel, bodies: np.ndarray) -> np.ndarray:
    """Those of these bodies that collide.

    A model for MJX may leave that to the pairs of a scene. Then its simple shapes are meant.
    """
    (own,) = np.nonzero(np.isin(model.geom_bodyid, bodies))
    is_paired = np.isin(own, (model.pair_geom1, model.pair_geom2))
    collides = (model.geom_contype | model.geom_conaffinity)[own] != 0
    is_simple = model.geom_type[own] != _Geom.mjGEOM_MESH.value
    return next((own[x] for x in (collides | is_paired, is_simple) if x.any()), own)


def outline(model: mujoco.MjModel, data: mujoco.MjData, geom: int) -> np.ndarray:
    """[points, 4]: the centres and the radii of spheres whose hull is the geom."""
    size, radius = model.geom_size[geom], 0.0
    match _Geom(model.geom_type[geom]):
        case _Geom.mjGEOM_SPHERE:
            points, radius = np.zeros((1, 3)), size[0]
        case _Geom.mjGEOM_CAPSULE:
            points, radius = size[1] * _POLES[2::3], size[0]
        case _Geom.mjGEOM_CYLINDER:
            points = _RIMS * size[[0, 0, 1]]
        case _Geom.mjGEOM_ELLIPSOID:
            points, radius = _POLES * (size - size.min()), size.min()
        case _Geom.mjGEOM_MESH:
            mesh = model.geom_dataid[geom]
            points = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
        case _:
            points = _CORNERS * size
    centres = data.geom_xpos[geom] + points @ data.geom_xmat[geom].reshape(3, 3).T
    return np.column_stack((centres, np.full(len(centres), radius)))


def lowest(spheres: np.ndarray) -> float:
    return float((spheres[:, 2] - spheres[:, 3]).min())
