"""Finding a robot's legs from its shape alone. No name of a body or a joint is read."""

from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from sb3_mujoco.envs.object_names import find_object
from sb3_mujoco.envs.tasks.locomotion.shapes import lowest, outline, solid_geoms
from sb3_mujoco.errors import ConfigError

#: A foot is so near to the lowest point, as a share of the height of the centre of mass.
_NEAR_THE_GROUND = 0.2
_FEWEST_JOINTS = 2
SET_FEET = 'Name the bodies that it stands on, as in feet = ("left_foot", "right_foot").'


class Leg(NamedTuple):
    foot: int
    #: The solid ones that move with the foot.
    geoms: list[int]
    #: The joints between the foot and the trunk that no other foot has, from the hip down.
    chain: list[int]

    def outline(self, model: mujoco.MjModel, data: mujoco.MjData) -> np.ndarray:
        return np.vstack([outline(model, data, geom) for geom in self.geoms])


def find_legs(
    model: mujoco.MjModel, data: mujoco.MjData, root: int, names: Sequence[str] | None
) -> list[Leg]:
    """`data` has the robot upright. `names` are those of its feet, if the user gives them."""
    geoms = solid_geoms(model, np.flatnonzero(model.body_rootid == root))
    if not len(geoms):
        raise ConfigError("it has no shapes, so it could not stand on a floor.")
    links = model.body_weldid[model.geom_bodyid[geoms]]
    if names is None:
        heights = np.array([lowest(outline(model, data, geom)) for geom in geoms])
        heights -= (ground := heights.min())
        is_low = heights < _NEAR_THE_GROUND * (data.subtree_com[root, 2] - ground)
        feet = _without_toes(model, {x for x in links[is_low].tolist() if x != root})
    else:
        feet = [find_object(model, "body", name) for name in names]
    legs = []
    for foot, chain in zip(feet, _own_joints(model, feet), strict=True):
        below = [model.body_weldid[foot] in ancestry(model, link) for link in links.tolist()]
        legs.append(Leg(foot, geoms[below].tolist(), chain))
    _check(model, legs, are_named=names is not None)
    return legs


def ancestry(model: mujoco.MjModel, body: int) -> list[int]:
    """From the root of its tree down to `body`."""
    return [*ancestry(model, int(model.body_parentid[body])), body] if body else []


def _without_toes(model: mujoco.MjModel, low: set[int]) -> list[int]:
    """Of low links that follow each other, an ankle's last one counts. Toes count as their foot."""
    feet = sorted(low.difference(*(ancestry(model, body)[:-1] for body in low)))
    chains = _own_joints(model, feet)
    parents = model.body_weldid[model.body_parentid[feet]].tolist()
    merged = {
        parent if len(chain) < _FEWEST_JOINTS and model.body_parentid[parent] else foot
        for foot, parent, chain in zip(feet, parents, chains, strict=True)
    }
    return feet if merged == set(feet) else _without_toes(model, merged)


def _own_joints(model: mujoco.MjModel, feet: list[int]) -> list[list[int]]:
    paths = [np.isin(model.jnt_bodyid, ancestry(model, foot)[1:]) for foot in feet]
    return [np.flatnonzero(path & (np.sum(paths, axis=0) == 1)).tolist() for path in paths]


def _check(model: mujoco.MjModel, legs: list[Leg], *, are_named: bool) -> None:
    names = [model.body(leg.foot).name for leg in legs]
    if len(legs) < 2 or len(legs) % 2:
        found = f"{len(legs)} ({', '.join(names)})" if legs else "none"
        source = "`feet` has" if are_named else "near the ground in its first pose it has"
        raise ConfigError(f"it needs pairs of feet, and {source} {found}. {SET_FEET}")
    for name, leg in zip(names, legs, strict=True):
        if len(leg.chain) < _FEWEST_JOINTS:
            raise ConfigError(
                f"'{name}' is no foot: a leg has at least {_FEWEST_JOINTS} joints of its own, and "
                f"this has {len(leg.chain)}. {SET_FEET}"
            )
        if not are_named and _is_a_wheel(model, leg):
            raise ConfigError(f"'{name}' turns without a limit, as a wheel does. {SET_FEET}")
        if not leg.geoms:
            raise ConfigError(f"the foot '{name}' has no shape that collides. {SET_FEET}")


def _is_a_wheel(model: mujoco.MjModel, leg: Leg) -> bool:
    """Its shapes lie around the axis of a joint without limits."""
    last, geom = leg.chain[-1], max(leg.geoms, key=model.geom_rbound.__getitem__)
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    apart = np.linalg.norm(np.cross(data.geom_xpos[geom] - data.xanchor[last], data.xaxis[last]))
    is_round = model.geom_type[geom] != mujoco.mjtGeom.mjGEOM_BOX.value
    return bool(is_round and not model.jnt_limited[last] and apart < 0.05 * model.geom_rbound[geom])
