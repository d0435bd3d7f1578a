"""Nested plain data with NumPy arrays in it, as one npz file that needs no pickle."""

import io
import json
import math
from typing import Any

import numpy as np

_TREE, _BYTES = "tree", "bytes"  # JSON text, and all arrays end to end: a zip's member is slow.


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
    packed = bytearray()

    def encode(value: object) -> object:
        if isinstance(value, np.ndarray | np.generic):
            shape = value.shape if isinstance(value, np.ndarray) else None
            place = [np.lib.format.dtype_to_descr(value.dtype), shape, len(packed)]
            packed.extend(value.tobytes())
            return {"packed": place}
        if isinstance(value, dict):
            return {"dict": [[encode(key), encode(item)] for key, item in value.items()]}
        if isinstance(value, tuple):
            return {"tuple": [encode(item) for item in value]}
        return [encode(item) for item in value] if isinstance(value, list) else value

    tree = json.dumps(encode(state)).encode()
    content = io.BytesIO()
    members = {_TREE: np.frombuffer(tree, np.uint8), _BYTES: np.frombuffer(packed, np.uint8)}
    np.savez(content, allow_pickle=False, **members)
    return content.getvalue()


def state_from_bytes(content: bytes) -> Any:
    with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
        packed = arrays.get(_BYTES)

        def decode(node: dict[str, Any]) -> object:
            ((kind, value),) = node.items()
            if kind == "packed":
                descr, shape, start = value
                dtype = np.lib.format.descr_to_dtype(descr)
                array = np.frombuffer(packed, dtype, math.prod(shape or ()), start).copy()
                return array[0] if shape is None else array.reshape(shape)
            if kind in ("array", "scalar"):
                return arrays[value] if kind == "array" else arrays[value][()]
            if kind == "numbers":
                dtype, shape, numbers = value
                array = np.array(numbers, dtype)
                return array[()] if shape is None else array.reshape(shape)
            return dict(value) if kind == "dict" else tuple(value)

        return json.loads(arrays[_TREE].tobytes(), object_hook=decode)
