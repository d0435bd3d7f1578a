"""The delay, the noise and the pushes of `randomize`."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from sb3_mujoco.config.arguments import error_prefix
from sb3_mujoco.config.conventions import Conventions
from sb3_mujoco.config.randomize import Disturbing, Pushes
from sb3_mujoco.envs.batch.rows import Rows
from sb3_mujoco.envs.batch.simulator import Simulator
from sb3_mujoco.envs.object_names import find_object
from sb3_mujoco.envs.physics import holding_action, measure_wiring, require_physics
from sb3_mujoco.errors import ConfigError


class Disturbances:
    """Each episode draws them from a stream of its own."""

    saved = ("rngs", "waiting", "until_push", "until_rest")

    def __init__(
        self, simulator: Simulator, settings: Disturbing, repeat: int, conventions: Conventions
    ) -> None:
        self._simulator, self._conventions, count = simulator, conventions, simulator.count
        example, noise = simulator.example, settings.observation_noise
        _check_spaces(example.action_space, example.observation_space, settings)
        self._noise = np.array(noise) if noise and any(noise) else None
        self._delay_range, self._pushes = settings.action_delay or (0, 0), settings.pushes
        self.rngs = [np.random.default_rng(0) for _ in range(count)]
        self._delays, self._envs = np.zeros(count, np.int64), np.arange(count)
        #: The latest actions of each env, the newest first.
        shape = example.action_space.shape or ()
        self._queues = np.zeros((count, self._delay_range[1] + 1, *shape))
        #: In timesteps.
        self.until_push, self.until_rest = np.full(count, -1), np.full(count, -1)
        if self._pushes:
            with error_prefix("pushes"):
                self._plan_pushes(self._pushes, repeat)

    def _plan_pushes(self, pushes: Pushes, repeat: int) -> None:
        env, is_effective = self._simulator.look_at(0), self._conventions.effective_draws
        model = require_physics(env).model
        if pushes.body is None:
            from sb3_mujoco.envs.bodies import robot_bodies  # It imports mujoco.

            bodies = robot_bodies(model)
            self.pushed_body = int(bodies[model.body_treeid[bodies] >= 0][0])
        else:
            self.pushed_body = find_object(model, "body", pushes.body)
        if is_effective and model.body_treeid[self.pushed_body] < 0:
            raise ConfigError(f"'{pushes.body}' is fixed to the world. Push a body that moves.")
        is_known = type(env.unwrapped).__module__.startswith(("sb3_mujoco.", "gymnasium."))
        if is_known or not is_effective:
            rate = env.metadata["render_fps"]
        elif seconds := measure_wiring(env).seconds:  # It may step more than its frame rate says.
            rate = 1 / seconds
        else:
            raise ConfigError("they are timed in seconds, and this env's steps vary.")
        times = pushes.every_seconds, pushes.for_seconds
        self._period, self._duration = (max(1, round(each * rate / repeat)) for each in times)
        mass = model.body_subtreemass[model.body_rootid[self.pushed_body]]
        self._forces = pushes.force or np.multiply(
            pushes.speed or (), mass * rate / repeat / self._duration
        )

    @property
    def waiting(self) -> list[np.ndarray]:
        """The actions that are on their way to each env."""
        return [queue[:delay] for queue, delay in zip(self._queues, self._delays, strict=True)]

    @waiting.setter
    def waiting(self, actions: Sequence[np.ndarray]) -> None:
        for index, own in enumerate(actions):
            self._delays[index] = len(own)
            self._queues[index, : len(own)] = np.reshape(own, (-1, *self._queues.shape[2:]))

    def start(self, index: int, seed: int) -> None:
        """Call this when the env has been reset."""
        self.rngs[index] = rng = np.random.default_rng(seed)
        self._delays[index] = delay = rng.integers(*self._delay_range, endpoint=True)
        holds = delay and self._conventions.delay_holds_pose
        self._queues[index] = holding_action(self._simulator.look_at(index)) if holds else 0
        self.until_push[index] = rng.integers(self._period) if self._pushes else -1
        self.until_rest[index] = -1

    def before_step(self, actions: Any) -> Any:
        """Push, and give the actions that are due."""
        if self._pushes:
            self._push()
        if not self._delay_range[1]:
            return actions
        self._queues[:, 1:] = self._queues[:, :-1]
        self._queues[:, 0] = actions
        return self._queues[self._envs, self._delays].astype(actions.dtype)

    def _push(self) -> None:
        for index in (self.until_push * self.until_rest == 0).nonzero()[0].tolist():
            wrench, rng = self._simulator.wrenches(index)[self.pushed_body], self.rngs[index]
            wrench[:2] = 0
            if self.until_push[index] == 0:
                force, angle = rng.uniform(*self._forces), rng.uniform(0, math.tau)
                wrench[:2] = force * math.cos(angle), force * math.sin(angle)
                self.until_push[index], self.until_rest[index] = self._period, self._duration
        self.until_push -= 1
        self.until_rest -= 1

    def observed(self, rows: Rows, indices: Sequence[int]) -> Rows:
        """With noise on their real numbers."""
        if self._noise is None:
            return rows
        if isinstance(rows, dict):
            return {key: self.observed(part, indices) for key, part in rows.items()}
        if rows.dtype.kind != "f":
            return rows
        noise = normal_rows(self.rngs, indices, rows[0].size).reshape(rows.shape)
        return (rows + self._noise * noise).astype(rows.dtype)


def normal_rows(rngs: Sequence[Any], indices: Sequence[int], size: int) -> np.ndarray:
    """Each from its env's own stream, so that it does not depend on the other envs."""
    rows = np.empty((len(indices), size))
    for index, out in zip(indices, rows, strict=True):
        rngs[index].standard_normal(out=out)
    return rows


def _check_spaces(actions: spaces.Space, space: spaces.Space, settings: Disturbing) -> None:
    if settings.action_delay and not isinstance(actions, spaces.Box):
        raise ConfigError(f"action_delay needs continuous actions, not {actions}.")
    if (noise := settings.observation_noise) is None:
        return
    parts = space.values() if isinstance(space, spaces.Dict) else [space]
    shapes = {x.shape for x in parts if isinstance(x, spaces.Box) and x.dtype.kind == "f"}
    if not shapes:
        raise ConfigError(f"observation_noise needs real numbers, and the env gives {space}.")
    if len(noise) > 1 and shapes != {(len(noise),)}:
        raise ConfigError(f"observation_noise has {len(noise)} values, for {space}.")
