"""The draws of `randomize`: a model for each episode, and a seed for its disturbances."""

import copy
from collections.abc import Mapping, Sequence
from functools import partial

import gymnasium
import numpy as np

from sb3_mujoco.config.conventions import Conventions
from sb3_mujoco.config.randomize import FieldChange
from sb3_mujoco.envs.batch.simulator import Simulator, Start
from sb3_mujoco.envs.distractors.stream import own_stream
from sb3_mujoco.envs.physics import require_physics
from sb3_mujoco.envs.randomization.model_fields import ModelFields
from sb3_mujoco.errors import ConfigError

_TRIAL_FORCE = 1e-6


class Draws:
    """Each env has a stream for them, so the task's start states are as without them."""

    saved = ("streams",)

    def __init__(
        self, simulator: Simulator, changes: Mapping[str, FieldChange], conventions: Conventions
    ) -> None:
        self._simulator, self._changes = simulator, changes
        self._is_effective = self._is_unchecked = conventions.effective_draws
        self.streams = [own_stream(None, "randomize") for _ in range(simulator.count)]
        #: By the env in whose model they lie.
        self._fields: dict[gymnasium.Env, ModelFields] = {}
        self._seeds: dict[int, int] = {}
        if changes:
            require_physics(simulator.example)
            for index in range(simulator.count):
                simulator.change_model(index, self._find_fields)

    def _find_fields(self, env: gymnasium.Env) -> bool:
        """Before any draw, since they note the model's own values."""
        if env not in self._fields:
            self._fields[env] = fields = self._new_fields(env)
            if self._is_effective and len(self._fields) == 1:
                fields.refuse_idle_draws()
        return False

    def _new_fields(self, env: gymnasium.Env) -> ModelFields:
        model, start = require_physics(env).model, getattr(env.unwrapped, "init_qpos", None)
        return ModelFields(model, self._changes, start, is_effective=self._is_effective)

    def before_reset(self, starts: Sequence[Start]) -> list[int]:
        """Draw the models. Gives a seed for each episode's disturbances."""
        seeds = []
        for index, seed, _ in starts:
            if seed is not None:
                self.streams[index] = own_stream(seed, "randomize")
            self._seeds[index], episode_seed = self.streams[index].integers(2**63, size=2).tolist()
            seeds.append(episode_seed)
            if self._changes:
                self._simulator.change_model(index, partial(self._draw, index))
        return seeds

    def _draw(self, index: int, env: gymnasium.Env) -> bool:
        self._fields[env].draw(np.random.default_rng(self._seeds[index]))
        return True

    def after_reset(self, indices: Sequence[int]) -> None:
        simulator = self._simulator
        for index in indices if self._changes else ():
            if simulator.change_model(index, partial(self._draw_new_model, index)):
                require_physics(simulator.look_at(index)).recompute()
        if self._changes and self._is_unchecked:
            simulator.change_model(
                indices[-1], lambda x: self._fields[x].refuse_overwritten_draws()
            )
            self._is_unchecked = False

    def _draw_new_model(self, index: int, env: gymnasium.Env) -> bool:
        """Some tasks build one for each episode."""
        if self._fields[env].model is require_physics(env).model:
            return False
        self._fields[env] = self._new_fields(env)
        return self._draw(index, env)

    def refuse_what_the_task_undoes(self, pushed_body: int | None) -> None:
        """Call this after a reset with the seed 0. It plays a little, and spoils the episode."""
        simulator = self._simulator
        if not (self._is_effective and (self._changes or pushed_body is not None)):
            return
        (physics := require_physics(simulator.look_at(0))).recompute()
        drawn = copy.copy(physics.data)
        if pushed_body is not None:
            simulator.wrenches(0)[pushed_body, 0] = _TRIAL_FORCE
            simulator.act(np.array([simulator.example.action_space.sample()]))
            simulator.advance(None)
            if simulator.wrenches(0)[pushed_body, 0] != _TRIAL_FORCE:
                name = physics.model.body(pushed_body).name
                raise ConfigError(
                    f"pushes: the task sets xfrc_applied of '{name}' itself, which undoes them. "
                    "Push another body."
                )
        if self._changes:
            simulator.change_model(0, lambda env: self._fields[env].restore())
            simulator.reset([Start(0, 0)])
            (physics := require_physics(simulator.look_at(0))).recompute()
            next(iter(self._fields.values())).refuse_unmoved_bodies(drawn, physics.data)
