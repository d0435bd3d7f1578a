"""The delay, the noise and the pushes of one episode in one env."""

import math
from typing import NamedTuple, TypeVar

import numpy as np

from sb3_mujoco.config.randomize import Disturbing

_Observed = TypeVar("_Observed")


class PushPlan(NamedTuple):
    body: int
    force: tuple[float, float]
    #: In timesteps.
    period: int
    duration: int


class Disturbances:
    #: All that changes, for snapshots.
    attributes = ("_rng", "_waiting", "_until_push", "_until_rest")

    def __init__(
        self, settings: Disturbing, pushes: PushPlan | None, rest: np.ndarray, seed: int
    ) -> None:
        """`rest` is the action that the task gets until the first one arrives."""
        self._rng = rng = np.random.default_rng(seed)
        shortest, longest = settings.action_delay or (0, 0)
        self._waiting = [rest] * int(rng.integers(shortest, longest, endpoint=True))
        noise = settings.observation_noise
        self._noise = None if noise is None or not any(noise) else np.array(noise)
        self._pushes = pushes
        self._until_push = int(rng.integers(pushes.period)) if pushes else -1
        self._until_rest = -1

    def before_step(self, action: np.ndarray, wrenches: np.ndarray | None) -> np.ndarray:
        """Push in `wrenches`, which is the simulation's `xfrc_applied`. Gives the action due."""
        if self._pushes and wrenches is not None:
            self._push(self._pushes, wrenches[self._pushes.body])
        if not self._waiting:
            return action
        self._waiting.append(np.array(action))
        return self._waiting.pop(0)

    def _push(self, plan: PushPlan, wrench: np.ndarray) -> None:
        if self._until_rest == 0:
            wrench[:2] = 0
        if self._until_push == 0:
            force, angle = self._rng.uniform(*plan.force), self._rng.uniform(0, math.tau)
            wrench[:2] = force * math.cos(angle), force * math.sin(angle)
            self._until_push, self._until_rest = plan.period, plan.duration
        self._until_push -= 1
        self._until_rest -= 1

    def observed(self, observation: _Observed) -> _Observed:
        """With noise on its real numbers."""
        if self._noise is None:
            return observation
        if isinstance(observation, dict):
            return {key: self.observed(x) for key, x in observation.items()}  # type: ignore[return-value]
        if not (isinstance(observation, np.ndarray) and observation.dtype.kind == "f"):
            return observation
        noise = self._noise * self._rng.standard_normal(observation.shape)
        return (observation + noise).astype(observation.dtype)
