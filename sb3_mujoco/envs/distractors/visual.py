"""Colours and backgrounds that change with each episode."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from sb3_mujoco.config.env_options import Distractors
from sb3_mujoco.envs.batch.simulator import Simulator, Start
from sb3_mujoco.envs.distractors.clips import file_clip, find_media, procedural_clip
from sb3_mujoco.envs.distractors.colors import STRENGTHS, floor_geoms, recolored
from sb3_mujoco.envs.distractors.stream import own_stream
from sb3_mujoco.envs.protocols import require_scene
from sb3_mujoco.envs.rendering.scene import Look, resized

_HIDDEN_GROUP = 5  # MuJoCo draws the groups 0 to 2.


class Looks:
    """The look of each env, which observations, videos and the window all show."""

    saved = ("streams", "seeds")

    def __init__(
        self, simulator: Simulator, options: Distractors, size: tuple[int, int], repeat: int
    ) -> None:
        self._simulator, self._options, self._size, self._repeat = simulator, options, size, repeat
        self._files = find_media(options.folder) if options.folder else None
        self.streams = [own_stream(None, "look") for _ in range(simulator.count)]
        self.seeds = [0] * simulator.count
        if options.mode in STRENGTHS:  # One scene would upload a texture for every image.
            simulator.draw_apart()
        self.of(0)  # so that a folder that is of no use is found at once

    @property
    def seeds(self) -> list[int]:
        return self._seeds

    @seeds.setter
    def seeds(self, seeds: Sequence[int]) -> None:
        self._seeds, self._looks = list(seeds), dict[int, Look]()

    def start(self, start: Start) -> None:
        if start.seed is not None:
            self.streams[start.index] = own_stream(start.seed, "look")
        self._seeds[start.index] = int(self.streams[start.index].integers(2**63))
        self._looks.pop(start.index, None)

    def of(self, index: int) -> Look:
        if index not in self._looks:
            self._looks[index] = self._drawn(index)
        return self._looks[index]

    def _drawn(self, index: int) -> Look:
        mode, model = self._options.mode, require_scene(self._simulator.look_at(index)).model
        stream, frames = np.random.default_rng(self._seeds[index]), self._simulator.frames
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
            sky=lambda image: resized(
                clip(-(-int(frames[index]) // self._repeat)), *image.shape[:2]
            ),
        )
