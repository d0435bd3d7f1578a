"""Gymnasium envs of any kind, stepped one after another."""

from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import mujoco
import numpy as np

from sb3_mujoco.envs.batch.rows import Rows, stacked
from sb3_mujoco.envs.batch.simulator import Frame, Simulator, Start
from sb3_mujoco.envs.mujoco_warnings import refusals_of_a_model
from sb3_mujoco.envs.physics import require_physics
from sb3_mujoco.envs.protocols import ObservesLater
from sb3_mujoco.envs.reward_terms import add_terms
from sb3_mujoco.envs.snapshots.state import State, get_state, set_state
from sb3_mujoco.envs.step_types import DIVERGED, Info


class SeparateEnvs(Simulator):
    lends_infos = True

    def __init__(self, envs: Sequence[gymnasium.Env]) -> None:
        super().__init__(envs[0], len(envs), None)
        self.envs: Sequence[Any] = envs
        self._space = envs[0].observation_space
        self._observes_later = issubclass(type(envs[0]), ObservesLater)
        self._observations: list[Any] = [None] * self.count
        self._infos: dict[int, Info] = {}
        self._scratch: dict[int, tuple[mujoco.MjModel, mujoco.MjData]] = {}

    def reset(self, starts: Sequence[Start]) -> tuple[Rows, list[Info]]:
        for index, seed, _ in starts:
            if seed is not None:  # As `reset` should. Meta-World's leaves the seed unused.
                gymnasium.Env.reset(self.envs[index].unwrapped, seed=seed)
        results = [self.envs[i].reset(seed=seed, options=options) for i, seed, options in starts]
        return stacked(self._space, [x for x, _ in results]), [info for _, info in results]

    def act(self, actions: Any) -> None:
        self._actions, self._infos = actions, {}

    def advance(self, live: np.ndarray | None) -> Frame:
        rewards, ends = np.zeros(self.count), None
        for index in range(self.count) if live is None else live.nonzero()[0].tolist():
            env, action = self.envs[index], self._actions[index]
            if self._observes_later:
                reward, terminated, truncated, info = env.advance(action)
            else:
                self._observations[index], reward, terminated, truncated, info = env.step(action)
            rewards[index] = float(reward)
            if earlier := self._infos.get(index):
                info = info | add_terms(add_terms({}, earlier), info)
            self._infos[index] = info
            if terminated or truncated:
                ends = np.zeros((3, self.count), bool) if ends is None else ends
                ends[:, index] = bool(terminated), bool(truncated), DIVERGED in info
        return Frame(rewards) if ends is None else Frame(rewards, *ends)

    def observe(self) -> Rows:
        if self._observes_later:
            return np.array([env.observe() for env in self.envs])
        return stacked(self._space, self._observations)

    def infos(self) -> list[Info]:
        return [dict(info) for info in self._infos.values()]

    def env(self, index: int) -> gymnasium.Env:
        return self.envs[index]

    def change_model(self, index: int, change: Callable[[gymnasium.Env], bool | None]) -> bool:
        if not change(self.envs[index]):
            return False
        model = require_physics(self.envs[index]).model
        if index not in self._scratch or self._scratch[index][0] is not model:
            self._scratch[index] = model, mujoco.MjData(model)
        with refusals_of_a_model():
            mujoco.mj_setConst(*self._scratch[index])
        return True

    def wrenches(self, index: int) -> np.ndarray:
        return require_physics(self.envs[index]).data.xfrc_applied

    def get_snapshot(self) -> tuple[list[State], None]:
        return list(map(get_state, self.envs)), None

    def set_snapshot(self, each: list[State], shared: None) -> None:
        for env, state in zip(self.envs, each, strict=True):
            set_state(env, state)

    def close(self) -> None:
        for env in self.envs:
            env.close()
