"""Drawing the fields of a model, around the values that it was compiled with."""

import copy
from collections.abc import Mapping
from typing import Any

import mujoco
import numpy as np
from mujoco.batch import MODEL_FIELDS

from sb3_mujoco.config.arguments import error_prefix
from sb3_mujoco.config.randomize import Disturbing, FieldChange
from sb3_mujoco.envs.object_names import find_objects
from sb3_mujoco.envs.randomization.effects import FIXED_IN_SIMPLE_BODIES, why_no_effect
from sb3_mujoco.envs.randomization.followers import followers_of
from sb3_mujoco.errors import ConfigError, suggestion

_KINDS_BY_PREFIX = {
    **{kind: kind for kind in "actuator body geom light pair site tendon".split()},
    "cam": "camera",
    "dof": "joint",
    "eq": "equality",
    "jnt": "joint",
    "mat": "material",
}
_OPTIONS = ("gravity", "wind")
# In these, each column means something else, and the first is the one that people mean.
_MIXED_COLUMNS = ("friction", "gear", "prm", "size", "solref", "solimp")
_MORE_MIXED_COLUMNS = ("_lim", "_fri", "poly", "eq_data", "geom_fluid")
#: Their first two columns are one value: for both directions of sliding, or a spring's rest length.
_TWIN_COLUMNS = ("pair_friction", "tendon_lengthspring")
_OF_LENGTH_ONE = ("quat", "jnt_axis", "light_dir")
_NEVER_NEGATIVE = ("armature", "damping", "friction", "frictionloss", "inertia", "mass", "size")
_DERIVED = ("0", "subtreemass", "rbound", "aabb")
_COMPUTED_AGAIN = ("body_margin", "dof_length")
_OVERWRITTEN = "the task's own reset sets it. Draw it there, or leave this object out"


class _Field:
    """One field's share of a draw. Unless `is_effective`, it changes only the numbers named."""

    def __init__(
        self,
        model: mujoco.MjModel,
        name: str,
        change: FieldChange,
        columns: np.ndarray,
        start: np.ndarray | None,
        *,
        is_effective: bool,
    ) -> None:
        self.name, self.change, self.columns = name, change, columns
        self.rows = _chosen_rows(model, name, change.names)
        self._array, self._place = _rows_of(model, name), np.ix_(self.rows, columns)
        self._is_unit = is_effective and name.endswith(_OF_LENGTH_ONE)
        self._followers = []
        if is_effective:
            self._followers = list(followers_of(model, name, self.rows, columns, change, start))
        places: list[tuple[np.ndarray, Any]] = [(self._array, self._place)]
        places += [(each.array, (each.row, each.columns)) for each in self._followers]
        if self._is_unit:
            places = [(self._array, self.rows), *((x.array, x.row) for x in self._followers)]
        self._nominal = [(array, place, array[place].copy()) for array, place in places]

    @property
    def values(self) -> np.ndarray:
        return self._array[self._place]

    def restore(self) -> None:
        for array, place, nominal in self._nominal:
            array[place] = nominal

    def apply(self, drawn: np.ndarray) -> None:
        """`drawn` has a row for each of `rows`, and one column or all."""
        drawn = np.broadcast_to(drawn, (len(self.rows), len(self.columns)))
        self._array[self._place] = self.change.applied(self.values, drawn)
        for array, row, columns, sources, source_columns, only_gives_way in self._followers:
            theirs, before = drawn[np.ix_(sources, source_columns)], array[row, columns]
            after = self.change.applied(before, theirs.min(0) if only_gives_way else theirs.max(0))
            array[row, columns] = np.minimum(before, after) if only_gives_way else after
        for array, rows, _ in self._nominal if self._is_unit else ():
            array[rows] /= np.linalg.norm(array[rows], axis=-1, keepdims=True)

    def why_no_effect(self, drawn_model: mujoco.MjModel) -> np.ndarray:
        """For each row, the reason or else ''. Call this while the field is not drawn."""
        reasons = why_no_effect(drawn_model, self.name, self.rows)
        if self.change.scale:
            is_zero = np.count_nonzero(self.values, axis=1) == 0
            for each in self._followers:
                is_zero[each.sources] &= not each.array[each.row, each.columns].any()
            reasons[is_zero & (reasons == "")] = "it is 0, and stays so. Use `range` or `add`"
            if self._is_unit and len(self.columns) == self._array.shape[1]:
                reasons[:] = "it is a direction, whose length does not count. Use `add`"
        return reasons


