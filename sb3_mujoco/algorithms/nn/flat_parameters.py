"""Many parameters as views of one buffer, so that one call updates them all."""

from collections.abc import Sequence

import torch
from torch import Tensor


class FlatParameters:
    """Moves `parameters` into one fp32 vector, in order, and leaves each a view of its slice.

    The modules that own them keep working: they see every change to `values`, and the reverse.
    """

    def __init__(self, parameters: Sequence[Tensor]) -> None:
        self.parameters = list(parameters)
        self.values = torch.cat([parameter.detach().flatten() for parameter in self.parameters])
        self.gradients = torch.zeros_like(self.values)
        for parameter, view in zip(self.parameters, self.split(self.values), strict=True):
            parameter.data = view

    def split(self, vector: Tensor) -> list[Tensor]:
        """Views of `vector`, shaped like the parameters."""
        chunks = vector.split([parameter.numel() for parameter in self.parameters])
        return [chunk.view_as(p) for chunk, p in zip(chunks, self.parameters, strict=True)]

    def span(self, parameters: Sequence[Tensor]) -> slice:
        """Where `parameters`, which must follow each other here, lie in the vectors."""
        start = parameters[0].storage_offset()
        return slice(start, start + sum(parameter.numel() for parameter in parameters))
