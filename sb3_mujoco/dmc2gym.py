"""The interface of the old dmc2gym package: `from sb3_mujoco import dmc2gym`."""

import math
import sys
from typing import TYPE_CHECKING, Any, cast

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from sb3_mujoco.attributes import Attributes, get_attributes, set_attributes
from sb3_mujoco.config.sections import PositiveInt, Section
from sb3_mujoco.envs.single import make_env
from sb3_mujoco.envs.snapshots.state import State, get_state, set_state
from sb3_mujoco.envs.sources.dm_control_suite import DMControlSuite
from sb3_mujoco.envs.step_types import Info
from sb3_mujoco.errors import ConfigError, suggestion

if TYPE_CHECKING:
    from dm_control.rl.control import Environment

    from sb3_mujoco.envs.sources.dm_control_suite_env import DMCEnv

__all__ = ["make"]


def make(
    domain_name: str,
    task_name: str,
    seed: int = 1,
    visualize_reward: bool = True,
    from_pixels: bool = False,
    height: int = 84,
    width: int = 84,
    camera_id: int | str = 0,
    frame_skip: int = 1,
    episode_length: int = 1000,
    environment_kwargs: dict[str, object] | None = None,
    time_limit: float | None = None,
    channels_first: bool = True,
    *,
    gymnasium_api: bool = False,
) -> Any:
    """A dm_control task whose `reset` returns an observation and whose `step` returns four values.

    :param episode_length: in frames. The task's own `time_limit`, in seconds, applies as well.
    :param gymnasium_api: speak Gymnasium's protocol in place of the old one.
    """
    suite = DMControlSuite()
    if (env_id := suite.resolve(f"{domain_name}-{task_name}")) is None:
        hint = suggestion(f"dmc-{domain_name}-{task_name}", suite.ids())
        raise ConfigError(f"dm_control has no task '{task_name}' in '{domain_name}'.{hint}")
    if from_pixels and visualize_reward:
        raise ConfigError("The images would show the reward. Pass visualize_reward=False.")
    lengths = _Lengths.parse({"frame_skip": frame_skip, "episode_length": episode_length})
    view = {"size": (height, width), "camera": camera_id, "channels_first": channels_first}
    task = make_env(
        env_id,
        action_repeat=lengths.frame_skip,
        pixels=view if from_pixels else None,
        env_kwargs={
            "dtype": "float64",
            "time_limit": time_limit,
            "environment_kwargs": environment_kwargs,
            "visualize_reward": visualize_reward,
        },
    )
    env = (_ModernEnv if gymnasium_api else _OldEnv)(task, lengths, (height, width, camera_id))
    if not gymnasium_api:
        for name in ("observation_space", "action_space", "state_space"):
            setattr(env, name, _for_old_gym(getattr(env, name)))
    env.spec = EnvSpec(
        f"dmc_{domain_name}_{task_name}_{seed}-v1", max_episode_steps=env._max_episode_steps
    )
    env.seed(seed)
    return env


class _Lengths(Section):
    frame_skip: PositiveInt
    episode_length: PositiveInt


