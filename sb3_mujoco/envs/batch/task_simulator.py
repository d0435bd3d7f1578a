"""A `Task` and its simulations, frame by frame. own_task.py and built_in.py start its episodes."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import gymnasium
import mujoco
import numpy as np

from sb3_mujoco.envs.batch.mirror import Mirror
from sb3_mujoco.envs.batch.outputs import features, flags, one_each, reward_terms
from sb3_mujoco.envs.batch.simulations import Simulations
from sb3_mujoco.envs.batch.simulator import Frame, Simulator, none_if_empty
from sb3_mujoco.envs.batch.task import Task, overrides
from sb3_mujoco.envs.snapshots.simulation import Simulation
from sb3_mujoco.envs.step_types import PRIVILEGED, SUCCESS, TERM_PREFIX, Info
from sb3_mujoco.machine import usable_cores

# A physics step takes roughly a microsecond for each degree of freedom, and RK4 makes four.
_RK4_EVALUATIONS = 4
# In those units, what each thread must have to do in a frame to be worth waking.
_WORK_FOR_A_THREAD = 150
_VEL = mujoco.mjtStage.mjSTAGE_VEL


def thread_count(model: mujoco.MjModel, substeps: int, count: int) -> int:
    """From sizes alone. The results are the same for any number."""
    uses_rk4 = model.opt.integrator == mujoco.mjtIntegrator.mjINT_RK4
    work = count * substeps * model.nv * (_RK4_EVALUATIONS if uses_rk4 else 1)
    return max(1, min(usable_cores(), count, work // _WORK_FOR_A_THREAD))


class TaskSimulator(Simulator):
    """:param substeps: the physics steps in a frame."""

    #: The type of its observations.
    dtype: Any = np.float32

    def __init__(self, task: Task, sim: Simulations, substeps: int) -> None:
        self.task, self.sim, self.substeps, self.count = task, sim, substeps, sim.nsim
        self._stage = int(task.stage)
        self._has_motors = overrides(type(task), "before_physics_step")
        #: The entries of `info`. The reward's terms are sums over the frames since `act`.
        self._entries: dict[str, np.ndarray] = {}
        #: By index, those that are not shared.
        self._mirrors: dict[int, Mirror] = {}
        self._draws_apart = bool(sim.per_simulation.whole)
        sim.forward()
        task.setup(sim)

    @abstractmethod
    def controls(self, actions: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def _new_stand_in(self) -> gymnasium.Env:
        """An env that has a model, data and a scene of its own."""

    def act(self, actions: np.ndarray) -> None:
        self._entries = {}
        self.task.act(self.sim, self.controls(actions))

    def advance(self, live: np.ndarray | None) -> Frame:
        sim, task = self.sim, self.task
        if self._has_motors:
            for _ in range(self.substeps):
                task.before_physics_step(sim)
                sim.step(live, 1, self._stage)
        else:
            sim.step(live, self.substeps, self._stage)
        task.after_step(sim)
        # On divergence MuJoCo quietly restarts from the model's initial pose, and counts it here.
        diverged = sim.warning.any(axis=(1, 2)) if np.count_nonzero(sim.warning) else None
        rewards = self._rewards()
        terminated = flags(task.terminated(sim), self.count, "terminated()")
        self._note(task.info(sim))
        return Frame(rewards, none_if_empty(terminated), None, diverged)

    def _rewards(self) -> np.ndarray:
        rewards = self.task.reward(self.sim)
        if type(rewards) is np.ndarray or not isinstance(rewards, Mapping):
            return one_each(rewards, self.count, "reward()")
        terms = reward_terms(rewards, self.count)
        self._note({f"{TERM_PREFIX}{name}": term for name, term in terms.items()})
        return np.asarray(sum(terms.values()))

    def _note(self, entries: Mapping[str, np.ndarray]) -> None:
        for key, values in entries.items():
            is_sum = key in self._entries and key.startswith(TERM_PREFIX)
            self._entries[key] = self._entries[key] + values if is_sum else np.array(values)

    def observe(self) -> np.ndarray:
        return features(self.task.observe(self.sim), self.count, "observe", self.dtype)

    def privileged(self) -> np.ndarray | None:
        if (parts := self.task.observe_privileged(self.sim)) is None:
            return None
        return features(parts, self.count, "observe_privileged", np.float32)

    def infos(self) -> list[Info]:
        entries: dict[str, Any] = dict(self._entries)
        if (success := flags(self.task.success(self.sim), self.count, "success()")) is not None:
            entries[SUCCESS] = success.tolist()
        if (privileged := self.privileged()) is not None:
            entries[PRIVILEGED] = privileged
        if not entries:
            return super().infos()
        return [dict(zip(entries, x, strict=True)) for x in zip(*entries.values(), strict=True)]

    @cached_property
    def _bench(self) -> Mirror:
        """It stands for one simulation after another."""
        return Mirror(self.sim, self._new_stand_in())

    def look_at(self, index: int) -> gymnasium.Env:
        self._catch_up()
        if self._draws_apart and index not in self._mirrors and self.count > 1:
            self._mirrors[index] = Mirror(self.sim, self._new_stand_in())
        mirror = self._mirrors.get(index) or self._bench
        mirror.show(index)
        return mirror.env

    def draw_apart(self) -> None:
        self._draws_apart = True

    def change_model(self, index: int, change: Callable[[gymnasium.Env], bool | None]) -> bool:
        self._bench.show_model(index)
        if needs_constants := bool(change(self._bench.env)):
            self.sim.per_simulation.renew_constants(index)
        self._bench.take_model(index, constants=True)
        return needs_constants

    def wrenches(self, index: int) -> np.ndarray:
        return self.sim.xfrc_applied[index]

    def _catch_up(self) -> None:
        """Make all changes from outside count."""
        self.sim.prepare([])

    def _shown_whole(self, index: int) -> Mirror:
        """After a restore, only the simulation's outputs have what the last step left behind."""
        self._bench.show(index)
        for name, rows in self.sim.outputs.items():
            getattr(self._bench.data, name)[:] = rows[index]
        return self._bench

    def _restore(self, restore: Callable[[int, Mirror], Simulation]) -> None:
        """`restore` puts a mirror in the stored state of a simulation, and gives that state."""
        sim, bench, states = self.sim, self._bench, []
        sim.per_simulation.start_anew()
        for index in range(self.count):
            bench.show_model(index)
            states.append(restore(index, bench))
            bench.take_model(index, constants=False)
            bench.take_state(index)
        sim.per_simulation.finish_restore()
        sim.warning[:] = 0
        for index, state in enumerate(states):
            if sleep := state.get("sleep"):
                sim.put_sleep_states(index, np.asarray(sleep["tree_asleep"]))
        sim.forward(None, _VEL)
        for index, state in enumerate(states):
            sim.put_outputs(index, state["data"])

    def close(self) -> None:
        mirrors: Sequence[Any] = (*self._mirrors.values(), vars(self).get("_bench"))
        for mirror in filter(None, mirrors):
            mirror.scene.close()
