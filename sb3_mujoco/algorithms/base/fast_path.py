"""What makes an SB3 algorithm one of ours: a fast update that stands in where it can."""

import logging
import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.torch_layers import FlattenExtractor
from torch import Tensor

from sb3_mujoco.algorithms.base.training_mode import skip_repeated_mode_changes
from sb3_mujoco.algorithms.nn.precision import Precision, resolve_precision
from sb3_mujoco.algorithms.updates.eager.adam import why_not_fused
from sb3_mujoco.algorithms.updates.eager.matmul import Matmul, choose_matmul
from sb3_mujoco.algorithms.updates.eager.mlp import ACTIVATIONS

logger = logging.getLogger(__name__)


class FastPath(BaseAlgorithm):
    """Comes before the SB3 algorithm among a class's bases.

    Settings that the fast path does not cover run on SB3's own code, and one log line says so.

    :param precision: the format of hidden-layer products. `auto` is `bf16` where the hardware has
        it and `fp32` elsewhere. Weights, optimizer state, heads and targets are always fp32.
    :param fast: False runs SB3's own code throughout.
    """

    #: The one policy whose networks the update knows.
    _plain_policy: ClassVar[type[BasePolicy]]

    def __init__(
        self, *args: Any, precision: Precision = "auto", fast: bool = True, **kwargs: Any
    ) -> None:
        self.precision = precision
        self.fast = fast
        self._update: Any = None
        super().__init__(*args, **kwargs)

    @abstractmethod
    def _new_update(self, matmul: Matmul) -> Any:
        """An object with `is_attached()` and an `actor`, which is a `EnsembleMLP`."""

    @abstractmethod
    def _optimizers(self) -> Sequence[torch.optim.Optimizer]: ...

    @abstractmethod
    def _fast_actions(self, rows: Tensor, *, deterministic: bool) -> np.ndarray:
        """Actions for the env, of shape [rows, *action_space.shape]."""

    def _setup_model(self) -> None:
        super()._setup_model()  # type: ignore[safe-super]
        #: The format that the updates really use: `fp32` or `bf16`.
        self.active_precision = "fp32"
        self._update = None
        if not self.fast:
            return
        if obstacle := self._why_not_fast():
            name = type(self).__name__
            logger.warning("The fast %s update does not cover %s: using SB3's own.", name, obstacle)
            return
        self.active_precision = self._resolve_precision()
        self._update = self._new_update(choose_matmul(self.active_precision, self.device))
        skip_repeated_mode_changes(self.policy)

    def _resolve_precision(self) -> str:
        return resolve_precision(self.precision, self.device)

    def _why_not_fast(self) -> str | None:
        space, policy = self.observation_space, self.policy
        if self.use_sde:
            return "gSDE"
        if not isinstance(space, spaces.Box):
            return f"{type(space).__name__} observations"
        if is_image_space(space):
            return "image observations"
        if policy.features_extractor_class is not FlattenExtractor:
            return f"the features extractor {policy.features_extractor_class.__name__}"
        if type(policy) is not self._plain_policy:
            return f"the policy {type(policy).__name__}"
        if policy.activation_fn not in ACTIVATIONS:
            return f"the activation {getattr(policy.activation_fn, '__name__', 'given')}"
        return next(filter(None, map(why_not_fused, self._optimizers())), None)

    def _attached_update(self) -> Any:
        """Loading parameters may have replaced the tensors that the update works on."""
        if not self._update.is_attached():
            self._update = self._new_update(choose_matmul(self.active_precision, self.device))
        return self._update

    def _as_rows(self, observations: Any) -> Tensor:
        rows = np.array(observations, dtype=np.float32)
        n_features = math.prod(self.observation_space.shape or ())
        return torch.from_numpy(rows.reshape(-1, n_features)).to(self.device)

    def predict(
        self,
        observation: np.ndarray | dict[str, np.ndarray],
        state: tuple[np.ndarray, ...] | None = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = False,
    ) -> tuple[np.ndarray, tuple[np.ndarray, ...] | None]:
        update, shape = self._update, self.observation_space.shape
        given = observation.shape if isinstance(observation, np.ndarray) else ()
        if update is None or shape not in (given, given[1:]) or not update.actor.flat.is_attached():
            return super().predict(observation, state, episode_start, deterministic)
        with torch.inference_mode():
            actions = self._fast_actions(self._as_rows(observation), deterministic=deterministic)
        return actions.squeeze(0) if given == shape else actions, state

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_update", "active_precision"]
