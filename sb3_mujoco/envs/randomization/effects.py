"""Where a field of a model has no effect, and why. MuJoCo itself accepts any value in silence."""

from collections.abc import Callable
from typing import NamedTuple

import mujoco
import numpy as np

from sb3_mujoco.envs.randomization.contacts import contact_partners

#: The compiler builds on these when it marks a body as `simple`.
FIXED_IN_SIMPLE_BODIES = frozenset(("body_ipos", "body_iquat", "jnt_axis", "jnt_pos"))
_FREE, _BALL, _SLIDE = (
    int(getattr(mujoco.mjtJoint, f"mjJNT_{name}")) for name in ("FREE", "BALL", "SLIDE")
)
_SHAPED_BY_AN_ASSET = [
    int(getattr(mujoco.mjtGeom, f"mjGEOM_{name}")) for name in ("MESH", "HFIELD", "SDF")
]


class _Rule(NamedTuple):
    fields: str
    #: True for each of the field's rows that has no effect.
    applies: Callable[[mujoco.MjModel], np.ndarray | bool]
    reason: str


def _touches_nothing(model: mujoco.MjModel) -> np.ndarray:
    return ~(contact_partners(model).any(axis=1) | _is_in_a_pair(model))


def _is_outranked(model: mujoco.MjModel) -> np.ndarray:
    counts = contact_partners(model) & (model.geom_priority[:, None] >= model.geom_priority)
    return ~(counts.any(axis=1) | _is_in_a_pair(model))


def _is_frictionless(model: mujoco.MjModel) -> np.ndarray:
    rubs = contact_partners(model) & (np.maximum.outer(model.geom_condim, model.geom_condim) > 1)
    return ~(rubs.any(axis=1) | _is_in_a_pair(model))


def _is_in_a_pair(model: mujoco.MjModel) -> np.ndarray:
    return np.isin(np.arange(model.ngeom), [*model.pair_geom1, *model.pair_geom2])


def _has_no_medium(model: mujoco.MjModel) -> bool:
    return not (model.opt.density or model.opt.viscosity)


_RULES = (
    _Rule(
        "body_mass body_inertia body_ipos body_iquat body_gravcomp",
        lambda m: m.body_treeid < 0,
        "the body has no joint between it and the world",
    ),
    _Rule(
        "body_iquat",
        lambda m: np.ptp(m.body_inertia, axis=1) == 0,
        "the body has the same inertia about every axis",
    ),
    _Rule(
        "geom_size",
        lambda m: np.isin(m.geom_type, _SHAPED_BY_AN_ASSET),
        "a mesh or a height field takes its size from its asset. Scale that in the XML",
    ),
    _Rule(
        "geom_friction geom_solref geom_solimp geom_margin geom_gap geom_adhesion geom_surfacevel",
        _touches_nothing,
        "the geom collides with nothing, by its contype and conaffinity",
    ),
    _Rule("geom_friction", _is_frictionless, "its contacts have condim 1, and so no friction"),
    _Rule(
        "geom_solref geom_solimp",
        _is_outranked,
        "all that the geom touches has a higher priority. Name those geoms",
    ),
    _Rule("pair_friction", lambda m: m.pair_dim == 1, "with condim 1, a pair has no friction"),
    _Rule(
        "pair_solreffriction",
        lambda m: m.opt.cone != mujoco.mjtCone.mjCONE_ELLIPTIC.value,
        'it needs <option cone="elliptic"/>',
    ),
    _Rule("wind geom_fluid", _has_no_medium, "the model has no air. Set <option density>"),
    _Rule("jnt_pos", lambda m: np.isin(m.jnt_type, (_FREE, _SLIDE)), "the joint has no anchor"),
    _Rule("jnt_axis", lambda m: np.isin(m.jnt_type, (_FREE, _BALL)), "the joint has no axis"),
    _Rule(
        "jnt_range jnt_margin jnt_solref jnt_solimp",
        lambda m: ~m.jnt_limited,
        "the joint has no limits",
    ),
    _Rule("jnt_actfrcrange", lambda m: ~m.jnt_actfrclimited, "the joint has no force limit"),
    _Rule("jnt_springyield", lambda m: m.jnt_plasticadr < 0, "the joint's spring never yields"),
    _Rule("dof_solref dof_solimp", lambda m: m.dof_frictionloss == 0, "it has no frictionloss"),
    _Rule(
        "tendon_range tendon_margin tendon_solref_lim tendon_solimp_lim",
        lambda m: ~m.tendon_limited,
        "the tendon has no limits",
    ),
    _Rule(
        "tendon_solref_fri tendon_solimp_fri",
        lambda m: m.tendon_frictionloss == 0,
        "the tendon has no frictionloss",
    ),
    _Rule("tendon_actfrcrange", lambda m: ~m.tendon_actfrclimited, "it has no force limit"),
    _Rule("tendon_springyield", lambda m: m.tendon_plasticadr < 0, "its spring never yields"),
    _Rule(
        "tendon_lengthspring",
        lambda m: (m.tendon_stiffness == 0) & ~m.tendon_stiffnesspoly.any(axis=1),
        "the tendon has no stiffness",
    ),
    _Rule("actuator_ctrlrange", lambda m: ~m.actuator_ctrllimited, "the control has no limits"),
    _Rule("actuator_forcerange", lambda m: ~m.actuator_forcelimited, "it has no force limit"),
    _Rule("actuator_actrange", lambda m: ~m.actuator_actlimited, "its activation has no limits"),
    _Rule("actuator_dynprm", lambda m: m.actuator_dyntype == 0, "the actuator has no dyntype"),
    _Rule("actuator_biasprm", lambda m: m.actuator_biastype == 0, "the actuator has no biastype"),
    _Rule(
        "actuator_delay",
        lambda m: m.actuator_historyadr < 0,
        "the actuator keeps no history. Give it nsample, or draw action_delay",
    ),
    _Rule(
        "actuator_cranklength",
        lambda m: m.actuator_trntype != mujoco.mjtTrn.mjTRN_SLIDERCRANK.value,
        "the actuator is no slider-crank",
    ),
    _Rule(
        "actuator_lengthrange",
        lambda m: (m.actuator_gaintype != mujoco.mjtGain.mjGAIN_MUSCLE.value).repeat(
            m.actuator_outnum
        ),
        "the actuator is no muscle",
    ),
)


def why_no_effect(model: mujoco.MjModel, field: str, rows: np.ndarray) -> np.ndarray:
    """For each of `rows`, the reason or else ''."""
    reasons = np.full(len(rows), "", object)
    for rule in reversed(_RULES):
        if field in rule.fields.split():
            applies = np.asarray(rule.applies(model))
            reasons[applies[rows] if applies.ndim else applies] = rule.reason
    return reasons