class _Draw:
    """One key of `randomize`: a field, and those that get the same factors."""

    def __init__(
        self,
        model: mujoco.MjModel,
        name: str,
        change: FieldChange,
        start: np.ndarray | None,
        *,
        is_effective: bool,
    ) -> None:
        self._model, self._change, others = model, change, change.also or ()
        widths = [_rows_of(model, each).shape[1] for each in (name, *others)]
        for other in others:
            if other.partition("_")[0] != name.partition("_")[0]:
                raise ConfigError(f"also: {other} belongs to other objects than {name}.")
        columns = [_chosen_columns(name, widths[0], change, is_effective=is_effective)]
        columns += map(np.arange, widths[1:])
        self.fields = [
            _Field(model, each, change, own, start, is_effective=is_effective)
            for each, own in zip((name, *others), columns, strict=True)
        ]
        has_twins = is_effective and name in _TWIN_COLUMNS and change.columns is None
        self._shape = len(self.fields[0].rows), 1 if change.scale or has_twins else len(columns[0])
        lowest = 0 if change.scale else change.lowest(self.fields[0].values.min())
        if name.endswith(_NEVER_NEGATIVE) and lowest < 0:
            raise ConfigError(f"this could make it {lowest:g}, and it cannot be negative.")
        if is_effective:
            self._refuse_harm()

    def _refuse_harm(self) -> None:
        model, first = self._model, self.fields[0]
        if first.name in _COMPUTED_AGAIN:
            raise ConfigError("MuJoCo computes it from other fields, so a draw would not last.")
        is_pair_of_limits = first.name.endswith("range") and len(first.columns) == 2
        if is_pair_of_limits and self._change.range:
            raise ConfigError(
                "`range` would draw its lower and its upper limit alike. Use `scale`, or `columns`."
            )
        for field in self.fields:
            if len(field.rows) != len(first.rows):
                raise ConfigError(f"also: {field.name} has other rows than {first.name}.")
            if field.name in FIXED_IN_SIMPLE_BODIES:
                bodies = model.jnt_bodyid[field.rows] if "jnt" in field.name else field.rows
                if (model.body_simple[bodies] & (model.body_dofnum[bodies] > 0)).any():
                    raise ConfigError(
                        "MuJoCo has compiled one of these bodies as simple, which fixes this "
                        'field. Give that body simple="false" in the XML.'
                    )

    def draw(self, rng: np.random.Generator) -> None:
        drawn = rng.uniform(*self._change.interval, self._shape)
        for field in self.fields:
            field.apply(drawn)

    def refuse_if_idle(self, reasons: np.ndarray) -> None:
        """`reasons` say why each row has no effect. Each name or glob must have one that has."""
        first, names = self.fields[0], self._change.names
        for pattern in names or [None]:
            rows = _chosen_rows(self._model, first.name, (pattern,) if pattern else None)
            if (own := reasons[np.isin(first.rows, rows)]).all():
                where = f" on '{pattern}'" if pattern else ""
                raise ConfigError(f"a draw would have no effect{where}, since {own[0]}.")


