"""The wrapper behind `randomize:`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.core import ObsType

from sb3_mujoco.config.arguments import error_prefix
from sb3_mujoco.config.randomize import Pushes, Randomization
from sb3_mujoco.envs.distractors.stream import own_stream
from sb3_mujoco.envs.object_names import find_object
from sb3_mujoco.envs.protocols import find_scene
from sb3_mujoco.envs.randomization.disturbances import Disturbances, PushPlan
from sb3_mujoco.envs.snapshots.attributes import Attributes, get_attributes, set_attributes
from sb3_mujoco.envs.step_types import Info, SameSpacesWrapper, Step
from sb3_mujoco.errors import ConfigError

if TYPE_CHECKING:
    from sb3_mujoco.envs.randomization.model_fields import ModelFields


class Randomize(SameSpacesWrapper[ObsType, np.ndarray]):
    """It draws from a stream of its own, so the task's start states are as without it."""

    snapshot_name = "randomize"

    def __init__(
        self, env: gymnasium.Env[ObsType, np.ndarray], settings: Mapping[str, object]
    ) -> None:
        super().__init__(env)
        self._changes, self._settings = Randomization.parse(settings)
        self._scene = scene = find_scene(env)
        if (self._changes or self._settings.pushes) and not (scene and scene.is_simulated):
            raise ConfigError(
                "model fields and pushes need a task that MuJoCo's own engine steps. This env "
                "takes only action_delay and observation_noise."
            )
        self._check_spaces()
        self._fields: ModelFields | None = None
        self.stream: np.random.Generator | None = None
        #: Those of the present episode, or None if the settings have none.
        self.disturbances: Disturbances | None = None
        self._follow_the_model()
        self._new_disturbances(0)  # It fails now for a wrong name.

    def _check_spaces(self) -> None:
        if self._settings.action_delay and not isinstance(self.action_space, spaces.Box):
            raise ConfigError(f"action_delay needs continuous actions, not {self.action_space}.")
        if (noise := self._settings.observation_noise) is None:
            return
        space = self.observation_space
        parts = space.values() if isinstance(space, spaces.Dict) else [space]
        shapes = {x.shape for x in parts if isinstance(x, spaces.Box) and x.dtype.kind == "f"}
        if not shapes:
            raise ConfigError(f"observation_noise needs real numbers, and the env gives {space}.")
        if len(noise) > 1 and shapes != {(len(noise),)}:
            raise ConfigError(f"observation_noise has {len(noise)} values, for {space}.")

    def _follow_the_model(self) -> bool:
        """True if the model is a new one. Some tasks build one for each episode."""
        if not (self._changes and self._scene):
            return False
        if self._fields and self._fields.model is self._scene.model:
            return False
        from sb3_mujoco.envs.randomization.model_fields import ModelFields  # It imports mujoco.

        self._fields = ModelFields(self._scene.model, self._changes)
        return True

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[ObsType, Info]:
        if seed is not None or self.stream is None:
            self.stream = own_stream(seed, "randomize")
        model_seed, episode_seed = self.stream.integers(2**63, size=2).tolist()
        self._draw_model(model_seed)
        observation, info = self.env.reset(seed=seed, options=options)
        if self._follow_the_model() and self._scene:
            self._draw_model(model_seed)
            self._scene.recompute()
        self.disturbances = self._new_disturbances(episode_seed)
        return self._observed(observation), info

    def _draw_model(self, seed: int) -> None:
        if self._fields:
            self._fields.draw(np.random.default_rng(seed))

    def _new_disturbances(self, seed: int) -> Disturbances | None:
        settings, space = self._settings, self.action_space
        if not settings.model_fields_set:
            return None
        rest = np.zeros(space.shape or (), space.dtype)
        plan = self._plan(settings.pushes) if settings.pushes else None
        return Disturbances(settings, plan, rest, seed)

    def _plan(self, pushes: Pushes) -> PushPlan:
        assert self._scene is not None
        with error_prefix("pushes"):
            body = find_object(self._scene.model, "body", pushes.body)
        seconds = pushes.every_seconds, pushes.for_seconds
        period, duration = (max(1, round(s * self.metadata["render_fps"])) for s in seconds)
        return PushPlan(body, pushes.force, period, duration)

    def step(self, action: np.ndarray) -> Step[ObsType]:
        if self.disturbances:
            wrenches = self._scene.data.xfrc_applied if self._scene else None
            action = self.disturbances.before_step(action, wrenches)
        observation, reward, terminated, truncated, info = self.env.step(action)
        return self._observed(observation), reward, terminated, truncated, info

    def _observed(self, observation: ObsType) -> ObsType:
        return self.disturbances.observed(observation) if self.disturbances else observation

    def get_snapshot(self) -> tuple[Attributes, Attributes | None]:
        """The drawn model is saved with the simulation."""
        episode = None
        if self.disturbances:
            episode = get_attributes(self.disturbances, Disturbances.attributes)
        return get_attributes(self, ["stream"]), episode

    def set_snapshot(self, snapshot: Any) -> None:
        own, episode = snapshot
        set_attributes(self, own)
        self.disturbances = self._new_disturbances(0) if episode else None
        if self.disturbances:
            set_attributes(self.disturbances, episode)
