"""The compiled functions of one model: its update, its acting, and the noise of gSDE."""

import functools
import operator
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.distributions import Distribution
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.policies import BasePolicy
from torch import Tensor

from sb3_mujoco.algorithms.base.finite import finite_loss
from sb3_mujoco.algorithms.nn.image_features import has_images
from sb3_mujoco.algorithms.replay.n_step import Rows, each_part
from sb3_mujoco.algorithms.replay.slots import Slot
from sb3_mujoco.compiler.step import BACKENDS, EAGER, Step
from sb3_mujoco.compiler.tracing.watch import Rules
from sb3_mujoco.errors import ConfigError

if TYPE_CHECKING:
    from sb3_mujoco.algorithms.base.compiled import Compiled

#: Deterministic actions are computed for so many rows at a time, so one program serves any number.
_ROWS = 16
_LOGGING = (Logger.record, Logger.record_mean)
#: SB3's distributions keep what they were last given, and are given it anew before each use.
_RULES = Rules(_LOGGING, is_scratch=lambda owner, _: isinstance(owner, Distribution))
_NOISE_RULES = Rules(_LOGGING, is_scratch=lambda _, name: name == "weights_dist")


def choose_kind(name: str, device: torch.device) -> str:
    """The kind of update that `auto` stands for. One that is named must suit the device."""
    able = [kind for kind, (needed, _) in BACKENDS.items() if needed == device.type] + [EAGER]
    if name in ("auto", *able):
        return able[0] if name == "auto" else name
    if name not in BACKENDS:
        kinds = ", ".join([*BACKENDS, EAGER])
        raise ConfigError(f"update_kind must be auto or one of {kinds}, not {name!r}.")
    needs = "runs on the CPU, not on a GPU" if name == "compiled" else "needs an NVIDIA GPU"
    raise ConfigError(f"The {name} update {needs}. Use `update_kind: auto`.")


class _Acting:
    """A step from arrays to arrays."""

    def __init__(self, slots: Any, step: Step[tuple[Tensor, ...]]) -> None:
        self._slots, self.step = slots, step
        self._results: tuple[Tensor, ...] = ()

    def __call__(self, rows: Rows, *, is_unchanged: bool) -> list[np.ndarray]:
        each_part(Slot.write, self._slots, rows)
        results = self.step(is_unchanged=is_unchanged)
        if results is not self._results or not results[0].is_cpu:  # A program's stay the same.
            self._results, self._arrays = results, [x.numpy(force=True) for x in results]
        return [array.copy() for array in self._arrays]


