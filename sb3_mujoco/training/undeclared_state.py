"""Finding what a user's algorithm changes as it trains, and a resume would not restore."""

import hashlib
import logging
from collections import deque
from collections.abc import Collection, Iterator, Mapping

import numpy as np
import torch
from gymnasium import Space
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.buffers import BaseBuffer
from stable_baselines3.common.distributions import Distribution
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.save_util import recursive_getattr
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor, nn

from sb3_mujoco.assembly.algorithms import algorithm_of
from sb3_mujoco.assembly.declared_state import declared_names
from sb3_mujoco.config.schema import Config
from sb3_mujoco.envs.snapshots.attributes import HasStateDict
from sb3_mujoco.training.learner_state import MODEL_ATTRIBUTES

logger = logging.getLogger(__name__)

# They are saved in another way, or nothing of them outlasts an iteration.
_ACCOUNTED_FOR = (BaseAlgorithm, BaseBuffer, Distribution, Logger, Space, VecEnv, type)
_OF_ANY_BUFFER = ("pos", "full", "observations", "next_observations", "stores")
_DEPTH = 4


class UnsavedStateWarning:
    """Names each such attribute once. `earlier` are those that the resumed run had changed."""

    def __init__(self, model: BaseAlgorithm, config: Config, earlier: list[str]) -> None:
        algorithm, saved = algorithm_of(config), [*MODEL_ATTRIBUTES, *declared_names(config)]
        self._class_name, self._named = algorithm.cls.__name__, list(earlier)
        self._state = None
        if not algorithm.is_built_in:
            self._state = _UndeclaredState(model, saved, algorithm.known_class)
        if earlier:
            logger.warning(
                "This resume is not exact: %s of %s starts anew.",
                _listed(earlier),
                self._class_name,
            )

    def check(self) -> list[str]:
        """Returns all that have been named."""
        changed = self._state.changed() if self._state else []
        if new := [name for name in changed if name not in self._named]:
            self._named += new
            logger.warning(
                "%s changes %s as it trains, and a resume would not restore that. To save it, add "
                "to the class: resume_attributes = %s",
                self._class_name,
                _listed(new),
                tuple(new),
            )
        return self._named


def _listed(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


class _UndeclaredState:
    """Compares the attributes of the model, its policy and its buffer with those at the start.

    :param saved: the dotted names that a resume restores.
    :param known_class: the parent whose state is known to be saved in full.
    """

    def __init__(
        self, model: BaseAlgorithm, saved: Collection[str], known_class: type[BaseAlgorithm]
    ) -> None:
        ours = (cls for cls in type(model).__mro__ if cls.__module__.startswith("sb3_mujoco."))
        nearest = next((cls for cls in ours if issubclass(cls, BaseAlgorithm)), known_class)
        caches = nearest._excluded_save_params(model)
        self._model, self._saved = model, {*saved, *caches}
        self._at_start = self._digests()

    def changed(self) -> list[str]:
        return [name for name, now in self._digests().items() if self._at_start.get(name) != now]

    def _digests(self) -> dict[str, bytes]:
        model = self._model
        with_torch = [name for names in model._get_torch_save_params() for name in names]
        declared = [name for name in self._saved if name in vars(model) or "." in name]
        stored = [recursive_getattr(model, name) for name in with_torch]
        stored += [recursive_getattr(model, name) for name in declared]
        self._stored_ids = {id(part) for each in stored for part in _torch_parts(each)}
        self._stored_memory = {
            part.data_ptr()
            for each in stored
            for part in _torch_parts(each)
            if isinstance(part, Tensor)
        }
        digests = {}
        for name, value in self._attributes():
            if not any(f"{path}.".startswith(f"{name}.") for path in (*self._saved, *with_torch)):
                digests[name] = hashlib.sha256(b"".join(self._contents(value, _DEPTH))).digest()
        return digests

    def _attributes(self) -> Iterator[tuple[str, object]]:
        model = self._model
        yield from vars(model).items()
        of_any_module = vars(nn.Module()).keys()
        for name, value in vars(model.policy).items():
            if name not in of_any_module and not callable(value):
                yield f"policy.{name}", value
        buffer = vars(model).get("replay_buffer")
        if not type(buffer).__module__.startswith(
            ("builtins", "stable_baselines3.", "sb3_mujoco.")
        ):
            for name, value in vars(buffer).items():
                is_saved = isinstance(value, np.ndarray) and not value.dtype.hasobject
                if not is_saved and name not in _OF_ANY_BUFFER:
                    yield f"replay_buffer.{name}", value

    def _contents(self, value: object, depth: int) -> Iterator[bytes]:
        if depth == 0 or id(value) in self._stored_ids or isinstance(value, _ACCOUNTED_FOR):
            return
        parts: Collection[object] = ()
        if isinstance(value, Tensor):
            if value.data_ptr() not in self._stored_memory:
                yield value.detach().cpu().double().numpy().tobytes()
        elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
            yield value.tobytes()
        elif value is None or isinstance(value, bool | int | float | str | bytes | np.generic):
            yield repr(value).encode()
        elif isinstance(value, HasStateDict):
            parts, depth = [value.state_dict()], depth + 2
        elif isinstance(value, np.random.Generator):
            parts = [value.bit_generator.state]
        elif isinstance(value, np.random.RandomState | torch.Generator):
            parts = [value.get_state()]
        elif isinstance(value, Mapping):
            parts = [*value, *value.values()]
        elif isinstance(value, list | tuple | set | deque | np.ndarray):
            parts = list(value)
        elif not callable(value):
            parts = list(getattr(value, "__dict__", {}).values())
        for part in parts:
            yield from self._contents(part, depth - 1)


def _torch_parts(value: object) -> list[object]:
    """What is restored along with `value`, and so counts as saved wherever else it is held."""
    if isinstance(value, nn.Module):
        return [*value.modules(), *value.state_dict(keep_vars=True).values()]
    return [value] if isinstance(value, Tensor | torch.optim.Optimizer) else []
