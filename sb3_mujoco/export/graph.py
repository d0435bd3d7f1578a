"""An agent's deterministic `predict` as one torch module, from raw observations to actions."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.running_mean_std import RunningMeanStd
from stable_baselines3.common.type_aliases import PyTorchObs
from stable_baselines3.common.vec_env import VecNormalize
from torch import Tensor, nn

from sb3_mujoco.errors import InputError
from sb3_mujoco.evaluation.agent import Agent
from sb3_mujoco.privileged import PrivilegedBox


class _Normalization(nn.Module):
    """VecNormalize in fp32. With a `depth`, it normalizes each frame of a stack, as in RL Zoo."""

    def __init__(self, statistics: RunningMeanStd, normalizer: VecNormalize, depth: int) -> None:
        super().__init__()
        rounded = statistics.mean.astype(np.float32)
        # What rounding takes from a mean matters where an observation hardly varies.
        parts = (rounded, statistics.mean - rounded, np.sqrt(statistics.var + normalizer.epsilon))
        self.mean, self.rest_of_mean, self.std = (nn.Buffer(torch.tensor(x).float()) for x in parts)
        self._limit, self._depth = float(normalizer.clip_obs), depth

    def forward(self, observations: Tensor) -> Tensor:
        *earlier, newest = observations.chunk(self._depth, -1)
        frames, has_begun = [], torch.zeros_like(newest[..., :1], dtype=torch.bool)
        for frame in earlier:  # The zeros that pad an episode's first stacks stay zeros.
            has_begun = has_begun | (frame != 0).any(-1, keepdim=True)
            frames.append(self._normalize(frame) * has_begun)
        return torch.cat([*frames, self._normalize(newest)], -1)

    def _normalize(self, frame: Tensor) -> Tensor:
        return ((frame - self.mean - self.rest_of_mean) / self.std).clamp(-self._limit, self._limit)


class ActingGraph(nn.Module):
    """observations [B, ...] or a dict of them -> actions [B, ...]."""

    def __init__(self, agent: Agent) -> None:
        super().__init__()
        self.policy: Any = agent.model.policy
        self._space = space = agent.model.action_space
        if isinstance(space, spaces.Box):
            self.low, self.high = (
                nn.Buffer(torch.tensor(x).float()) for x in (space.low, space.high)
            )
        normalizer, stack = agent.model.get_vec_normalize_env(), agent._late_stacker
        by_key: dict[str, RunningMeanStd] = {}
        if normalizer is not None and normalizer.norm_obs:
            statistics = normalizer.obs_rms
            by_key = statistics if isinstance(statistics, dict) else {"": statistics}
        depth = stack.n if stack else 1
        if depth > 1 and by_key.keys() - {""}:
            raise InputError("Dict observations that are stacked after normalizing have no export.")
        self._keys = list(by_key)
        seen = agent.model.observation_space
        self._n_privileged = seen.n_privileged if isinstance(seen, PrivilegedBox) else 0
        self.normalizations = nn.ModuleList(
            _Normalization(each, normalizer, depth) for each in by_key.values() if normalizer
        )
        self.eval()

    def forward(self, observation: PyTorchObs) -> Tensor:
        return self._fitted(self.policy._predict(self._normalized(observation), deterministic=True))

    def _normalized(self, observation: PyTorchObs) -> PyTorchObs:
        if self._n_privileged and isinstance(observation, Tensor):  # The actor ignores them.
            observation = nn.functional.pad(observation, (0, self._n_privileged))
        parts = dict(observation) if isinstance(observation, dict) else {"": observation}
        for key, normalize in zip(self._keys, self.normalizations, strict=True):
            parts[key] = normalize(parts[key])
        return parts if isinstance(observation, dict) else parts[""]

    def _fitted(self, actions: Tensor) -> Tensor:
        """In the shape and the bounds of the action space."""
        actions = actions.reshape(-1, *self._space.shape or ())
        if not isinstance(self._space, spaces.Box):
            return actions
        if self.policy.squash_output:
            return self.low + 0.5 * (actions + 1) * (self.high - self.low)
        return torch.minimum(torch.maximum(actions, self.low), self.high)


class RecurrentGraph(ActingGraph):
    """Also takes and gives the LSTM's `hidden` and `cell` [layers, B, size], which start at 0."""

    def forward(  # type: ignore[override]
        self, observation: PyTorchObs, hidden: Tensor, cell: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        policy = self.policy
        features = policy.extract_features(self._normalized(observation))
        features = features[0] if isinstance(features, tuple) else features
        latents, (hidden, cell) = policy.lstm_actor(features[None], (hidden, cell))
        latents = policy.mlp_extractor.forward_actor(latents[0])
        return self._fitted(policy._get_action_dist_from_latent(latents).mode()), hidden, cell