class _ModernEnv(gymnasium.Env):
    """dmc2gym's attributes and infos, on Gymnasium's protocol."""

    snapshot_name = "dmc2gym"
    render_mode = "rgb_array"

    def __init__(
        self, env: gymnasium.Env, lengths: _Lengths, view: tuple[int, int, int | str]
    ) -> None:
        self._wrapped, self._view = env, view
        self._task = cast("DMCEnv", env.unwrapped)
        self._frame_skip = lengths.frame_skip
        self._max_episode_steps = math.ceil(lengths.episode_length / lengths.frame_skip)
        self._next_seed: int | None = None
        self.metadata = env.metadata
        self.observation_space, self.action_space = env.observation_space, env.action_space
        self.state_space = self._task.observation_space
        self.reward_range = (0, lengths.frame_skip)
        #: The state behind the latest observation, also when that is an image.
        self.current_state: np.ndarray | None = None

    @property
    def _max_episode_steps(self) -> int:
        return self._timesteps

    @_max_episode_steps.setter
    def _max_episode_steps(self, timesteps: int) -> None:
        """Whole timesteps are played, so the last may run past `episode_length`."""
        self._timesteps = timesteps
        frames = min(timesteps * self._frame_skip, self._env._step_limit)
        self._task.episode_length = math.ceil(frames)

    @property
    def _env(self) -> "Environment":
        """dm_control's own env, under the name by which old scripts reach it."""
        return self._task._env

    @property
    def _elapsed_steps(self) -> int:
        return math.ceil(self._task._frames / self._frame_skip)

    @property
    def env(self) -> "_Inside":
        return _Inside(self)

    def __getattr__(self, name: str) -> Any:
        """`physics`, `task`, `action_spec` and the like."""
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._env, name)

    def seed(self, seed: int | None = None) -> list[int | None]:
        """The next episode is the first of a new env with this seed."""
        self._next_seed = seed = None if seed is None else int(seed)
        self.action_space.seed(seed)
        self.observation_space.seed(seed)
        return [seed]

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> Any:
        seed, self._next_seed = self._next_seed if seed is None else seed, None
        super().reset(seed=seed)
        result = self._wrapped.reset(seed=seed)
        self.current_state = self._task._observation.copy()
        return result

    def step(self, action: np.ndarray) -> Any:
        before = self.physics.get_state().copy()
        observation, reward, terminated, truncated, info = self._wrapped.step(action)
        self.current_state = self._task._observation.copy()
        self._env._step_count = self._task._frames
        info.pop("episode", None)  # Scripts bring their own wrapper for that.
        info.update(internal_state=before, discount=0.0 if terminated else 1.0)
        return observation, reward, terminated, truncated, info

    def render(
        self,
        mode: str = "rgb_array",
        height: int | None = None,
        width: int | None = None,
        camera_id: int | str | None = None,
    ) -> np.ndarray:
        from sb3_mujoco.envs.rendering.scene import find_camera

        if mode != "rgb_array":
            raise ConfigError(f"The only mode of `render` is 'rgb_array', not {mode!r}.")
        scene, (own_height, own_width, own_camera) = self._task.scene, self._view
        camera = find_camera(scene.model, own_camera if camera_id is None else camera_id)
        return scene.render(width or own_width, height or own_height, camera)

    def get_snapshot(self) -> tuple[State, Attributes]:
        return get_state(self._wrapped), get_attributes(self, ("_next_seed", "current_state"))

    def set_snapshot(self, snapshot: tuple[State, Attributes]) -> None:
        set_state(self._wrapped, snapshot[0])
        set_attributes(self, snapshot[1])

    def close(self) -> None:
        self._wrapped.close()


class _Inside:
    """What old scripts find as `.env` inside dmc2gym's time limit: all, but a further `.env`."""

    def __init__(self, outer: _ModernEnv) -> None:
        self._outer = outer

    def __getattr__(self, name: str) -> Any:
        if name in ("env", "_outer"):
            raise AttributeError(name)
        return getattr(self._outer, name)


def _for_old_gym(box: Any) -> Any:
    """A Box that passes as the old gym's too, if the script has imported that."""
    if (old := sys.modules.get("gym.spaces")) is None or issubclass(type(box), old.Box):
        return box
    members = {"__reduce__": lambda _: (_for_old_gym, (box,))}
    both: object = object.__new__(type("Box", (type(box), old.Box), members))
    vars(both).update(vars(box))
    return both


class _OldEnv(_ModernEnv):
    """The protocol of gym before 0.26."""

    snapshot_name = "dmc2gym_old_protocol"

    def reset(
        self, *, seed: int | None = None, options: Info | None = None, return_info: bool = False
    ) -> Any:
        result = super().reset(seed=seed)
        return result if return_info else result[0]

    def step(self, action: np.ndarray) -> Any:
        observation, reward, terminated, truncated, info = super().step(action)
        return (
            observation,
            reward,
            terminated or truncated,
            {**info, "TimeLimit.truncated": truncated},
        )