class Steps:
    def __init__(self, model: "Compiled") -> None:
        self._model, self._lock = model, threading.Lock()
        self._functions: dict[Hashable, _Acting] = {}
        self._noises: dict[int, Step[None]] = {}
        #: What each gradient step has measured since the last `losses`.
        self._measured: list[tuple[tuple[str, ...], Any]] = []

    @functools.cached_property
    def update(self) -> Step[tuple[tuple[str, ...], Tensor]]:
        bf16 = self._model.active_precision == "bf16"
        return self._step(self._update, "update", bf16=bf16, makes_state=self._has_a_new_adam)

    def learn(self, *, is_unchanged: bool) -> tuple[tuple[str, ...], Any]:
        """One gradient step. A GPU's numbers stay there, since reading them would wait for it."""
        names, values = self.update(is_unchanged=is_unchanged)
        self._measured.append((names, values.tolist() if values.is_cpu else values.clone()))
        return self._measured[-1]

    def losses(self) -> dict[str, list[float]]:
        """Each number of each step since the last call."""
        found = defaultdict(list)
        for names, values in self._measured:
            for name, value in zip(
                names, values if type(values) is list else values.tolist(), strict=True
            ):
                found[name].append(value)
        self._measured.clear()
        return found

    def keep_latest(self, count: int) -> None:
        del self._measured[:-count]

    def record(self, losses: dict[str, list[float]]) -> None:
        record = self._model.logger.record
        for name, values in losses.items():
            record(f"train/{name}", finite_loss(f"train/{name}", sum(values) / len(values)))

    def actions(self, observation: Any, *, deterministic: bool) -> np.ndarray | None:
        """The policy's own, or None if it must be asked in SB3's way."""
        model = self._model
        if (count := self._count_rows(observation)) is None:
            return None
        rows = observation if count else each_part(lambda x: x[None], observation)
        if deterministic and has_images(model.observation_space):
            return None  # There is mostly one, and a program would compute a whole set of rows.
        if deterministic:
            actions = self.by_rows(self._likeliest, rows)
        elif count in (0, 1, model.n_envs):
            (actions,) = self.once(self._drawn, rows)
        else:
            return None
        return actions.reshape((count,) * bool(count) + (model.action_space.shape or ()))

    def can_act_on(self, observations: Any) -> bool:
        return bool(self._count_rows(observations))

    def once(
        self, function: Callable[[Any], Any], rows: Rows, *, is_unchanged: bool = False
    ) -> Any:
        """The tensors that `function` gives for these observations, as arrays."""
        kinds = (
            [(x.shape, x.dtype) for x in rows.values()]
            if isinstance(rows, dict)
            else [(rows.shape, rows.dtype)]
        )
        with self._lock:
            if (key := (function.__name__, *kinds)) not in self._functions:
                slots = each_part(lambda x: Slot(x.shape, x.dtype, self._model.device), rows)
                self._model.policy.set_training_mode(False)  # This spares a second trace.
                acting = functools.partial(self._acting, function, slots)
                self._functions[key] = _Acting(slots, self._step(acting, "acting", repr(key)))
            return self._functions[key](rows, is_unchanged=is_unchanged)

    def by_rows(self, function: Callable[[Any], Any], rows: Rows) -> np.ndarray:
        """For a `function` that draws nothing, and treats each row by itself."""
        count = len(next(iter(rows.values())) if isinstance(rows, dict) else rows)
        results = []
        for start in range(0, count, _ROWS):
            chosen = np.minimum(np.arange(start, start + _ROWS), count - 1)
            part = each_part(operator.itemgetter(chosen), rows)
            results += self.once(function, part, is_unchanged=start > 0)
        return np.concatenate(results)[:count]

    def reset_noise(self, n_envs: int) -> None:
        """New exploration matrices for gSDE."""
        if n_envs not in self._noises:
            draw = functools.partial(self._draw_noise, n_envs)
            self._noises[n_envs] = self._step(draw, "gSDE noise", str(n_envs), _NOISE_RULES)
        self._noises[n_envs]()

    def _step(
        self,
        function: Callable[[], Any],
        job: str,
        key: str = "",
        rules: Rules = _RULES,
        **options: Any,
    ) -> Step[Any]:
        model, name, page = self._model, f"{type(self._model).__name__}'s {job}", job + key

        def ledger() -> dict[str, Any]:
            return model._ledgers.get(page) or model._ledgers.setdefault(page, {})

        return Step(function, name, model._kind, model.device, ledger, rules, **options)

    def _has_a_new_adam(self) -> bool:
        policy = self._model.policy
        parts = (x for owner in (policy, *policy.children()) for x in vars(owner).values())
        return any(isinstance(x, torch.optim.Adam) and not x.state for x in parts)

    def _count_rows(self, observation: Any) -> int | None:
        """0 for a single observation. None for what SB3 must convert or refuse."""
        model = self._model
        space, policy = model.observation_space, model.policy
        if (
            not model.fast
            or type(policy).predict is not BasePolicy.predict
            or "predict" in vars(policy)
        ):
            return None
        if isinstance(space, spaces.Dict):
            if not isinstance(observation, dict) or observation.keys() != space.keys():
                return None
            counts = {_count_rows(observation[key], part) for key, part in space.items()}
            return counts.pop() if len(counts) == 1 else None
        return _count_rows(observation, space)

    def _update(self) -> tuple[tuple[str, ...], Tensor]:
        model = self._model
        with _training(model.policy):
            log = model._step_on_batch()
        values = [
            torch.as_tensor(x, device=model.device).detach().float().reshape(())
            for x in log.values()
        ]
        return tuple(log), torch.stack(values) if values else torch.zeros(0, device=model.device)

    def _acting(self, function: Callable[[Any], Any], slots: Any) -> tuple[Tensor, ...]:
        self._model.policy.set_training_mode(False)
        with torch.no_grad():
            results = function(each_part(lambda slot: slot.tensor, slots))
        return results if isinstance(results, tuple) else (results,)

    def _likeliest(self, observations: Any) -> Tensor:
        return self._model.policy._predict(observations, deterministic=True)

    def _drawn(self, observations: Any) -> Tensor:
        return self._model.policy._predict(observations, deterministic=False)

    @torch.no_grad()
    def _draw_noise(self, n_envs: int) -> None:
        self._model.policy.reset_noise(n_envs)  # type: ignore[operator]


def _count_rows(observation: Any, space: spaces.Space) -> int | None:
    if (
        type(observation) is not np.ndarray
        or not isinstance(space, spaces.Box)
        or not observation.size
    ):
        return None
    if observation.shape == space.shape:
        return 0
    return len(observation) if observation.shape[1:] == space.shape else None


@contextmanager
def _training(policy: BasePolicy) -> Iterator[None]:
    """A trace then finds the mode as it leaves it, and a program need not set it."""
    policy.set_training_mode(True)
    try:
        yield
    finally:
        policy.set_training_mode(False)
