"""Batches of `Transitions`. The draws are SB3's own, so one seed gives the same batches here.

Python only draws the places. From SB3's arrays, the step itself then gathers and normalizes, so
that this is compiled with it. Any other buffer is asked for its samples, which are copied in.
"""

import math
import operator
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.buffers import DictReplayBuffer, NStepReplayBuffer, ReplayBuffer
from stable_baselines3.common.vec_env import VecNormalize
from torch import Tensor

from sb3_mujoco.algorithms.replay.frame_buffer import FrameReplayBuffer
from sb3_mujoco.algorithms.replay.n_step import (
    NStepDictReplayBuffer,
    draw_envs,
    each_part,
    look_ahead,
    samples_at,
)
from sb3_mujoco.algorithms.replay.recency import RecentDraws
from sb3_mujoco.algorithms.replay.slots import Slot, copied_into
from sb3_mujoco.algorithms.replay.tables import Tables
from sb3_mujoco.algorithms.replay.transitions import Transitions, without_doubles
from sb3_mujoco.errors import ConfigError

_KNOWN = (
    ReplayBuffer,
    NStepReplayBuffer,
    DictReplayBuffer,
    NStepDictReplayBuffer,
    FrameReplayBuffer,
)
_SAMPLING = ("sample", "_get_samples")
_NORMALIZING = ("normalize_obs", "_normalize_obs", "normalize_reward")
_ARRAYS = ("observations", "next_observations", "actions", "rewards", "dones", "timeouts")


class Sampler:
    """A buffer may have `draw(batch_size) -> (indices, weights)`, and `update_priorities`."""

    def __init__(self, buffer: ReplayBuffer, size: int, device: torch.device) -> None:
        self._buffer, self._size, self._device = buffer, size, device
        self._identity = self._identify()
        self._has_places = _samples_as_sb3(buffer)
        self._draws = getattr(buffer, "draw", None)
        if not self._has_places and (self._draws or hasattr(buffer, "update_priorities")):
            raise ConfigError(
                f"{type(buffer).__name__} has `draw` or `update_priorities`, which need SB3's own "
                "`sample`, `_get_samples` and memory. Leave out those, or optimize_memory_usage."
            )
        #: Whether drawing runs none of the user's code.
        self.is_stock = type(buffer) in _KNOWN and self._has_places
        has_arrays = self._has_places and not isinstance(buffer, FrameReplayBuffer)
        self._tables = (
            Tables(buffer, device) if has_arrays and device.type in ("cpu", "cuda") else None
        )
        self._places, self._weights = (
            Slot((size,), np.int64, device),
            Slot((size, 1), np.float32, device),
        )
        self._is_weighted = self._draws is not None
        self._errors = (
            torch.ones(size, 1, device=device) if hasattr(buffer, "update_priorities") else None
        )
        self._scaling: _Scaling | None = None
        self._samples: Any = None
        self._gathers = False

    def serves(self, buffer: ReplayBuffer, size: int) -> bool:
        is_same = buffer is self._buffer and size == self._size
        return is_same and all(map(operator.is_, self._identify(), self._identity))

    def catch_up(
        self,
        timesteps: int,
        gamma: float,
        normalizer: VecNormalize | None,
        recent: RecentDraws | None = None,
    ) -> None:
        """Call this before drawing, whenever the model has stepped."""
        buffer, self._normalizer, self._recent = self._buffer, normalizer, recent
        # An n-step buffer has its own discount.
        self._n_steps, self._gamma = getattr(buffer, "n_steps", 1), getattr(buffer, "gamma", gamma)
        self._newest = (buffer.pos - 1) % buffer.buffer_size
        if normalizer is not (self._scaling and self._scaling.normalizer):
            self._scaling = _Scaling(normalizer, self._device) if normalizer else None
        self._gathers = self._tables is not None and (not self._scaling or self._scaling.catch_up())
        if self._tables is not None:
            self._tables.catch_up(timesteps)

    def draw(self) -> None:
        buffer = self._buffer
        if not self._has_places:
            self._samples = copied_into(self._samples, buffer.sample(self._size, self._normalizer))
            return
        if self._draws is not None:
            self._drawn, weights = self._draws(self._size)
            self._weights.write(np.reshape(weights, (-1, 1)))
        elif self._recent is not None:
            self._drawn = self._recent.places(self._size)
        else:
            self._drawn = draw_envs(buffer, np.random.randint(0, buffer.size(), size=self._size))
        self._places.write(self._drawn)
        if not self._gathers:
            samples = samples_at(buffer, self._drawn, self._n_steps, self._gamma, self._normalizer)
            self._samples = copied_into(self._samples, samples)

    def gather(self) -> Transitions:
        """The batch that was drawn last."""
        now, actions, rewards, later, bootstrap = (
            self._from_tables() if self._gathers else self._from_samples()
        )
        return Transitions(
            without_doubles(now),
            actions,
            rewards,
            without_doubles(later),
            bootstrap,
            self._places.tensor if self._has_places else None,
            self._weights.tensor if self._is_weighted else torch.ones_like(rewards),
            self._errors,
        )

    def hand_back_errors(self) -> None:
        if self._errors is not None:
            errors = self._errors.numpy(force=True).ravel().copy()
            self._buffer.update_priorities(self._drawn, errors)  # type: ignore[attr-defined]

    def _from_tables(self) -> tuple[Any, ...]:
        tables, scaling, first = self._tables, self._scaling, self._places.tensor
        assert tables is not None
        window = look_ahead(tables, first, self._n_steps, self._gamma, self._newest)
        now, later = (
            each_part(lambda x, at=at: x[at], rows)
            for rows, at in ((tables.observations, first), (tables.next_observations, window.last))
        )
        rewards = window.rewards
        if scaling is not None:
            now, later = scaling.observations(now), scaling.observations(later)
            rewards = list(map(scaling.rewards, rewards))
        bootstrap = torch.where(window.is_terminal, 0, window.discounts)
        return (
            now,
            tables.actions[first],
            window.summed(rewards)[:, None],
            later,
            bootstrap[:, None],
        )

    def _from_samples(self) -> tuple[Any, ...]:
        x = self._samples
        discounts = self._gamma if x.discounts is None else x.discounts
        return x.observations, x.actions, x.rewards, x.next_observations, (1 - x.dones) * discounts

    def _identify(self) -> list[object]:
        """What a user may replace on the buffer."""
        return list(map(vars(self._buffer).get, (*_ARRAYS, *_SAMPLING)))


