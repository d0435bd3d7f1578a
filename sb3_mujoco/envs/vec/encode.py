"""A frozen encoder's latents in place of images."""

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space, is_image_space_channels_first
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs, VecEnvStepReturn
from torch import nn

from sb3_mujoco.config.components import Component
from sb3_mujoco.config.imports import Importer
from sb3_mujoco.errors import ConfigError


def build_encoder(encoder: Component | nn.Module, importer: Importer) -> nn.Module:
    """The module that a config names. Weights that it leaves random are the same every time."""
    if not isinstance(encoder, Component):
        return encoder
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        return encoder.build(nn.Module, importer)


class FrameEncoder:
    """Encodes the images of one observation space, alone or in a batch. It keeps no state."""

    def __init__(self, space: spaces.Space, module: nn.Module) -> None:
        if not isinstance(module, nn.Module):
            raise ConfigError(f"expected a torch.nn.Module, got {module!r}.")
        self._module = module.eval()
        self._device = next((weight.device for weight in module.parameters()), torch.device("cpu"))
        entries = dict(space.spaces) if isinstance(space, spaces.Dict) else {"": space}
        self._images = {
            k: s for k, s in entries.items() if isinstance(s, spaces.Box) and is_image_space(s)
        }
        if not self._images:
            raise ConfigError("it takes images, and this env gives none. Add `pixels: true`.")
        for key, image in self._images.items():
            try:
                latent = self._encode(image.low, image)
            except (RuntimeError, TypeError, ValueError, AttributeError) as error:
                raise ConfigError(
                    f"{type(module).__name__} cannot encode images of shape {image.shape}, given "
                    f"as [batch, channels, height, width]: {error}"
                ) from error
            entries[key] = spaces.Box(-np.inf, np.inf, latent.shape)
        self.space = spaces.Dict(entries) if isinstance(space, spaces.Dict) else entries[""]

    def __call__(self, observation: VecEnvObs) -> np.ndarray | dict[str, np.ndarray]:
        if not isinstance(observation, dict):
            return self._encode(np.asarray(observation), self._images[""])
        latents = {key: self._encode(observation[key], s) for key, s in self._images.items()}
        return {**observation, **latents}

    def _encode(self, images: np.ndarray, space: spaces.Box) -> np.ndarray:
        batch = torch.tensor(images.reshape(-1, *space.shape), device=self._device)
        if not is_image_space_channels_first(space):
            batch = batch.permute(0, 3, 1, 2)
        with torch.no_grad():
            latents = self._module(batch.contiguous() / 255)
        return latents.float().cpu().numpy().reshape(*images.shape[:-3], -1)


class VecEncode(VecEnvWrapper):
    """Passes the images of all envs through a frozen torch `encoder`, in one batch.

    The encoder gets floats from 0 to 1, of shape [envs, channels, height, width]. Its output is
    flattened for each env. In a dict, entries that are not images pass through.
    """

    snapshot_name = "encoder"

    def __init__(self, venv: VecEnv, encoder: nn.Module) -> None:
        self.encode = FrameEncoder(venv.observation_space, encoder)
        super().__init__(venv, observation_space=self.encode.space)

    def reset(self) -> VecEnvObs:
        return self.encode(self.venv.reset())

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, dones, infos = self.venv.step_wait()
        for info in infos:
            if "terminal_observation" in info:
                info["terminal_observation"] = self.encode(info["terminal_observation"])
        return self.encode(observations), rewards, dones, infos
