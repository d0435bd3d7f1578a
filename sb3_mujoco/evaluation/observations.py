"""The types of what an agent sees and remembers."""

from typing import TypeAlias

import numpy as np

#: One observation or a batch of them.
Observation: TypeAlias = np.ndarray | dict[str, np.ndarray]
#: The memory of a recurrent policy. Other policies have None.
RecurrentState: TypeAlias = tuple[np.ndarray, ...] | None
