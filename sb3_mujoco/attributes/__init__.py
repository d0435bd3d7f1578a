"""An object's attributes as plain data, and back. All state of users' code is saved this way."""

from sb3_mujoco.attributes.reading import from_plain, set_attributes
from sb3_mujoco.attributes.writing import (
    Attributes,
    Plain,
    arrays_by_path,
    changing_names,
    get_attributes,
    is_record,
    to_plain,
)

__all__ = [
    "Attributes",
    "Plain",
    "arrays_by_path",
    "changing_names",
    "from_plain",
    "get_attributes",
    "is_record",
    "set_attributes",
    "to_plain",
]
