"""The episodes of a batch of envs, timestep by timestep, with all our options."""

import copy
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from sb3_mujoco.attributes import get_attributes, set_attributes
from sb3_mujoco.config.arguments import error_prefix
from sb3_mujoco.config.env_options import Distractors, EnvOptions
from sb3_mujoco.config.randomize import Randomization
from sb3_mujoco.envs.batch.accounts import Accounts
from sb3_mujoco.envs.batch.actions import Actions, Grid
from sb3_mujoco.envs.batch.disturbances import Disturbances
from sb3_mujoco.envs.batch.rows import Rows, put, row
from sb3_mujoco.envs.batch.senses import Camera, NoiseDimensions
from sb3_mujoco.envs.batch.simulator import Frame, Simulator, Start
from sb3_mujoco.envs.distractors.visual import Looks
from sb3_mujoco.envs.divergence import refuse_nan
from sb3_mujoco.envs.protocols import require_scene
from sb3_mujoco.envs.randomization.draws import Draws
from sb3_mujoco.envs.snapshots.state import EPISODES
from sb3_mujoco.envs.step_types import DIVERGED, Info
from sb3_mujoco.errors import SnapshotError


class End(NamedTuple):
    terminated: bool
    truncated: bool


class Timestep(NamedTuple):
    observations: Rows
    rewards: np.ndarray
    infos: list[Info]
    #: By the index of each env whose episode is over. Reset those before the next step.
    ends: dict[int, End]


