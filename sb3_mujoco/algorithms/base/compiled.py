"""What makes an SB3 algorithm one of ours: its gradient step and its acting are compiled."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import BasePolicy
from torch import Tensor

from sb3_mujoco.algorithms.base.steps import Steps, choose_kind
from sb3_mujoco.algorithms.nn.precision import Precision, resolve_precision
from sb3_mujoco.algorithms.nn.privileged_policies import hiding_policy
from sb3_mujoco.compiler.step import EAGER
from sb3_mujoco.privileged import PrivilegedBox, padded

#: What a gradient step measured. Each is logged under `train/`.
Log = Mapping[str, Tensor | float]
SB3 = "sb3"


class Compiled(BaseAlgorithm):
    """Comes before the SB3 algorithm among a class's bases.

    :param precision: the format of large matrix products. `auto` is `bf16` where the hardware has
        it and `fp32` elsewhere. Weights, optimizer state and all sums are always fp32.
    :param fast: False runs SB3's own code, or the same step op by op where SB3 has none.
    :param update_kind: how the step runs. `auto` chooses by the device.
    """

    #: SB3's policy, and its variant for observations that have a privileged part.
    privileged_policies: ClassVar[tuple[type[BasePolicy], type[BasePolicy]] | None] = None
    #: False for an agent that SB3 has no update for.
    has_stock_update: ClassVar[bool] = True
    #: What SB3's own update does where ours has a key.
    as_in_sb3: ClassVar[dict[str, object]] = {}

    def __init__(
        self,
        *args: Any,
        precision: Precision = "auto",
        fast: bool = True,
        update_kind: str = "auto",
        **kwargs: Any,
    ) -> None:
        self.precision, self.fast, self.update_kind = precision, fast, update_kind
        super().__init__(*args, **kwargs)

    @abstractmethod
    def gradient_step(self, batch: Any) -> Log:
        """Learn from one batch. The numbers that it returns are logged under `train/`."""

    @abstractmethod
    def _step_on_batch(self) -> Log:
        """Gather the batch that has been drawn, and take a gradient step on it."""

    @property
    def active_update(self) -> str:
        """How the latest gradient step ran: `compiled`, `cuda_graph`, `eager` or `sb3`."""
        return SB3 if self._runs_sb3() else self._steps.update.active_kind

    @classmethod
    def can_run_sb3(cls) -> bool:
        """Whether SB3's update learns what this class does. A user's step or loss is not in it."""
        users = (x for x in cls.__mro__ if not x.__module__.startswith("sb3_mujoco."))
        names = (name for x in users for name in vars(x))
        own = (name for name in names if name == "gradient_step" or name.endswith("_loss"))
        return cls.has_stock_update and not any(own)

    def _runs_sb3(self) -> bool:
        return not self.fast and self.can_run_sb3()

    def _setup_model(self) -> None:
        if isinstance(self.observation_space, PrivilegedBox):
            name = type(self).__name__
            self.policy_class = hiding_policy(name, self.policy_class, self.privileged_policies)
        super()._setup_model()  # type: ignore[safe-super]
        self._kind = choose_kind(self.update_kind if self.fast else EAGER, self.device)
        #: The format that the updates really use: `fp32` or `bf16`.
        self.active_precision = self._resolve_precision()
        #: What each of `_steps` must remember for a resume to be exact.
        self._ledgers: dict[str, dict[str, Any]] = {}
        self._steps = Steps(self)

    def _resolve_precision(self) -> str:
        precision = resolve_precision(self.precision, self.device)
        return "fp32" if self._kind == EAGER else precision

    def _update_learning_rate(self, optimizers: Any) -> None:
        """SB3's, with one call of the schedule."""
        rate = self.lr_schedule(self._current_progress_remaining)
        self.logger.record("train/learning_rate", rate)
        for optimizer in optimizers if isinstance(optimizers, list) else [optimizers]:
            for group in optimizer.param_groups:
                group["lr"] = rate

    def predict(
        self,
        observation: np.ndarray | dict[str, np.ndarray],
        state: tuple[np.ndarray, ...] | None = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = False,
    ) -> tuple[np.ndarray, tuple[np.ndarray, ...] | None]:
        observation = padded(observation, self.observation_space)
        actions = self._steps.actions(observation, deterministic=deterministic)
        if actions is None:
            return self.policy.predict(observation, state, episode_start, deterministic)
        return self._for_the_env(actions), state

    def _for_the_env(self, actions: np.ndarray) -> np.ndarray:
        if not isinstance(space := self.action_space, spaces.Box):
            return actions
        if self.policy.squash_output:
            return self.policy.unscale_action(actions)
        return np.minimum(np.maximum(actions, space.low), space.high)

    def __getstate__(self) -> dict[str, object]:
        """A copy compiles steps of its own. These point into the original's memory."""
        return {name: x for name, x in vars(self).items() if name not in ("_steps", "_batches")}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        if "_kind" in state:
            self._steps = Steps(self)

    def _excluded_save_params(self) -> list[str]:
        own = ["active_precision", "_kind", "_ledgers", "_steps", "_batches"]
        return [*super()._excluded_save_params(), *own]
