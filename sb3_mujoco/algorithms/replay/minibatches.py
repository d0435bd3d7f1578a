"""A rollout's minibatches, with SB3's draws. A compiled step gathers its own."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.buffers import DictRolloutBuffer, RolloutBuffer
from stable_baselines3.common.type_aliases import DictRolloutBufferSamples, RolloutBufferSamples

from sb3_mujoco.algorithms.replay.n_step import each_part
from sb3_mujoco.algorithms.replay.slots import Slot, copied_into, upload
from sb3_mujoco.algorithms.replay.transitions import without_doubles

_FIELDS = ("observations", "actions", "values", "log_probs", "advantages", "returns")


def is_stock(buffer: RolloutBuffer) -> bool:
    is_sb3s = type(buffer) in (RolloutBuffer, DictRolloutBuffer)
    return is_sb3s and not vars(buffer).keys() & vars(RolloutBuffer).keys()


class Minibatches:
    def __init__(self, device: torch.device) -> None:
        self._device, self.is_stock = device, True
        #: The whole rollout or, from a buffer of the user's, the latest minibatch of each size.
        self._rows: Any = None
        self._by_size: dict[int, Any] = {}
        self._chosen, self._size = Slot((0,), np.int64, device), 0

    def load(self, buffer: RolloutBuffer) -> None:
        """Env by env, as SB3 lays it out, so that its permutation picks the same minibatches."""
        self._buffer, self.is_stock = buffer, is_stock(buffer)
        self._count = buffer.buffer_size * buffer.n_envs
        if not self.is_stock:
            return

        def rows(array: np.ndarray) -> torch.Tensor:
            if not buffer.generator_ready:
                array = array.swapaxes(0, 1).reshape(self._count, *array.shape[2:])
            return without_doubles(upload(array, self._device))

        observations, actions, *columns = (each_part(rows, vars(buffer)[x]) for x in _FIELDS)
        samples = (
            DictRolloutBufferSamples if isinstance(observations, dict) else RolloutBufferSamples
        )
        self._rows = copied_into(
            self._rows, samples(observations, actions.float(), *(x.flatten() for x in columns))
        )

    def draw(self, size: int) -> Iterator[None]:
        """One epoch. Between two of its turns, `gather` gives a minibatch."""
        if not self.is_stock:
            for samples in self._buffer.get(size):
                self._size = count = len(samples.actions)
                self._by_size[count] = copied_into(self._by_size.get(count), samples)
                yield
            return
        if len(self._chosen.tensor) != size:
            self._chosen = Slot((size,), np.int64, self._device)
        order = np.resize(np.random.permutation(self._count), (-(-self._count // size), size))
        for number, chosen in enumerate(order):
            self._size = min(size, self._count - number * size)
            self._chosen.write(chosen)
            yield

    def gather(self) -> Any:
        if not self.is_stock:
            return self._by_size[self._size]
        chosen = self._chosen.tensor[: self._size]
        return type(self._rows)(*(each_part(lambda x: x[chosen], field) for field in self._rows))