class _Scaling:
    """VecNormalize's arithmetic in torch, with its statistics at this moment."""

    def __init__(self, normalizer: VecNormalize, device: torch.device) -> None:
        self.normalizer, self._device = normalizer, device
        self._moments: dict[str | None, tuple[Slot, Slot]] = {}

    def catch_up(self) -> bool:
        """False if it normalizes in a way of its own."""
        normalizer = self.normalizer
        modules = (getattr(getattr(normalizer, name), "__module__", "") for name in _NORMALIZING)
        if not all(module.startswith(("stable_baselines3.", "sb3_mujoco.")) for module in modules):
            return False
        self._norm_obs, self._norm_reward = normalizer.norm_obs, normalizer.norm_reward
        self._epsilon, self._clip_obs = normalizer.epsilon, normalizer.clip_obs
        self._reward_scale = getattr(normalizer, "reward_scale", 1)
        if self._norm_reward:
            self._clip_reward = normalizer.clip_reward
            self._reward_std = math.sqrt(normalizer.ret_rms.var + normalizer.epsilon)
        found: Any = normalizer.obs_rms if self._norm_obs else {}
        for key, statistics in found.items() if isinstance(found, dict) else [(None, found)]:
            if key not in self._moments:
                shape = statistics.mean.shape
                self._moments[key] = (
                    Slot(shape, float, self._device),
                    Slot(shape, float, self._device),
                )
            self._moments[key][0].write(statistics.mean)
            self._moments[key][1].write(statistics.var)
        return True

    def observations(self, rows: Any, key: str | None = None) -> Any:
        if isinstance(rows, dict):
            return {key: self.observations(part, key) for key, part in rows.items()}
        if not self._norm_obs or key not in self._moments:
            return rows
        mean, variance = (slot.tensor for slot in self._moments[key])
        return ((rows - mean) * (variance + self._epsilon).rsqrt()).clamp(
            -self._clip_obs, self._clip_obs
        )

    def rewards(self, rewards: Tensor) -> Tensor:
        if self._norm_reward:
            rewards = (rewards / self._reward_std).clamp(-self._clip_reward, self._clip_reward)
        return rewards * self._reward_scale


def draws_by_itself(buffer: ReplayBuffer) -> bool:
    return hasattr(buffer, "draw") or not _samples_as_sb3(buffer)


def _samples_as_sb3(buffer: ReplayBuffer) -> bool:
    methods = (getattr(getattr(buffer, name), "__func__", None) for name in _SAMPLING)
    is_known = all(
        any(x is getattr(cls, x.__name__, None) for cls in _KNOWN) if x else False for x in methods
    )
    return is_known and not buffer.optimize_memory_usage
