"""What makes an SB3 algorithm one of ours: a fast update that stands in where it can."""

import logging
import math
import operator
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Generic, TypeVar, cast

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.torch_layers import FlattenExtractor

from sb3_mujoco.algorithms.base.changes import REPLACED, ChangeDetector, why_not_plain
from sb3_mujoco.algorithms.base.training_mode import ModeSetter
from sb3_mujoco.algorithms.nn.precision import Precision, resolve_precision
from sb3_mujoco.algorithms.nn.privileged_policies import ActorFeatures, cannot_hide
from sb3_mujoco.algorithms.updates.adam_state import AdamSettings, why_not_flat
from sb3_mujoco.algorithms.updates.interface import Update
from sb3_mujoco.algorithms.updates.problems import ACTIVATIONS, Problem
from sb3_mujoco.algorithms.updates.table import UPDATES, choose_update
from sb3_mujoco.privileged import PrivilegedBox, padded

logger = logging.getLogger(__name__)

_Update = TypeVar("_Update", bound=Update)
#: The attributes through which SB3's algorithms reach what they train. Each has some of them.
_PARTS = """
    policy actor actor_target critic critic_target log_ent_coef ent_coef_optimizer
""".split()


class FastPath(BaseAlgorithm, Generic[_Update]):
    """Comes before the SB3 algorithm among a class's bases.

    Whatever the fast path does not cover runs on SB3's own code, and one log line says so. That
    includes changes to a built model, such as frozen parameters, hooks or another optimizer.

    :param precision: the format of hidden-layer products. `auto` is `bf16` where the hardware has
        it and `fp32` elsewhere. Weights, optimizer state, heads and targets are always fp32.
    :param fast: False runs SB3's own code throughout.
    :param update_kind: how the fast path computes. `auto` chooses by the model and the device.
    """

    #: The one policy whose networks the updates know.
    _plain_policy: ClassVar[type[BasePolicy]]
    #: Its variant for observations that have a privileged part.
    _privileged_policy: ClassVar[type[BasePolicy] | None] = None
    #: Those that the updates know, beside the layers of SB3's networks.
    _own_layers: ClassVar[tuple[type[torch.nn.Module], ...]] = ()
    #: What trains the model off the fast path: `sb3` or `autograd`.
    _own_update: ClassVar[str] = "sb3"
    _preferred_update: str | None = None
    _is_sealed = False

    def __init__(
        self,
        *args: Any,
        precision: Precision = "auto",
        fast: bool = True,
        update_kind: str = "auto",
        **kwargs: Any,
    ) -> None:
        self.precision, self.fast, self.update_kind = precision, fast, update_kind
        self._update: _Update | None = None
        self._changes: ChangeDetector | None = None
        super().__init__(*args, **kwargs)

    @abstractmethod
    def _optimizers(self) -> list[torch.optim.Optimizer]: ...

    @abstractmethod
    def _settings(self) -> Sequence[object]:
        """The hyperparameters that an update takes for constants."""

    @abstractmethod
    def _problem(self) -> Problem: ...

    @abstractmethod
    def _fast_actions(
        self, update: _Update, rows: np.ndarray, *, deterministic: bool
    ) -> np.ndarray:
        """Actions for the env, of shape [rows, *action_space.shape]."""

    def _setup_model(self) -> None:
        if isinstance(self.observation_space, PrivilegedBox):
            self.policy_class = self._policy_that_hides()
        super()._setup_model()  # type: ignore[safe-super]
        #: The format that the updates really use: `fp32` or `bf16`.
        self.active_precision = "fp32"
        #: The kind of update that is really used, or else `sb3` or `autograd`.
        self.active_update = self._own_update
        self._update = self._changes = None
        self._has_warned = False
        self._mode_setter = ModeSetter(self.policy)
        self._setup_fast_path()

    def _policy_that_hides(self) -> type[BasePolicy]:
        if (hiding := self._privileged_policy) is None:
            raise cannot_hide(type(self).__name__)
        if issubclass(self.policy_class, hiding):
            return self.policy_class
        if self.policy_class is not self._plain_policy:
            raise cannot_hide(f"The policy {self.policy_class.__name__}")
        return hiding

    def _setup_fast_path(self) -> None:
        if not self.fast:
            self._note_hand_over()
        elif obstacle := self._why_never_fast():
            self._hand_over(obstacle)
        else:
            vars(self.policy)["set_training_mode"] = self._mode_setter
            self._changes = ChangeDetector(self.policy, self._optimizers())
            self._parts = self._present_parts()
            self._fast_precision = self._resolve_precision()
            self._fast_update()

    def _prefer_update(self, kind: str) -> None:
        """Let `auto` stand for `kind` wherever that can serve."""
        self._preferred_update = kind
        self._drop_update()
        self._fast_update()

    def _seal(self) -> None:
        """No code of the user's can reach the model, so stop looking for changes at each step."""
        self._is_sealed = self._fast_update() is not None

    def _resolve_precision(self) -> str:
        return resolve_precision(self.precision, self.device)

    def _why_never_fast(self) -> str | None:
        space, policy = self.observation_space, self.policy
        if self.use_sde:
            return "gSDE"
        if not isinstance(space, spaces.Box):
            return f"{type(space).__name__} observations"
        if is_image_space(space):
            return "image observations"
        if policy.features_extractor_class is not FlattenExtractor:
            return f"the features extractor {policy.features_extractor_class.__name__}"
        if type(policy) not in (self._plain_policy, self._privileged_policy):
            return f"the policy {type(policy).__name__}"
        if (activation := vars(policy)["activation_fn"]) not in ACTIVATIONS:
            return f"the activation {getattr(activation, '__name__', 'given')}"
        known = type(policy), activation, ActorFeatures, *self._own_layers
        return why_not_plain(policy, known) or self._why_not_these_optimizers()

    def _why_not_these_optimizers(self) -> str | None:
        return next(filter(None, map(why_not_flat, self._optimizers())), None)

    def _why_not_now(self, changes: ChangeDetector) -> str | None:
        return REPLACED if self._has_other_parts() else changes.change()

    def _present_parts(self) -> list[object]:
        return list(map(vars(self).get, _PARTS))

    def _has_other_parts(self) -> bool:
        return not all(map(operator.is_, self._present_parts(), self._parts))

    def _fast_update(self) -> _Update | None:
        """The update for the model as it is at this moment, or None if SB3's own must serve."""
        if self._is_sealed:
            return self._update
        if self._changes is None or not self.fast:
            return None
        if obstacle := self._why_not_now(self._changes):
            self._hand_over(obstacle)
            return None
        if self._is_attached(self._changes) and self._constants_now() == self._constants:
            return self._update
        if obstacle := self._why_not_these_optimizers():
            self._hand_over(obstacle)
            return None
        self._drop_update()
        problem = self._problem()
        self.active_update = choose_update(self.update_kind, problem, self._preferred_update)
        self.active_precision = self._fast_precision
        with torch.inference_mode(False):
            update = UPDATES[self.active_update].build(problem, self.active_precision)
        self._update = cast("_Update", update)
        self._constants: object = self._constants_now()
        self._storage = self._changes.storage()
        return self._update

    def _update_for_acting(self) -> _Update | None:
        """Cheaper than `_fast_update`, since only a change of the networks matters here."""
        if self._is_sealed or (changes := self._changes) is None:
            return self._update
        if self._has_other_parts() or changes.change_of_networks():
            # No hand-over yet: it may be undone before the next gradient step.
            self._mode_setter.skips_repeats = False
            return None
        return (
            self._update if not self._update or self._is_attached(changes) else self._fast_update()
        )

    def _constants_now(self) -> object:
        return self._settings(), [AdamSettings.of(each) for each in self._optimizers()]

    def _is_attached(self, changes: ChangeDetector) -> bool:
        """Whether there is an update, and it still works on the model's own tensors."""
        return self._update is not None and changes.storage() == self._storage

    def _drop_update(self) -> None:
        self._update, self._is_sealed = None, False

    def _hand_over(self, obstacle: str) -> None:
        self._drop_update()
        self.active_update, self.active_precision = self._own_update, "fp32"
        self._mode_setter.skips_repeats = False
        if not self._has_warned:
            self._has_warned = True
            name, own = type(self).__name__, self._own_update.replace("sb3", "SB3's own")
            logger.warning("The fast %s update does not cover %s: using %s.", name, obstacle, own)
            self._note_hand_over()

    def _note_hand_over(self) -> None:
        """Warn of the settings that SB3's own update does not have."""

    def _as_rows(self, observations: object) -> np.ndarray:
        n_features = math.prod(self.observation_space.shape or ())
        return np.array(observations, dtype=np.float32).reshape(-1, n_features)

    def predict(
        self,
        observation: np.ndarray | dict[str, np.ndarray],
        state: tuple[np.ndarray, ...] | None = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = False,
    ) -> tuple[np.ndarray, tuple[np.ndarray, ...] | None]:
        observation = padded(observation, self.observation_space)
        shape = self.observation_space.shape
        given = observation.shape if isinstance(observation, np.ndarray) else ()
        update = self._update_for_acting() if shape in (given, given[1:]) else None
        if update is None:
            return super().predict(observation, state, episode_start, deterministic)
        actions = self._fast_actions(
            update, self._as_rows(observation), deterministic=deterministic
        )
        return actions.squeeze(0) if given == shape else actions, state

    def __getstate__(self) -> dict[str, object]:
        """A copy builds an update of its own. This one points into the original's memory."""
        return {**vars(self), "_update": None, "_is_sealed": False}

    def _excluded_save_params(self) -> list[str]:
        own = """
            active_precision active_update _update _changes _constants _storage _fast_precision
            _parts _has_warned _mode_setter _preferred_update _is_sealed
        """
        return [*super()._excluded_save_params(), *own.split()]
