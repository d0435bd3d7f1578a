"""The wrapper behind `randomize:`."""

import copy
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.core import ObsType

from sb3_mujoco.config.arguments import error_prefix
from sb3_mujoco.config.conventions import Conventions
from sb3_mujoco.config.randomize import Pushes, Randomization
from sb3_mujoco.envs.distractors.stream import own_stream
from sb3_mujoco.envs.object_names import find_object
from sb3_mujoco.envs.physics import find_physics, holding_action, measure_wiring
from sb3_mujoco.envs.randomization.disturbances import Disturbances, PushPlan
from sb3_mujoco.envs.snapshots.attributes import Attributes, get_attributes, set_attributes
from sb3_mujoco.envs.step_types import Info, SameSpacesWrapper, Step
from sb3_mujoco.errors import ConfigError

if TYPE_CHECKING:
    from sb3_mujoco.envs.randomization.model_fields import ModelFields

_TRIAL_FORCE = 1e-6


class Randomize(SameSpacesWrapper[ObsType, np.ndarray]):
    """It draws from a stream of its own, so the task's start states are as without it."""

    snapshot_name = "randomize"

    def __init__(
        self,
        env: gymnasium.Env[ObsType, np.ndarray],
        settings: Mapping[str, object],
        conventions: Conventions,
    ) -> None:
        super().__init__(env)
        self._changes, self._settings = Randomization.parse(settings)
        self._conventions, self._physics = conventions, find_physics(env)
        if (self._changes or self._settings.pushes) and not self._physics:
            raise ConfigError(
                "model fields and pushes need a task that MuJoCo's own engine steps, and that has "
                "its MjModel and MjData as `model` and `data`. This env takes only action_delay "
                "and observation_noise."
            )
        self._check_spaces()
        self._fields: ModelFields | None = None
        self.stream: np.random.Generator | None = None
        #: Those of the present episode, or None if the settings have none.
        self.disturbances: Disturbances | None = None
        self._timesteps_per_second = self._measure_rate() if self._settings.pushes else 0.0
        self._is_unchecked = conventions.effective_draws
        if self._follow_the_model() and self._fields and self._is_unchecked:
            self._fields.refuse_idle_draws()
        self._new_disturbances(0)  # It fails now for a wrong name.

    def _measure_rate(self) -> float:
        """A user's env may take more physics steps than its frame rate says."""
        maker = type(self.unwrapped).__module__
        if maker.startswith(("sb3_mujoco.", "gymnasium.")) or not self._conventions.effective_draws:
            return self.metadata["render_fps"]
        if (seconds := measure_wiring(self.env).seconds) is None:
            raise ConfigError("pushes: they are timed in seconds, and this env's steps vary.")
        return 1 / seconds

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
        """True if the fields are those of a new model. Some tasks build one for each episode."""
        self._physics = physics = find_physics(self.env)
        if not (self._changes and physics) or (
            self._fields and self._fields.model is physics.model
        ):
            return False
        from sb3_mujoco.envs.randomization.model_fields import ModelFields  # It imports mujoco.

        start = getattr(self.unwrapped, "init_qpos", None)
        self._fields = ModelFields(
            physics.model, self._changes, start, is_effective=self._conventions.effective_draws
        )
        return True

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[ObsType, Info]:
        if seed is not None or self.stream is None:
            self.stream = own_stream(seed, "randomize")
        model_seed, episode_seed = self.stream.integers(2**63, size=2).tolist()
        self._draw_model(model_seed)
        observation, info = self.env.reset(seed=seed, options=options)
        if self._follow_the_model() and self._physics:
            self._draw_model(model_seed)
            self._physics.recompute()
        if self._fields and self._is_unchecked:
            self._fields.refuse_overwritten_draws()
            self._is_unchecked = False
        self.disturbances = self._new_disturbances(episode_seed)
        return self._observed(observation), info

    def _draw_model(self, seed: int) -> None:
        if self._fields:
            self._fields.draw(np.random.default_rng(seed))

    def refuse_what_the_task_undoes(self) -> None:
        """This plays a little, and so is for an env that serves nothing else."""
        self.reset(seed=0)
        if not (self._physics and self._conventions.effective_draws):
            return
        self._physics.recompute()
        drawn = copy.copy(self._physics.data)
        if pushes := self._settings.pushes:
            body = self._plan(pushes).body
            self._physics.data.xfrc_applied[body, 0] = _TRIAL_FORCE
            self.env.step(self.action_space.sample())
            if self._physics.data.xfrc_applied[body, 0] != _TRIAL_FORCE:
                raise ConfigError(
                    f"pushes: the task sets xfrc_applied of '{pushes.body}' itself, "
                    "which undoes them. Push another body."
                )
        if self._fields:
            self._fields.restore()
            self.env.reset(seed=0)
            self._follow_the_model()
            self._physics.recompute()
            self._fields.refuse_unmoved_bodies(drawn, self._physics.data)

    def _new_disturbances(self, seed: int) -> Disturbances | None:
        settings, space = self._settings, self.action_space
        if not settings.model_fields_set:
            return None
        rest = np.zeros(space.shape or (), space.dtype)
        if settings.action_delay and self._conventions.delay_holds_pose:
            rest = holding_action(self.env)
        plan = self._plan(settings.pushes) if settings.pushes else None
        return Disturbances(settings, plan, rest, seed)

    def _plan(self, pushes: Pushes) -> PushPlan:
        assert self._physics is not None
        with error_prefix("pushes"):
            body = find_object(self._physics.model, "body", pushes.body)
            if self._conventions.effective_draws and self._physics.model.body_treeid[body] < 0:
                raise ConfigError(f"'{pushes.body}' is fixed to the world. Push a body that moves.")
        seconds = pushes.every_seconds, pushes.for_seconds
        period, duration = (max(1, round(s * self._timesteps_per_second)) for s in seconds)
        return PushPlan(body, pushes.force, period, duration)

    def step(self, action: np.ndarray) -> Step[ObsType]:
        if self.disturbances:
            wrenches = self._physics.data.xfrc_applied if self._physics else None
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
        self._physics = find_physics(self.env)
        set_attributes(self, own)
        self.disturbances = self._new_disturbances(0) if episode else None
        if self.disturbances:
            set_attributes(self.disturbances, episode)
