"""A `Task` and its simulations, frame by frame."""

from collections.abc import Mapping

import mujoco
import numpy as np

from sb3_mujoco.envs.adapters.episode_models import EpisodeModels
from sb3_mujoco.envs.adapters.simulator import FrameOutcome, none_if_empty
from sb3_mujoco.envs.step_types import PRIVILEGED, SUCCESS, TERM_PREFIX, Info
from sb3_mujoco.envs.tasks.outputs import features, flags, one_each, reward_terms
from sb3_mujoco.envs.tasks.simulations import Simulations
from sb3_mujoco.envs.tasks.task import Task
from sb3_mujoco.machine import usable_cores

# A physics step takes roughly a microsecond for each degree of freedom, and RK4 makes four.
_RK4_EVALUATIONS = 4
# In those units, what each thread must have to do in a frame to be worth waking.
_WORK_FOR_A_THREAD = 150


def thread_count(model: mujoco.MjModel, substeps: int, n_envs: int, cores: int) -> int:
    """From sizes alone. The results are the same for any count."""
    uses_rk4 = model.opt.integrator == mujoco.mjtIntegrator.mjINT_RK4
    work = n_envs * substeps * model.nv * (_RK4_EVALUATIONS if uses_rk4 else 1)
    return max(1, min(cores, n_envs, work // _WORK_FOR_A_THREAD))


class TaskSteps:
    def __init__(
        self, task: Task, model: mujoco.MjModel, count: int, substeps: int, *, own_terrains: bool
    ) -> None:
        self.task, self.count, self.substeps = task, count, substeps
        self.sim = Simulations(model, count, thread_count(model, substeps, count, usable_cores()))
        self.models = EpisodeModels(self.sim, own_terrains=own_terrains)
        self._stage = int(task.stage)
        # The entries of `info`. The reward's terms are sums over the frames since `act`.
        self._entries: dict[str, np.ndarray] = {}
        self.sim.forward()
        task.setup(self.sim)

    def act(self, controls: np.ndarray) -> None:
        self._entries = {}
        self.task.act(self.sim, controls)

    def advance(self) -> FrameOutcome:
        sim, task = self.sim, self.task
        sim.step(None, self.substeps, self._stage)
        task.after_step(sim)
        # On divergence MuJoCo quietly restarts from the model's initial pose, and counts it here.
        diverged = sim.warning.any(axis=(1, 2)) if np.count_nonzero(sim.warning) else None
        rewards = self._rewards()
        terminated = flags(task.terminated(sim), self.count, "terminated()")
        self._note(task.info(sim))
        return rewards, none_if_empty(terminated), diverged

    def _rewards(self) -> np.ndarray:
        rewards = self.task.reward(self.sim)
        if not isinstance(rewards, Mapping):
            return one_each(rewards, self.count, "reward()")
        terms = reward_terms(rewards, self.count)
        self._note({f"{TERM_PREFIX}{name}": term for name, term in terms.items()})
        return np.asarray(sum(terms.values()))

    def _note(self, entries: Mapping[str, np.ndarray]) -> None:
        for key, values in entries.items():
            is_sum = key in self._entries and key.startswith(TERM_PREFIX)
            self._entries[key] = self._entries[key] + values if is_sum else np.array(values)

    def observe(self, dtype: np.dtype) -> np.ndarray:
        return features(self.task.observe(self.sim), self.count, "observe", dtype)

    def privileged(self) -> np.ndarray | None:
        if (parts := self.task.observe_privileged(self.sim)) is None:
            return None
        return features(parts, self.count, "observe_privileged", np.dtype(np.float32))

    def fill(self, infos: list[Info]) -> list[Info]:
        """After a frame, add to the `info` of each simulation."""
        entries: dict[str, object] = dict(self._entries)
        if (success := flags(self.task.success(self.sim), self.count, "success()")) is not None:
            entries[SUCCESS] = success.tolist()
        if (privileged := self.privileged()) is not None:
            entries[PRIVILEGED] = privileged
        for key, values in entries.items():
            for info, value in zip(infos, values, strict=False):  # type: ignore[call-overload]
                info[key] = value
        return infos
