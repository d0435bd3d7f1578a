"""Camera images as observations."""

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.core import ActType

from sb3_mujoco.config.env_options import Pixels
from sb3_mujoco.envs.protocols import require_scene
from sb3_mujoco.envs.rendering.opengl import require_opengl
from sb3_mujoco.envs.rendering.scene import find_camera


class PixelObservations(gymnasium.ObservationWrapper[object, ActType, object]):
    """One uint8 image per timestep or, with `with_state`, a dict of `pixels` and `state`."""

    snapshot_name = "pixels"

    def __init__(self, env: gymnasium.Env[object, ActType], options: Pixels) -> None:
        super().__init__(env)
        self._scene = require_scene(env)
        require_opengl()
        self._options = options
        camera = options.camera
        self._camera = (
            self._scene.task_camera if camera is None else find_camera(self._scene.model, camera)
        )
        #: The observation that the latest image stands for.
        self.hidden_state: object = None
        self.hidden_space = env.observation_space
        shape = (3, *options.size) if options.channels_first else (*options.size, 3)
        self.observation_space = spaces.Box(0, 255, shape, np.uint8)
        if options.with_state:
            self.observation_space = spaces.Dict(
                pixels=self.observation_space, state=env.observation_space
            )

    def observation(self, observation: object) -> np.ndarray | dict[str, object]:
        options, self.hidden_state = self._options, observation
        height, width = options.size
        image = self._scene.render(width, height, self._camera, fast=options.quality == "fast")
        if options.channels_first:
            image = image.transpose(2, 0, 1).copy()
        return {"pixels": image, "state": observation} if options.with_state else image

    def get_snapshot(self) -> None:
        """Each image is drawn anew from the simulation."""

    def set_snapshot(self, snapshot: None) -> None:
        pass
