"""What callbacks and a user's algorithm change as they train: found by comparing, and saved."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.buffers import BaseBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.save_util import recursive_getattr
from torch import nn

from sb3_mujoco.attributes import from_plain, is_record, to_plain
from sb3_mujoco.attributes.digests import Digests
from sb3_mujoco.build.declared_state import FOUND, declared_names
from sb3_mujoco.build.learner import Learner
from sb3_mujoco.envs.protocols import is_snapshottable
from sb3_mujoco.errors import SnapshotError
from sb3_mujoco.training.learner_state import MODEL_ATTRIBUTES
from sb3_mujoco.training.saved_schedules import SCHEDULES, schedule_from_plain, schedule_to_plain

logger = logging.getLogger(__name__)

_OF_THIS_PROCESS = ("_num_timesteps_at_start", "_total_timesteps", "start_time", FOUND)
_OF_ANY_CALLBACK = ("locals", "globals")
_OF_ANY_BUFFER = ("pos", "full", "generator_ready", "observations", "next_observations", "stores")
_SETTINGS_OF_BUFFERS = ("gamma", "gae_lambda", "n_steps", "her_ratio")
_BUFFERS = ("replay_buffer", "rollout_buffer")
_NOT_FOR_A_REPLAY = ("callback[", *(f"{name}." for name in _BUFFERS))
_OF_ANY_MODULE = frozenset(vars(nn.Module()))
_LIBRARIES = ("stable_baselines3.", "sb3_contrib.", "sb3_mujoco.")


class UndeclaredState:
    """Each attribute has a dotted path: `gamma`, `policy.gain` or `callback[0].best`.

    :param begin: tells the callbacks that training starts. What they set then, they set again
        at a resume, so it is put back only if it was taken from the run: see `_is_of_the_run`.
    """

    def __init__(self, learner: Learner, begin: Callable[[], None]) -> None:
        self._learner, self._model = learner, learner.model
        algorithm = learner.plan.algorithm
        self._is_own_algorithm = not algorithm.is_built_in
        buffers = (vars(self._model).get(name) for name in _BUFFERS)
        has_own_buffer = any(x and not type(x).__module__.startswith(_LIBRARIES) for x in buffers)
        self._is_needed = self._is_own_algorithm or has_own_buffer or bool(learner.callbacks)
        self._with_torch = [x for names in self._model._get_torch_save_params() for x in names]
        self._declared = [*MODEL_ATTRIBUTES, *declared_names(algorithm), *self._with_torch]
        ours = (x for x in type(self._model).__mro__ if x.__module__.startswith("sb3_mujoco."))
        nearest = next((x for x in ours if issubclass(x, BaseAlgorithm)), algorithm.known_class)
        caches = nearest._excluded_save_params(self._model)
        self._left_out = {*self._declared, *caches, *_OF_THIS_PROCESS}
        self._unsaved: list[str] = []
        self._find_owners()
        self._as_built = self._digests()
        begin()
        self._find_owners()
        self._as_begun = self._digests()

    def save(self) -> dict[str, object]:
        if not self._is_needed:
            return {"undeclared": None, "unsaved": []}
        values, at_start, schedules = (dict[str, object]() for _ in range(3))
        unsaved = []
        for path, digest in self._digests().items():
            has_changed = digest != self._as_begun.get(path)
            if has_changed or digest != self._as_built.get(path):
                value = getattr(*self._place(path))
                try:
                    if path in SCHEDULES and callable(value):
                        schedules |= {path: schedule_to_plain(value)} if has_changed else {}
                    else:
                        (values if has_changed else at_start)[path] = to_plain(value)
                except SnapshotError:
                    unsaved += [path] * has_changed
        self._warn_of(unsaved)
        if self._is_own_algorithm:
            vars(self._model)[FOUND] = [x for x in values if not x.startswith(_NOT_FOR_A_REPLAY)]
        weights = self._model.policy.named_parameters()
        return {
            "undeclared": {
                "values": values,
                "at_start": at_start,
                "schedules": schedules,
                "snapshots": {path: each.get_snapshot() for path, each in self._snapshotted()},
                "trained": {name: weight.requires_grad for name, weight in weights},
            },
            "unsaved": self._unsaved,
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        """Call this after the rest of the model is restored."""
        model, self._unsaved = self._model, list(state["unsaved"])
        for callback in self._learner.callbacks:  # It stays so where a callback's state is lost.
            callback.n_calls = model.num_timesteps // model.n_envs
        if self._is_needed and (saved := state["undeclared"]):
            taken = {k: x for k, x in saved["at_start"].items() if self._is_of_the_run(k, x)}
            for path, plain in (taken | saved["values"]).items():
                if state["replay"] or not path.startswith("replay_buffer."):
                    self._set(path, plain)
            for path in saved["values"]:  # They stay changed, even if the checkpoint had set them.
                self._as_begun.pop(path, None)
            for name in saved["schedules"].keys() & SCHEDULES:
                setattr(model, name, schedule_from_plain(saved["schedules"][name]))
            for path, each in self._snapshotted():
                if path in saved["snapshots"]:
                    each.set_snapshot(saved["snapshots"][path])
            for name, weight in model.policy.named_parameters():
                weight.requires_grad_(saved["trained"].get(name, weight.requires_grad))
        if self._unsaved:
            logger.warning("This resume is not exact: %s starts anew.", _listed(self._unsaved))

    def _is_of_the_run(self, path: str, plain: object) -> bool:
        """The first timestep, or a copy of the first weights. A budget or a clock starts anew."""
        with suppress(KeyError, AttributeError):
            now = getattr(*self._place(path))
            is_first_timestep = type(now) is int and (plain, now) == (0, self._model.num_timesteps)
            return is_first_timestep or _has_tensors(plain)
        return False

    def _set(self, path: str, plain: Any) -> None:
        try:
            owner, name = self._place(path)
            self._learner.config.importer.require_trust_for_paths("The run", {name: plain})
            current = getattr(owner, name, None)
            value = from_plain(plain, current)
        except (KeyError, SnapshotError, RuntimeError):  # It was made later, or has been edited.
            self._unsaved.append(path)
            return
        if isinstance(current, list) and isinstance(value, list):  # Others may hold it too.
            current[:] = value
        elif isinstance(current, dict | set) and type(value) is type(current):
            current.clear()
            current.update(value)
        else:
            object.__setattr__(owner, name, value)

    def _warn_of(self, unsaved: list[str]) -> None:
        if new := [path for path in unsaved if path not in self._unsaved]:
            self._unsaved += new
            logger.warning(
                "%s changes as the run trains and cannot be saved, so a resume would not restore "
                "it. Keep numbers, text, arrays and networks there, or give the callback "
                "get_snapshot() and set_snapshot(snapshot) methods.",
                _listed(new),
            )

    def _place(self, path: str) -> tuple[object, str]:
        prefix, dot, name = path.rpartition(".")
        return self._owners[prefix + dot], name

    def _snapshotted(self) -> list[tuple[str, Any]]:
        return [(path, each) for path, each in self._owners.items() if is_snapshottable(each)]

    def _find_owners(self) -> None:
        """The objects whose attributes are compared one by one, by the start of their paths."""
        model = self._model
        self._owners: dict[str, object] = {}
        waiting: list[tuple[str, object]] = [("", model), ("policy.", model.policy)]
        waiting += [(f"{x}.", vars(model)[x]) for x in _BUFFERS if vars(model).get(x) is not None]
        waiting += [(f"callback[{i}].", each) for i, each in enumerate(self._learner.callbacks)]
        while waiting and self._is_needed:
            prefix, owner = waiting.pop(0)
            if self._is_owner(owner):
                continue
            self._owners[prefix] = owner
            for path, value in self._attributes(prefix, owner):
                if _is_callback_list(value):
                    waiting += [(f"{path}[{i}].", each) for i, each in enumerate(value)]
                elif isinstance(value, BaseCallback) or is_record(type(value)):
                    waiting.append((f"{path}.", value))

    def _is_owner(self, value: object) -> bool:
        return any(value is owner for owner in self._owners.values())

    def _attributes(self, prefix: str, owner: object) -> Iterator[tuple[str, Any]]:
        for name, value in () if is_snapshottable(owner) else vars(owner).items():
            path = prefix + name
            is_saved = any(f"{other}.".startswith(f"{path}.") for other in self._declared)
            if not (is_saved or path in self._left_out or _is_routine(owner, name, value)):
                yield path, value

    def _digests(self) -> dict[str, bytes]:
        saved = []
        for name in self._declared:
            with suppress(AttributeError):
                saved.append(recursive_getattr(self._model, name))
        digests = Digests(saved)
        return {
            path: digests.of(value)
            for prefix, owner in self._owners.items()
            for path, value in self._attributes(prefix, owner)
            if not (digests.is_fixed(value) or self._is_owner(value))
        }


def _is_routine(owner: object, name: str, value: object) -> bool:
    """Whether it is a library's own bookkeeping, or a buffer's rows."""
    if isinstance(owner, BaseCallback):
        return name in _OF_ANY_CALLBACK
    if isinstance(owner, nn.Module):
        return name in _OF_ANY_MODULE or callable(value)
    if not isinstance(owner, BaseBuffer):
        return False
    if type(owner).__module__.startswith(_LIBRARIES):
        return name not in _SETTINGS_OF_BUFFERS
    return name in _OF_ANY_BUFFER or (isinstance(value, np.ndarray) and not value.dtype.hasobject)


def _has_tensors(plain: object) -> bool:
    if isinstance(plain, dict):
        return plain.get("__kind__") == "tensor" or _has_tensors(list(plain.values()))
    return isinstance(plain, list | tuple) and any(map(_has_tensors, plain))


def _is_callback_list(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(each, BaseCallback) for each in value)


def _listed(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)