class Episodes:
    """:param new_simulator: gets a count, and `apart=True` if the envs themselves are needed.
    :param indices: those of these envs among all of a VecEnv.
    """

    snapshot_name = EPISODES
    draws: Draws | None = None
    disturbances: Disturbances | None = None
    camera: Camera | None = None
    _noise: NoiseDimensions | None = None
    _looks: Looks | None = None

    def __init__(
        self,
        new_simulator: Callable[..., Simulator],
        options: EnvOptions,
        indices: range = range(1),
        *,
        apart: bool = False,
    ) -> None:
        self._arguments, self._is_apart = (new_simulator, options, indices), apart
        self.count, self._all = len(indices), range(len(indices))
        self.repeat = options.action_repeat
        self.simulator = simulator = new_simulator(self.count, apart=apart)
        self.metadata = dict(simulator.example.metadata)
        if frame_rate := self.metadata.get("render_fps"):
            self.metadata["render_fps"] = (
                frame_rate / self.repeat if self.repeat > 1 else frame_rate
            )
        keywords = options.monitor_kwargs.info_keywords if options.monitor_kwargs else ()
        self.accounts = Accounts(self.count, options.delay_reward, keywords)
        with error_prefix("randomize"):
            self._add_randomization(options)
        self._add_senses(options, indices)
        with error_prefix("discretize"):
            space = simulator.example.action_space
            self.actions = Grid(space, options.discretize) if options.discretize else Actions(space)
        self.is_over = np.ones(self.count, bool)
        # What the task last observed: in all envs, and in those that have been reset since.
        self._latest: Rows = None
        self._firsts: dict[int, Any] = {}

    def _add_randomization(self, options: EnvOptions) -> None:
        if options.randomize:
            fields, disturbing = Randomization.parse(options.randomize)
            self.draws = Draws(self.simulator, fields, options.conventions)
            if disturbing.model_fields_set:
                self.disturbances = Disturbances(
                    self.simulator, disturbing, self.repeat, options.conventions
                )

    def _add_senses(self, options: EnvOptions, indices: range) -> None:
        space = self.simulator.example.observation_space
        asked = options.distractors or Distractors()
        if options.pixels:
            with error_prefix("pixels"):
                require_scene(self.simulator.look_at(0))
        with error_prefix("distractors"):
            if asked.noise_dims:
                scales = [asked.noise_scale[i % len(asked.noise_scale)] for i in indices]
                self._noise = NoiseDimensions(space, asked.noise_dims, scales)
                space = self._noise.space
            if options.pixels and asked.is_visual:
                self._looks = Looks(self.simulator, asked, options.pixels.size, self.repeat)
        if options.pixels:
            with error_prefix("pixels"):
                self.camera = Camera(self.look_at, space, options.pixels)
        self.observation_space = self.camera.space if self.camera else space

    def reset(self, starts: Sequence[Start]) -> tuple[Rows, list[Info]]:
        """The first observation and the `info` of each. The indices rise."""
        indices = [start.index for start in starts]
        seeds = self.draws.before_reset(starts) if self.draws else []
        observations, infos = self.simulator.reset(starts)
        if self.draws:
            self.draws.after_reset(indices)
        for place, start in enumerate(starts):
            self._firsts[start.index] = row(observations, place)
            if self.disturbances:
                self.disturbances.start(start.index, seeds[place])
            if self._noise:
                self._noise.start(start)
            if self._looks:
                self._looks.start(start)
        self.simulator.frames[indices], self.is_over[indices] = 0, False
        self.accounts.start(indices)
        return self._sensed(observations, indices), infos

    def step(self, actions: Any) -> Timestep:
        actions = self.simulator.before_delay(self.actions.for_the_task(actions, self.count))
        if self.disturbances:
            actions = self.disturbances.before_step(actions)
        self.simulator.act(actions)
        observations, rewards, infos, ends = self._play_frames()
        for index in ends:
            if DIVERGED in infos[index]:
                refuse_nan(actions[index])
                put(observations, index, self._last_observation(index))
        self._latest, self._firsts = observations, {}
        paid = self.accounts.paid(rewards, list(ends))
        for index in ends:
            self.is_over[index] = True
            self.accounts.end(index, self.length(index), infos[index])
        return Timestep(self._sensed(observations, self._all), paid, infos, ends)

    def _play_frames(self) -> Timestep:
        """All of them, even when no episode is left, so that no env depends on the others."""
        simulator, limit = self.simulator, self.simulator.episode_length
        rewards, frames, live = np.zeros(self.count), simulator.frames, None
        ends: dict[int, End] = {}
        last: dict[int, tuple[Any, Info]] = {}
        for frames_left in reversed(range(self.repeat)):
            frame = simulator.advance(live)
            frames += 1 if live is None else live
            is_plain = frame.terminated is frame.truncated is frame.diverged is live is None
            if is_plain and not (limit and np.maximum.reduce(frames) >= limit):
                rewards += frame.rewards
                continue
            live = np.ones(self.count, bool) if live is None else live
            new_ends, diverged = self._count_frame(frame, rewards, live)
            ends |= new_ends
            if frames_left and new_ends:  # The frames that follow may change what a task keeps.
                observations, infos = simulator.observe(), simulator.infos()
                last |= {index: (row(observations, index), infos[index]) for index in new_ends}
            last |= {index: (None, {DIVERGED: True}) for index in diverged}
        observations, infos = simulator.observe(), simulator.infos()
        for index, (observation, infos[index]) in last.items():
            if observation is not None:
                put(observations, index, observation)
        return Timestep(observations, rewards, infos, dict(sorted(ends.items())) if ends else ends)

    def _count_frame(
        self, frame: Frame, rewards: np.ndarray, live: np.ndarray
    ) -> tuple[dict[int, End], list[int]]:
        """Update `rewards` and `live`. Gives the episodes that end, and those that have diverged.

        These are truncated: the failure is the simulator's, and says nothing about the state.
        """
        terminated, truncated, diverged = (live & (False if x is None else x) for x in frame[1:])
        if limit := self.simulator.episode_length:
            truncated |= live & (self.simulator.frames >= limit)
        np.add(rewards, frame.rewards, out=rewards, where=live & ~diverged)
        terminated, truncated = terminated & ~diverged, truncated | diverged
        ended = (terminated | truncated).nonzero()[0].tolist()
        live[ended] = False
        ends = {index: End(bool(terminated[index]), bool(truncated[index])) for index in ended}
        return ends, diverged.nonzero()[0].tolist()

    def _sensed(self, observations: Rows, indices: Sequence[int]) -> Rows:
        for sense in (self.disturbances, self._noise, self.camera):
            if sense is not None:
                observations = sense.observed(observations, indices)
        return observations

    def _last_observation(self, index: int) -> Any:
        if index in self._firsts or self._latest is None:
            return self._firsts.get(index)
        return row(self._latest, index)

    def refuse_undone_draws(self) -> None:
        """This plays a little, and so is for a batch that serves nothing else."""
        self.reset([Start(0, 0)])
        if self.draws:
            self.draws.refuse_what_the_task_undoes(getattr(self.disturbances, "pushed_body", None))

    def length(self, index: int) -> int:
        """Of the episode so far, in timesteps."""
        return -(-int(self.simulator.frames[index]) // self.repeat)

    def look_at(self, index: int) -> gymnasium.Env:
        """As the simulator's, with the distractors of that env."""
        env = self.simulator.look_at(index)
        if self._looks:
            require_scene(env).look = self._looks.of(index)
        return env

    def get_snapshot(self) -> dict[str, Any]:
        """All under `each` has one entry for each env."""
        simulations, shared = self.simulator.get_snapshot()
        each = {name: get_attributes(x, x.saved) for name, x in self._options().items()}
        own = {"frames": self.simulator.frames.copy(), "is_over": self.is_over.copy()}
        is_plain = isinstance(self.simulator.example.observation_space, _PLAIN_SPACES)
        latest = [self._last_observation(i) if is_plain else None for i in self._all]
        rest = {"simulations": simulations, "observations": copy.deepcopy(latest), "options": each}
        return {"each": {**own, **rest}, "shared": shared}

    def set_snapshot(self, snapshot: dict[str, Any]) -> None:
        each, options = snapshot["each"], self._options()
        if (count := len(each["frames"])) != self.count:
            raise SnapshotError(f"This state is of {count} envs, not {self.count}.")
        if (stored := sorted(each["options"])) != sorted(options):
            raise SnapshotError(f"This state has {stored}, and the env has {sorted(options)}.")
        self.simulator.set_snapshot(each["simulations"], snapshot["shared"])
        self.simulator.frames[:], self.is_over[:] = each["frames"], each["is_over"]
        self._latest, self._firsts = None, dict(enumerate(copy.deepcopy(each["observations"])))
        for name, option in options.items():
            set_attributes(option, each["options"][name])

    def _options(self) -> dict[str, Any]:
        """Those that have a state."""
        names = "accounts", "draws", "disturbances", "noise", "looks"
        options = self.accounts, self.draws, self.disturbances, self._noise, self._looks
        return {name: x for name, x in zip(names, options, strict=True) if x is not None}

    def rebuilt(self, *, apart: bool) -> "Episodes":
        """The same episodes, in new envs."""
        snapshot, new = self.get_snapshot(), Episodes(*self._arguments, apart=apart)
        new.set_snapshot(snapshot)
        return new

    def __deepcopy__(self, memo: dict[int, object]) -> "Episodes":
        """A simulation cannot be copied, and an env that has none may be unable to save itself."""
        try:
            return self.rebuilt(apart=self._is_apart)
        except SnapshotError:
            new = memo[id(self)] = copy.copy(self)
            vars(new).update(copy.deepcopy(vars(self), memo))
            return new


_PLAIN_SPACES = (gymnasium.spaces.Box, gymnasium.spaces.Dict)