class ModelFields:
    """:param start: the task's own copy of `qpos0`, if it has one.
    :param is_effective: whether a draw reaches all that decides its effect, or is refused.
    """

    def __init__(
        self,
        model: mujoco.MjModel,
        changes: Mapping[str, FieldChange],
        start: np.ndarray | None,
        *,
        is_effective: bool,
    ) -> None:
        self.model, self._draws = model, {}
        for name, change in changes.items():
            with error_prefix(name):
                self._draws[name] = _Draw(model, name, change, start, is_effective=is_effective)
        self._latest: dict[str, np.ndarray] = {}

    def restore(self) -> None:
        for each in self._draws.values():
            for field in each.fields:
                field.restore()

    def draw(self, rng: np.random.Generator) -> None:
        """The constants that follow from the model must then be computed again."""
        self._change(rng)
        self._latest = {name: each.fields[0].values for name, each in self._draws.items()}

    def _change(self, rng: np.random.Generator) -> None:
        self.restore()
        for each in self._draws.values():
            each.draw(rng)

    def refuse_idle_draws(self) -> None:
        """One draw can give another its effect, so this looks at a model that has them all."""
        self._change(np.random.default_rng(0))
        drawn = copy.copy(self.model)
        self.restore()
        for name, each in self._draws.items():
            reasons, *others = (field.why_no_effect(drawn) for field in each.fields)
            with error_prefix(name):
                each.refuse_if_idle(np.where(np.all(others, axis=0), reasons, ""))

    def refuse_overwritten_draws(self) -> None:
        """Call this after the reset that follows a draw."""
        for name, each in self._draws.items():
            is_lost = (each.fields[0].values != self._latest[name]).any(axis=1)
            with error_prefix(f"randomize: {name}"):
                each.refuse_if_idle(np.where(is_lost, _OVERWRITTEN, "").astype(object))

    def refuse_unmoved_bodies(self, drawn: mujoco.MjData, plain: mujoco.MjData) -> None:
        """Both are at the start of the same episode, with the draws and without."""
        for name, poses in (("body_pos", "xpos"), ("body_quat", "xquat")):
            if each := self._draws.get(name):
                is_same = (getattr(drawn, poses) == getattr(plain, poses)).all(axis=1)
                reasons = np.where(is_same[each.fields[0].rows], _OVERWRITTEN, "").astype(object)
                with error_prefix(f"randomize: {name}"):
                    each.refuse_if_idle(reasons)


def _rows_of(model: mujoco.MjModel, name: str) -> np.ndarray:
    """A view of the field, with a row for each object."""
    known = [*_OPTIONS, *(each for each in MODEL_FIELDS if _can_be_drawn(model, each))]
    if name not in known:
        hint = suggestion(name, [*known, *Disturbing.model_fields])
        raise ConfigError(f"no field of MjModel with this name can be drawn.{hint}")
    if name in _OPTIONS:
        return getattr(model.opt, name)[None]
    if not (array := getattr(model, name)).size:
        kind = "user data" if len(array) else _KINDS_BY_PREFIX[name.partition("_")[0]]
        raise ConfigError(f"the model has no {kind}.")
    return array.reshape(len(array), -1)


def _can_be_drawn(model: mujoco.MjModel, name: str) -> bool:
    is_of_objects = name.partition("_")[0] in _KINDS_BY_PREFIX
    return is_of_objects and not name.endswith(_DERIVED) and getattr(model, name).dtype.kind == "f"


def _chosen_rows(model: mujoco.MjModel, name: str, patterns: tuple[str, ...] | None) -> np.ndarray:
    prefix = name.partition("_")[0]
    if patterns is None:
        return np.arange(int(prefix == "body"), len(_rows_of(model, name)))  # not the world
    if name in _OPTIONS:
        raise ConfigError("it belongs to no object, so it takes no `names`.")
    ids = [i for each in patterns for i in find_objects(model, _KINDS_BY_PREFIX[prefix], each)]
    return np.flatnonzero(np.isin(_owners(model, name), ids))


def _owners(model: mujoco.MjModel, name: str) -> np.ndarray:
    """The object of each row. A joint or an actuator may have several."""
    if name.startswith("dof_"):
        return model.dof_jntid
    if name in ("actuator_ctrlrange", "actuator_gear", "actuator_lengthrange"):
        counts = model.actuator_ctrlnum if name == "actuator_ctrlrange" else model.actuator_outnum
        return np.arange(model.nactuator).repeat(counts)
    return np.arange(len(getattr(model, name)))


def _chosen_columns(
    name: str, count: int, change: FieldChange, *, is_effective: bool
) -> np.ndarray:
    if change.columns is not None:
        if not all(0 <= column < count for column in change.columns):
            raise ConfigError(f"columns: it has the columns 0 to {count - 1}.")
        return np.unique(change.columns)
    if change.scale:
        return np.arange(count)
    if is_effective and name in _TWIN_COLUMNS:
        return np.arange(2)
    mixed = _MIXED_COLUMNS + (_MORE_MIXED_COLUMNS if is_effective else ())
    return np.arange(1 if name.endswith(mixed) else count)
