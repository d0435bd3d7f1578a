"""Drawing the fields of a model, around the values that it was compiled with."""

from collections.abc import Mapping

import mujoco
import numpy as np
from mujoco.batch import MODEL_FIELDS

from sb3_mujoco.config.arguments import error_prefix
from sb3_mujoco.config.randomize import Disturbing, FieldChange
from sb3_mujoco.envs.object_names import find_objects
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
_NEVER_NEGATIVE = ("armature", "damping", "friction", "frictionloss", "inertia", "mass", "size")
_DERIVED = ("0", "subtreemass", "rbound", "aabb")


class _Field:
    def __init__(self, model: mujoco.MjModel, name: str, change: FieldChange) -> None:
        self._change, others = change, change.also or ()
        arrays = [_rows_of(model, each) for each in (name, *others)]
        for other in others:
            if other.partition("_")[0] != name.partition("_")[0]:
                raise ConfigError(f"also: {other} belongs to other objects than {name}.")
        self._rows = _chosen_rows(model, name, change.names)
        columns = [_chosen_columns(name, arrays[0].shape[1], change)]
        columns += [np.arange(array.shape[1]) for array in arrays[1:]]
        places = [np.ix_(self._rows, each) for each in columns]
        self._parts = [(x, place, x[place]) for x, place in zip(arrays, places, strict=True)]
        nominal = self._parts[0][2]
        lowest = change.range[0] if change.range else change.add and nominal.min() + change.add[0]
        if name.endswith(_NEVER_NEGATIVE) and lowest and lowest < 0:
            raise ConfigError(f"this could make it {lowest:g}, and it cannot be negative.")

    def restore(self) -> None:
        for array, place, nominal in self._parts:
            array[place] = nominal

    def draw(self, rng: np.random.Generator) -> None:
        change, (array, place, nominal) = self._change, self._parts[0]
        if change.range:
            array[place] = rng.uniform(*change.range, nominal.shape)
        elif change.add:
            array[place] += rng.uniform(*change.add, nominal.shape)
        elif change.scale:
            factors = rng.uniform(*change.scale, (len(self._rows), 1))
            for array, place, _ in self._parts:
                array[place] *= factors


class ModelFields:
    def __init__(self, model: mujoco.MjModel, changes: Mapping[str, FieldChange]) -> None:
        self.model, self._scratch, self._fields = model, mujoco.MjData(model), []
        for name, change in changes.items():
            with error_prefix(name):
                self._fields.append(_Field(model, name, change))

    def draw(self, rng: np.random.Generator) -> None:
        """Change the model, and compute the constants that follow from it again."""
        for field in self._fields:
            field.restore()
        for field in self._fields:
            field.draw(rng)
        try:
            mujoco.mj_setConst(self.model, self._scratch)
        except mujoco.FatalError as error:
            raise ConfigError(f"randomize: MuJoCo refuses the drawn model: {error}") from None


def _rows_of(model: mujoco.MjModel, name: str) -> np.ndarray:
    """A view of the field, with a row for each object."""
    known = [*_OPTIONS, *(each for each in MODEL_FIELDS if _can_be_drawn(model, each))]
    if name not in known:
        hint = suggestion(name, [*known, *Disturbing.model_fields])
        raise ConfigError(f"no field of MjModel with this name can be drawn.{hint}")
    if name in _OPTIONS:
        return getattr(model.opt, name)[None]
    if not (array := getattr(model, name)).size:
        raise ConfigError(f"the model has no {_KINDS_BY_PREFIX[name.partition('_')[0]]}.")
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
    return np.flatnonzero(np.isin(model.dof_jntid, ids)) if prefix == "dof" else np.unique(ids)


def _chosen_columns(name: str, count: int, change: FieldChange) -> np.ndarray:
    if change.columns is None:
        return np.arange(1 if name.endswith(_MIXED_COLUMNS) and not change.scale else count)
    if not all(0 <= column < count for column in change.columns):
        raise ConfigError(f"columns: it has the columns 0 to {count - 1}.")
    return np.unique(change.columns)
