"""Nested plain data with NumPy arrays in it, as one npz file that needs no pickle."""

import io
import json
from typing import Any

import numpy as np

_TREE = "tree"  # JSON text, in which {"array": "3"} stands for the file's array named 3
# So few numbers of these types stand in the tree itself: a member of a zip is slow to write.
_FEW, _PLAIN_TYPES = 16, "?bBhHiIlLqQefd"


def is_plain(value: object) -> bool:
    """Whether `state_to_bytes` takes it."""
    if isinstance(value, dict):
        return all(map(is_plain, value.items()))
    if isinstance(value, list | tuple):
        return all(map(is_plain, value))
    if isinstance(value, np.ndarray | np.generic):
        return not value.dtype.hasobject
    return value is None or isinstance(value, int | float | str)


def state_to_bytes(state: object) -> bytes:
    arrays: dict[str, np.ndarray | np.generic] = {}

    def encode(value: object) -> object:
        if isinstance(value, np.ndarray | np.generic):
            if value.dtype.char in _PLAIN_TYPES and value.size <= _FEW:
                shape = value.shape if isinstance(value, np.ndarray) else None
                return {"numbers": [value.dtype.name, shape, value.tolist()]}
            name = str(len(arrays))
            arrays[name] = value
            return {"array" if isinstance(value, np.ndarray) else "scalar": name}
        if isinstance(value, dict):
            return {"dict": [[encode(key), encode(item)] for key, item in value.items()]}
        if isinstance(value, tuple):
            return {"tuple": [encode(item) for item in value]}
        return [encode(item) for item in value] if isinstance(value, list) else value

    tree = json.dumps(encode(state)).encode()
    content = io.BytesIO()
    np.savez(content, allow_pickle=False, **{_TREE: np.frombuffer(tree, np.uint8)}, **arrays)
    return content.getvalue()


def state_from_bytes(content: bytes) -> Any:
    with np.load(io.BytesIO(content), allow_pickle=False) as arrays:

        def decode(node: dict[str, Any]) -> object:
            ((kind, value),) = node.items()
            if kind in ("array", "scalar"):
                return arrays[value] if kind == "array" else arrays[value][()]
            if kind == "numbers":
                dtype, shape, numbers = value
                array = np.array(numbers, dtype)
                return array[()] if shape is None else array.reshape(shape)
            return dict(value) if kind == "dict" else tuple(value)

        return json.loads(arrays[_TREE].tobytes(), object_hook=decode)
