"""Recent replay: a share of each batch comes from the newest transitions.

Those were made by an agent that is much like the present one, so they teach it most about what it
does now. The rest of the batch is drawn evenly, so that it forgets nothing.
"""

import numpy as np
from stable_baselines3.common.buffers import ReplayBuffer

from sb3_mujoco.algorithms.replay.retention import newest_first


class RecentDraws:
    """It serves until `buffer` gets another row.

    :param share: of each batch.
    :param span: the mean age of those transitions, as a share of all that are stored.
    """

    def __init__(self, buffer: ReplayBuffer, share: float, span: float) -> None:
        self._share, self._span = share, span
        stops, lengths = (rows * buffer.n_envs for rows in newest_first(buffer))
        self._older_from = lengths.cumsum()
        self._count = int(self._older_from[-1])
        #: In each stretch, a transition's place is this less its age.
        self._origins = stops - 1 + self._older_from - lengths

    def places(self, size: int) -> np.ndarray:
        """Of row * n_envs + env. An age counts the transitions that were stored later."""
        shares, n_recent = np.random.random_sample(size), round(size * self._share)
        shares[:n_recent] = -self._span * np.log1p(-shares[:n_recent]) % 1
        ages = (shares * self._count).astype(np.int64)
        return self._origins[self._older_from.searchsorted(ages, "right")] - ages
