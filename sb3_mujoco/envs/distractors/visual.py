"""Colours and backgrounds that change with each episode."""

import dataclasses

import gymnasium
import numpy as np
from gymnasium.core import ActType, ObsType

from sb3_mujoco.config.env_options import Distractors
from sb3_mujoco.envs.distractors.clips import file_clip, find_media, procedural_clip
from sb3_mujoco.envs.distractors.colors import STRENGTHS, floor_geoms, recolored
from sb3_mujoco.envs.distractors.stream import own_stream
from sb3_mujoco.envs.protocols import require_scene
from sb3_mujoco.envs.rendering.scene import Look, resized
from sb3_mujoco.envs.snapshots.attributes import Attributes, get_attributes, set_attributes
from sb3_mujoco.envs.step_types import Info, SameSpacesWrapper, Step

_HIDDEN_GROUP = 5  # MuJoCo draws the groups 0 to 2.


class VisualDistractors(SameSpacesWrapper[ObsType, ActType]):
    """Sets the look of the env's scene, so that observations, videos and the window all show it."""

    snapshot_name = "visual_distractors"

    def __init__(
        self, env: gymnasium.Env[ObsType, ActType], options: Distractors, size: tuple[int, int]
    ) -> None:
        super().__init__(env)
        self._options, self._size = options, size
        self._scene = require_scene(env)
        self._files = find_media(options.folder) if options.folder else None
        self._stream = own_stream(None, "look")
        self._look_seed = self._timestep = 0
        self._scene.look = self._draw_look()  # so that a folder that is of no use is found at once

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[ObsType, Info]:
        result = self.env.reset(seed=seed, options=options)
        if seed is not None:
            self._stream = own_stream(seed, "look")
        self._look_seed, self._timestep = int(self._stream.integers(2**63)), 0
        self._scene.look = self._draw_look()
        return result

    def step(self, action: ActType) -> Step[ObsType]:
        self._timestep += 1
        return self.env.step(action)

    def _draw_look(self) -> Look:
        mode, model = self._options.mode, self._scene.model
        stream = np.random.default_rng(self._look_seed)
        look = recolored(model, STRENGTHS[mode], stream) if mode in STRENGTHS else Look()
        if self._options.background is not None:
            color = np.array(self._options.background, np.uint8)
            return dataclasses.replace(look, sky=lambda image: color)
        if mode in STRENGTHS:
            return look
        if self._files:
            clip = file_clip(self._files, *self._size, stream)
        else:
            clip = procedural_clip(*self._size, stream)
        hidden = np.where(floor_geoms(model), _HIDDEN_GROUP, model.geom_group)
        return Look(
            arrays={"geom_group": hidden} if mode == "video_hard" else {},
            sky=lambda image: resized(clip(self._timestep), *image.shape[:2]),
        )

    def get_snapshot(self) -> Attributes:
        return get_attributes(self, ("_stream", "_look_seed", "_timestep"))

    def set_snapshot(self, snapshot: Attributes) -> None:
        set_attributes(self, snapshot)
        self._scene.look = self._draw_look()
