"""`Sampler`'s draws from SB3's plain buffers, gathered and normalized by kernels."""

import math
import operator

import numpy as np
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.running_mean_std import RunningMeanStd
from stable_baselines3.common.vec_env import VecNormalize

from sb3_mujoco.algorithms.replay.sampler import Batch, Sampler
from sb3_mujoco.algorithms.updates.compiled.engine.kernel import kernel
from sb3_mujoco.algorithms.updates.compiled.engine.matrices import Integers, Matrix, prefetch_row
from sb3_mujoco.algorithms.updates.compiled.engine.program import Program, Workspace, in_parallel

_FIELDS = operator.attrgetter(
    "observations", "next_observations", "actions", "rewards", "dones", "timeouts"
)
_NORMALIZING = ("normalize_obs", "_normalize_obs")
_AHEAD = 12  # So many rows before its turn, a row is called from memory.


class CompiledSampler(Sampler):
    """Each of the update's threads gathers the `parts` of a batch that it will read."""

    def __init__(self, buffer: ReplayBuffer, workspace: Workspace, parts: list[slice]) -> None:
        super().__init__(buffer, on_device=False)
        self._workspace, self._parts = workspace, parts
        self._sources: tuple[object, ...] = ()

    def fill(
        self, batches: Batch, count: int, gamma: float, normalizer: VecNormalize | None
    ) -> None:
        if not self._reads_arrays() or not _is_stock(normalizer):
            super().fill(batches, count, gamma, normalizer)
            return
        buffer = self.buffer
        n_steps, gamma = self._horizon(gamma)
        sources = batches, n_steps, *_FIELDS(buffer)
        if not self._sources or not all(map(operator.is_, sources, self._sources)):
            self._attach(batches, n_steps)
            self._sources = sources
        for places in self._first[:count]:
            places[:] = self._draw(len(places))
        self._state[0] = buffer.n_envs, (buffer.pos - 1) % buffer.buffer_size, gamma
        self._scaling[:] = _scaling_of(normalizer)
        if count not in self._programs:
            self._programs[count] = self._workspace.record(
                lambda: in_parallel(lambda part: self._gather(count, part), self._parts)
            )
        self._programs[count].run()
        rewards = self._rewards[:count]
        if normalizer is not None:
            rewards = normalizer.normalize_reward(rewards)
        np.add.reduce(rewards * self._weights[:count], 1, out=self._batches[2][:count, :, 0])

    def _attach(self, batches: Batch, n_steps: int) -> None:
        self._batches = [field.numpy() for field in batches]
        count, size, _ = batches.actions.shape
        self._first, self._last = np.zeros((2, count, size), np.int64)
        self._rewards, self._weights = np.zeros((2, count, n_steps, size), np.float32)
        self._state = np.zeros((1, 3))
        self._scaling = np.zeros((3, batches.observations.shape[2]))
        self._programs: dict[int, Program] = {}

    def _gather(self, count: int, part: slice) -> None:
        n_places = self.buffer.rewards.size
        now, later, actions, *ends = (
            field.reshape(n_places, -1, copy=False) for field in _FIELDS(self.buffer)
        )
        unchanged = np.repeat(_scaling_of(None), actions.shape[1], axis=1)
        for k in range(count):
            both, taken, _, bootstrap = (field[k] for field in self._batches)
            first, last = self._first[k, None, part], self._last[k, None, part]
            window = self._rewards[k, :, part], self._weights[k, :, part], bootstrap[part]
            _look_ahead(last, *window, first, *ends, self._state)
            _take_rows(np.split(both, 2)[0][part], now, first, self._scaling)
            _take_rows(np.split(both, 2)[1][part], later, last, self._scaling)
            _take_rows(taken[part], actions, first, unchanged)


def _is_stock(normalizer: VecNormalize | None) -> bool:
    return normalizer is None or all(
        getattr(getattr(normalizer, name), "__func__", None) is vars(VecNormalize)[name]
        for name in _NORMALIZING
    )


def _scaling_of(normalizer: VecNormalize | None) -> np.ndarray:
    """The rows that `_take_rows` takes: an offset, a factor and a limit."""
    if normalizer is None or not normalizer.norm_obs:
        return np.array([[0], [1], [math.inf]])
    statistics = normalizer.obs_rms
    assert isinstance(statistics, RunningMeanStd)
    rows = np.empty((3, statistics.mean.size))
    rows[0], rows[2] = statistics.mean.ravel(), normalizer.clip_obs
    rows[1] = 1 / np.sqrt(statistics.var.ravel() + normalizer.epsilon)
    return rows


@kernel
def _look_ahead(
    last: Integers,
    window: Matrix,
    weights: Matrix,
    bootstrap: Matrix,
    first: Integers,
    rewards: Matrix,
    dones: Matrix,
    timeouts: Matrix,
    state: Matrix,
) -> None:
    """As `n_step.look_ahead`. A column of `window` has the rewards, and `weights` the discounts."""
    n_envs, newest, gamma = int(state[0, 0]), int(state[0, 1]), state[0, 2]
    for j in range(first.columns):
        prefetch_row(rewards, first[0, j])
        prefetch_row(dones, first[0, j])
    for j in range(first.columns):
        place, discount, goes_on = first[0, j], 1.0, True
        for ahead in range(window.rows):
            goes_on &= ahead == 0 or (dones[place, 0] == 0 and place // n_envs != newest)
            if ahead and goes_on:
                place = (place + n_envs) % rewards.rows
            window[ahead, j], weights[ahead, j] = rewards[place, 0], discount * goes_on
            discount *= gamma if goes_on else 1
        last[0, j] = place
        is_terminal = dones[place, 0] != 0 and dones[place, 0] > timeouts[place, 0]
        bootstrap[j, 0] = 0 if is_terminal else discount


@kernel
def _take_rows(out: Matrix, table: Matrix, places: Integers, scaling: Matrix) -> None:
    for i in range(out.rows):
        prefetch_row(table, places[0, min(i + _AHEAD, out.rows - 1)])
        for j in range(out.columns):
            x, limit = (table[places[0, i], j] - scaling[0, j]) * scaling[1, j], scaling[2, j]
            out[i, j] = limit if x > limit else -limit if x < -limit else x
