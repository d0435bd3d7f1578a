"""What `Episodes` asks of the envs: to start, to step one frame, and to tell what they see."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from sb3_mujoco.envs.batch.rows import Rows
from sb3_mujoco.envs.step_types import Info
from sb3_mujoco.errors import SnapshotError


class Start(NamedTuple):
    """Of an episode, in the env with this index."""

    index: int  # type: ignore[assignment]
    seed: int | None = None
    options: Info | None = None


class Frame(NamedTuple):
    """An entry for each env. In place of a mask, None stands for no env."""

    rewards: np.ndarray
    terminated: np.ndarray | None = None
    truncated: np.ndarray | None = None
    diverged: np.ndarray | None = None


class Simulator(ABC):
    """`count` envs of one task.

    :param example: has their spaces, their metadata and their spec.
    :param episode_length: in frames. None if the envs keep their own time.
    """

    #: Whether the envs themselves, which `env` would give, do not exist.
    is_a_stand_in = False
    #: Whether an `info` may hold objects that its env goes on to change.
    lends_infos = False

    def __init__(self, example: gymnasium.Env, count: int, episode_length: int | None) -> None:
        self.example, self.count, self.episode_length = example, count, episode_length
        #: Of each env's episode so far. `Episodes` counts them.
        self.frames = np.zeros(count, np.int64)

    @abstractmethod
    def reset(self, starts: Sequence[Start]) -> tuple[Rows, list[Info]]:
        """The first observation and the `info` of each. The indices rise."""

    def before_delay(self, actions: Any) -> Any:
        """What is sent for the agent's actions. `act` may get it some timesteps later."""
        return actions

    @abstractmethod
    def act(self, actions: Any) -> None:
        """Set the actions for the frames of one timestep."""

    @abstractmethod
    def advance(self, live: np.ndarray | None) -> Frame:
        """Step one frame. If there is a mask `live`, what the other envs give is not used."""

    @abstractmethod
    def observe(self) -> Rows:
        """New arrays."""

    def infos(self) -> list[Info]:
        """New dicts. The terms of the reward are sums over the frames since `act`."""
        return [{} for _ in range(self.count)]

    def env(self, index: int) -> gymnasium.Env:
        """It stays that env, and changes to it have their effect."""
        return self.example

    def look_at(self, index: int) -> gymnasium.Env:
        """An env to read or to draw, which is like that one until the next call."""
        return self.env(index)

    def draw_apart(self) -> None:  # noqa: B027
        """From now on, `look_at` gives another env for each index."""

    def change_model(self, index: int, change: Callable[[gymnasium.Env], bool | None]) -> bool:
        """Call `change` with an env that has the model of `index`.

        If it returns True, so does this, and the model's constants are computed again.
        """
        raise NotImplementedError

    def wrenches(self, index: int) -> np.ndarray:
        """The env's `xfrc_applied`, to be written."""
        raise NotImplementedError

    def get_snapshot(self) -> tuple[list[Any], Any]:
        """What belongs to each env, and what they share."""
        raise SnapshotError(f"The state of {type(self).__name__} cannot be saved.")

    def set_snapshot(self, each: list[Any], shared: Any) -> None:
        self.get_snapshot()

    def axes_of_shared(self) -> Any:
        """Where the shared part of a snapshot has an entry for each env, as `regroup` takes it."""
        return None

    def close(self) -> None:
        self.example.close()


class SingleCallSimulator(Simulator):
    """Another engine, in which one call acts, steps and observes, and one seed serves all envs."""

    def __init__(self, example: gymnasium.Env, count: int, episode_length: int | None) -> None:
        super().__init__(example, count, episode_length)
        self._is_seeded = False

    @abstractmethod
    def seed(self, seed: int) -> None: ...

    @abstractmethod
    def start(self, indices: np.ndarray) -> np.ndarray:
        """The first observations."""

    @abstractmethod
    def step(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """One frame: observations, rewards and terminations."""

    def reset(self, starts: Sequence[Start]) -> tuple[Rows, list[Info]]:
        if (seed := starts[0].seed) is not None or not self._is_seeded:
            self.seed(int(np.random.default_rng().integers(2**31)) if seed is None else seed)
        self._is_seeded = True
        return self.start(np.array([each.index for each in starts])), [{} for _ in starts]

    def act(self, actions: np.ndarray) -> None:
        self._actions = actions

    def advance(self, live: np.ndarray | None) -> Frame:
        self._observations, rewards, terminated = self.step(self._actions)
        diverged = ~np.isfinite(self._observations.sum(axis=1) + rewards)
        return Frame(rewards, none_if_empty(terminated), None, none_if_empty(diverged))

    def observe(self) -> np.ndarray:
        return self._observations


def none_if_empty(mask: np.ndarray | None) -> np.ndarray | None:
    return mask if mask is not None and np.count_nonzero(mask) else None


def described(observations: gymnasium.Space, actions: gymnasium.Space) -> gymnasium.Env:
    """An `example` that has nothing but the spaces."""
    env: gymnasium.Env = gymnasium.Env()
    env.observation_space, env.action_space = observations, actions
    return env
