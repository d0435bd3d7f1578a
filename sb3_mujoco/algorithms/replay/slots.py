"""Tensors that stay where they are, so that a compiled step finds each new input in them."""

from typing import Any

import numpy as np
import torch
from numpy.typing import DTypeLike
from torch import Tensor


class Slot:
    def __init__(self, shape: tuple[int, ...], dtype: DTypeLike, device: torch.device) -> None:
        array = np.zeros(shape, dtype)
        self.tensor = upload(array, device)
        self._array = array if device.type == "cpu" else None

    def write(self, values: Any) -> None:
        if self._array is not None:  # A call of torch costs as much as ten of NumPy.
            self._array[...] = values
        else:
            self.tensor.copy_(upload(np.array(values), self.tensor.device))


def upload(array: np.ndarray, device: torch.device) -> Tensor:
    """A copy from memory that is not pinned would wait for all the work that the GPU has queued."""
    with torch.inference_mode(False):
        tensor = torch.from_numpy(array)
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    if device.type == "cpu":
        return tensor
    return tensor.to(device, torch.float32 if tensor.is_floating_point() else None)


def copied_into(held: Any, new: Any) -> Any:
    """`held` with the values of `new`, if their tensors are alike, or else a copy of `new`."""
    if isinstance(new, Tensor):
        is_alike = isinstance(held, Tensor) and (held.shape, held.dtype) == (new.shape, new.dtype)
        if is_alike and new.dtype == torch.uint8 and new.is_cpu:
            held.numpy()[...] = new.numpy()  # torch's threads would go on spinning beside ours.
            return held
        return held.copy_(new) if is_alike else new.detach().clone()
    if isinstance(new, dict):
        parts = {key: copied_into((held or {}).get(key), x) for key, x in new.items()}
        return held if held and all(held.get(k) is x for k, x in parts.items()) else parts
    if isinstance(new, tuple):
        olds = held if type(held) is type(new) else [None] * len(new)
        items = list(map(copied_into, olds, new))
        return held if all(a is b for a, b in zip(olds, items, strict=True)) else type(new)(*items)
    return new
