"""One env of a batch, with Gymnasium's interface."""

import copy
from typing import Any

import gymnasium
from stable_baselines3.common.monitor import Monitor

from sb3_mujoco.envs.batch.episodes import Episodes
from sb3_mujoco.envs.batch.rows import row
from sb3_mujoco.envs.batch.simulator import Start
from sb3_mujoco.envs.step_types import Info, Step
from sb3_mujoco.errors import InputError


class SingleEnv(Monitor):
    """Only in a batch of one can it step by itself.

    It is a Monitor, since SB3 would otherwise add one, whose returns would not be the raw ones.
    """

    snapshot_name = Episodes.snapshot_name

    def __init__(
        self, episodes: Episodes, index: int = 0, env: gymnasium.Env | None = None
    ) -> None:
        gymnasium.Wrapper.__init__(self, env or episodes.simulator.env(index))
        # A name that a user's env or wrapper will not have: it is looked up through those.
        self.own_batch, self._index, self.metadata = episodes, index, episodes.metadata
        self.observation_space, self.action_space = (
            episodes.observation_space,
            episodes.actions.space,
        )

    def reset(  # type: ignore[override]
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Any, Info]:
        observations, (info,) = self.own_batch.reset([Start(self._index, seed, options)])
        return row(observations, 0), info

    def step(self, action: Any) -> Step[Any]:
        episodes = self.own_batch
        if episodes.count > 1:
            raise InputError("The envs of a batch step together. Use vec_env `dummy` for this.")
        if episodes.is_over[0]:
            raise RuntimeError("The env has no episode under way. Call reset() before step().")
        observations, rewards, (info,), ends = episodes.step([action])
        terminated, truncated = ends.get(0, (False, False))
        return row(observations, 0), rewards.item(), terminated, truncated, info

    def render(self) -> Any:
        return self.own_batch.look_at(self._index).render()

    def close(self) -> None:
        self.own_batch.simulator.close()

    @property
    def scene(self) -> Any:
        """It draws this env as it is now. An env without MuJoCo has no such attribute."""
        return self.own_batch.look_at(self._index).get_wrapper_attr("scene")

    def get_snapshot(self) -> object:
        return self.own_batch.get_snapshot()

    def set_snapshot(self, snapshot: Any) -> None:
        self.own_batch.set_snapshot(snapshot)

    def get_episode_rewards(self) -> list[float]:
        return self.own_batch.accounts.finished_in(self._index)[:, 0].tolist()

    def get_episode_lengths(self) -> list[int]:
        return self.own_batch.accounts.finished_in(self._index)[:, 1].astype(int).tolist()

    def get_episode_times(self) -> list[float]:
        return self.own_batch.accounts.finished_in(self._index)[:, 2].tolist()

    def get_total_steps(self) -> int:
        is_over = self.own_batch.is_over[self._index]
        return sum(self.get_episode_lengths()) + (
            0 if is_over else self.own_batch.length(self._index)
        )

    def __deepcopy__(self, memo: dict[int, object]) -> "SingleEnv":
        return SingleEnv(copy.deepcopy(self.own_batch, memo), self._index)
