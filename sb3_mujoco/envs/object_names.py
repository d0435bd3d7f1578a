"""The bodies, joints and other objects of a MuJoCo model, by name."""

from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from sb3_mujoco.errors import ConfigError, suggestion

if TYPE_CHECKING:
    import mujoco

_COUNTS = {"joint": "njnt", "camera": "ncam", "equality": "neq", "material": "nmat"}
_MOST_LISTED = 20


def object_names(model: "mujoco.MjModel", kind: str) -> list[str]:
    """By id. An object without a name has ''."""
    count = getattr(model, _COUNTS.get(kind, f"n{kind}"))
    return [getattr(model, kind)(index).name for index in range(count)]


def find_object(model: "mujoco.MjModel", kind: str, name: str) -> int:
    names = object_names(model, kind)
    if not name or name not in names:
        raise _unknown(kind, name, names)
    return names.index(name)


def find_objects(model: "mujoco.MjModel", kind: str, pattern: str) -> list[int]:
    """`pattern` is a name, or a glob such as `*_foot`."""
    names = object_names(model, kind)
    found = [i for i, name in enumerate(names) if name == pattern or fnmatchcase(name, pattern)]
    if not (pattern and found):
        raise _unknown(kind, pattern, names)
    return found


def _unknown(kind: str, name: str, names: list[str]) -> ConfigError:
    known = list(filter(None, names))
    listed = ", ".join(known[:_MOST_LISTED]) + (", ..." if len(known) > _MOST_LISTED else "")
    others = f"It has: {listed}." if known else "Give it that name in the XML."
    return ConfigError(f"the model has no {kind} '{name}'.{suggestion(name, known)} {others}")
