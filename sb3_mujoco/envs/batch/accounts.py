"""The rewards of each env's episode: its return, and what is paid late."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from sb3_mujoco.envs.step_types import DIVERGED, Info
from sb3_mujoco.errors import ConfigError


class Accounts:
    """:param delay: pay the sum of the rewards every so many timesteps, and at an episode's end.
    :param keywords: entries of an episode's last `info` that its summary repeats.
    """

    saved = ("returns", "owed", "waited", "finished")

    def __init__(self, count: int, delay: int | None, keywords: Sequence[str]) -> None:
        self._delay, self._keywords, self.start_time = delay, keywords, time.time()
        self.returns, self.owed = np.zeros(count), np.zeros(count)
        self.waited = np.zeros(count, np.int64)
        #: For each env, the return, the length and the time of one episode after another.
        self._finished: list[list[float]] = [[] for _ in range(count)]

    @property
    def finished(self) -> list[np.ndarray]:
        return list(map(self.finished_in, range(len(self._finished))))

    @finished.setter
    def finished(self, tables: Sequence[np.ndarray]) -> None:
        self._finished = [np.ravel(table).tolist() for table in tables]

    def finished_in(self, index: int) -> np.ndarray:
        """[episodes, 3]."""
        return np.reshape(self._finished[index], (-1, 3))

    def start(self, indices: list[int]) -> None:
        self.returns[indices] = self.owed[indices] = self.waited[indices] = 0

    def paid(self, rewards: np.ndarray, ended: list[int]) -> np.ndarray:
        self.returns += rewards
        if self._delay is None:
            return rewards
        self.owed += rewards
        self.waited += 1
        is_due = self.waited == self._delay
        is_due[ended] = True
        paid = np.where(is_due, self.owed, 0.0)
        self.owed[is_due] = self.waited[is_due] = 0
        return paid

    def settle(self, index: int) -> float:
        """What is owed, which from now on counts as paid."""
        owed, self.owed[index], self.waited[index] = float(self.owed[index]), 0, 0
        return owed

    def summary(self, index: int, length: int) -> dict[str, Any]:
        """As SB3's Monitor gives it."""
        seconds = round(time.time() - self.start_time, 6)
        return {"r": round(float(self.returns[index]), 6), "l": length, "t": seconds}

    def end(self, index: int, length: int, info: Info) -> None:
        """After a divergence, a keyword that `info` lacks is NaN."""
        for key in self._keywords:
            if key not in info and DIVERGED not in info:
                raise ConfigError(f"info_keywords: the env gives {list(info)}, and no '{key}'.")
            info.setdefault(key, float("nan"))
        summary = self.summary(index, length)
        info["episode"] = summary | {key: info[key] for key in self._keywords}
        self._finished[index] += float(self.returns[index]), length, summary["t"]
