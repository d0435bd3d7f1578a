"""Playing a user's task for a moment before training, to name the usual mistakes."""

import logging
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from sb3_mujoco.config.misspelled import warn_of_misspelled_overrides
from sb3_mujoco.envs.batch.building import explaining_errors
from sb3_mujoco.envs.batch.outputs import flags, named_features
from sb3_mujoco.envs.batch.own_task import OwnTask, Recipe
from sb3_mujoco.envs.batch.simulator import Start
from sb3_mujoco.envs.batch.task import overrides
from sb3_mujoco.envs.mujoco_warnings import muted_mujoco_warnings
from sb3_mujoco.envs.step_types import SUCCESS, TERM_PREFIX, Info
from sb3_mujoco.errors import ConfigError

logger = logging.getLogger(__name__)

# Few vectors have so many numbers, so a missing axis shows in a shape.
_SIMULATIONS = 11
_FRAMES = 60
_HELD_FRAMES = 5  # An action that is held moves a body further than one that shakes it.
_HORIZON = 100  # the frames that count for an agent with the usual gamma
_FINITE = "Look for a division by 0, or the logarithm, root or arccos of a number out of range."


def check_task(recipe: Recipe) -> None:
    warn_of_misspelled_overrides(recipe.cls)
    # An error says once what these would say in each frame.
    with np.errstate(all="ignore"), muted_mujoco_warnings():
        _Trial(recipe.build(_SIMULATIONS)).play()
        _note_mixed_simulations(recipe)


def _note_mixed_simulations(recipe: Recipe) -> None:
    """It is no error, since such a task still has a meaning for one number of envs."""
    seen = []
    for simulator in map(recipe.build, (1, 2)):
        observations, _ = simulator.reset([Start(i, i) for i in range(simulator.count)])
        seen.append([observations[0]])
        for _ in range(_HELD_FRAMES):
            simulator.act(np.full((simulator.count, len(simulator.control_ranges)), 0.5))
            seen[-1] += simulator.advance(None).rewards[:1], simulator.observe()[0]
    one, other = map(np.concatenate, seen)
    if not np.allclose(one, other, 1e-4, 1e-6, equal_nan=True):
        logger.warning(
            "%s: a simulation's results depend on the other simulations, or on a random stream "
            "that is not its own, and so on n_envs and the back end. Keep the first axis in each "
            "calculation, and draw from `rng` or sim.rngs[index].",
            recipe.cls.__name__,
        )


class _Trial:
    def __init__(self, simulator: OwnTask) -> None:
        self._simulator, self._task, self._sim = simulator, simulator.task, simulator.sim
        self._sizes: dict[str, int] = {}
        self._ages = np.zeros(_SIMULATIONS, int)
        self._lengths: list[int] = []
        self._n_diverged = 0
        #: The reward and the info of each frame, by whether it has terminated its episode.
        self._frames: dict[bool, list[tuple[float, Mapping[str, Any]]]] = {False: [], True: []}

    def play(self) -> None:
        simulator, rng, seen = self._simulator, np.random.default_rng(0), []
        simulator.reset([Start(index, index) for index in range(_SIMULATIONS)])
        with self._explained():
            if self._sim.warning.any() or not np.isfinite(self._sim.state).all():
                raise ConfigError(f"reset() set a state that is NaN, or far too large. {_FINITE}")
            self._check_observations()
            self._check_start()
        self._check_reset_of_one()
        for frame in range(_FRAMES):
            if frame % _HELD_FRAMES == 0:
                actions = rng.uniform(-1, 1, (_SIMULATIONS, len(simulator.control_ranges)))
            simulator.act(simulator.before_delay(actions))
            is_finite = np.isfinite(self._sim.ctrl).all()
            rewards, terminated, _, diverged = simulator.advance(None)
            infos = simulator.infos() if diverged is None else []
            with self._explained():
                if not is_finite:
                    raise ConfigError(f"act() set a control to NaN. {_FINITE}")
                if diverged is None:
                    self._check_rewards(rewards, terminated, infos)
                    self._check_observations()
                    seen.append(np.array(rewards))
            self._go_on(terminated, diverged)
        with self._explained():
            self._check_episodes()
            if seen and np.ptp(np.array(seen, float)) == 0:
                self._note_constant(float(seen[0][0]))
            self._note_reward_for_giving_up()

    def _explained(self) -> AbstractContextManager[None]:
        return explaining_errors(type(self._task))

    def _check_reset_of_one(self) -> None:
        before, watched = self._sim.state[1:].copy(), self._sim.watched
        shared_model = watched and watched.marked
        self._simulator.reset([Start(0)])
        if watched and watched.marked != shared_model:
            raise ConfigError(
                f"{type(self._task).__name__}: reset_many() changes sim.model, and so simulations "
                "that are in mid-episode. Write only the rows that it is given, as in "
                'sim.expand("geom_size")[indices].'
            )
        if not np.array_equal(before, self._sim.state[1:]):
            method = "reset_many" if overrides(type(self._task), "reset_many") else "reset"
            raise ConfigError(
                f"{type(self._task).__name__}: {method}() changes simulations that are in "
                "mid-episode. Write only the rows that it is given, as in sim.qpos[index]."
            )

    def _go_on(self, terminated: np.ndarray | None, diverged: np.ndarray | None) -> None:
        self._ages += 1
        self._n_diverged += 0 if diverged is None else int(diverged.sum())
        ended = [mask for mask in (terminated, diverged) if mask is not None]
        for index in np.flatnonzero(np.any(ended, axis=0)).tolist() if ended else ():
            self._lengths.append(int(self._ages[index]))
            self._ages[index] = 0
            self._simulator.reset([Start(index)])

    def _check_observations(self) -> None:
        for method in ("observe", "observe_privileged"):
            if (first := self._features(method)) is None:
                continue
            for name, part in first.items():
                if not np.isfinite(part).all():
                    column = np.flatnonzero(~np.isfinite(part).all(axis=0))[0]
                    raise ConfigError(
                        f"{method}() gave NaN or infinity in column {column} of '{name}'. {_FINITE}"
                    )
            second = self._features(method) or {}
            if not all(np.array_equal(part, second.get(name, ())) for name, part in first.items()):
                raise ConfigError(
                    f"{method}() gave two results for one state. It may be called at any time, "
                    "so keep histories in after_step(), and add noise with `randomize`."
                )
            size = sum(part.shape[1] for part in first.values())
            if self._sizes.setdefault(method, size) != size:
                raise ConfigError(
                    f"{method}() gave {self._sizes[method]} numbers and then {size}. Its shape "
                    "must stay the same."
                )

    def _features(self, method: str) -> dict[str, np.ndarray] | None:
        if (parts := getattr(self._task, method)(self._sim)) is None:
            return None
        return {k: x.astype(float) for k, x in named_features(parts, _SIMULATIONS, method).items()}

    def _check_start(self) -> None:
        if overrides(type(self._task), "after_step") or overrides(type(self._task), "act"):
            return  # `terminated` may need what those compute. The first frame tells as much.
        try:
            terminated = self._task.terminated(self._sim)
        except AttributeError:  # It reads what `reward` computes.
            return
        terminated = flags(terminated, _SIMULATIONS, "terminated()")
        if terminated is not None and terminated.all():
            raise _terminal_start()

    def _check_rewards(
        self, rewards: np.ndarray, terminated: np.ndarray | None, infos: list[Info]
    ) -> None:
        if not np.isfinite(rewards).all():
            info: Mapping[str, Any] = infos[np.flatnonzero(~np.isfinite(rewards))[0]]
            terms = [k for k in info if k.startswith(TERM_PREFIX) and not np.isfinite(info[k])]
            where = f" in its term '{terms[0].removeprefix(TERM_PREFIX)}'" if terms else ""
            raise ConfigError(f"reward() gave NaN or infinity{where}. {_FINITE}")
        for index, frame in enumerate(zip(rewards.tolist(), infos, strict=True)):
            self._frames[terminated is not None and bool(terminated[index])].append(frame)

    def _note_reward_for_giving_up(self) -> None:
        """It is no error, since an end may be the goal, and a better agent may earn more."""
        task, usual, ends = self._task, self._frames[False], self._frames[True]
        failures = [reward for reward, info in ends if not info.get(SUCCESS)]
        may_only_succeed = overrides(type(task), "success") and ends and not failures
        if not (usual and overrides(type(task), "terminated")) or may_only_succeed:
            return
        mean = np.mean([reward for reward, _ in usual])
        going_on = mean * min(_HORIZON, task.episode_length)
        if mean >= 0 or (failures and np.mean(failures) <= going_on):
            return
        names = [key for key in usual[0][1] if key.startswith(TERM_PREFIX)]
        means = {name: np.mean([info.get(name, 0) for _, info in usual]) for name in names}
        worst = min(means, key=means.__getitem__, default="").removeprefix(TERM_PREFIX)
        logger.warning(
            "%s: reward() is negative on average, %.3g in a frame under random actions%s. So it "
            "pays to end the episode, and the agent will learn to make terminated() true at once. "
            "If that is a failure, add a term for staying alive of more than %.3g, or a penalty "
            "for the end. If it is the goal, say so with success().",
            type(task).__name__,
            mean,
            worst and f", mostly from '{worst}'",
            -mean,
        )

    def _check_episodes(self) -> None:
        if self._n_diverged >= _SIMULATIONS:
            raise ConfigError(
                "the physics diverges under random actions. Lower <option timestep> or the "
                "actuators' gains in the XML, or give the joints some damping and armature."
            )
        if len(self._lengths) == _SIMULATIONS * _FRAMES:
            raise _terminal_start()

    def _note_constant(self, reward: float) -> None:
        """A reward for staying alive is constant too, and so is a sparse one, mostly."""
        task = self._task
        if task.has_sparse_reward:
            return
        problem = (
            f"reward() never changes: it is {reward:g} in all {_SIMULATIONS * _FRAMES} frames "
            "under random actions. Make it depend on `sim`. If it is meant to be sparse, set "
            "has_sparse_reward = True."
        )
        if not (overrides(type(task), "success") or (reward != 0 and self._lengths)):
            raise ConfigError(problem)
        logger.warning("%s: %s", type(task).__name__, problem)


def _terminal_start() -> ConfigError:
    return ConfigError(
        "terminated() is already true at the start of each episode. Check its condition, and the "
        "start that reset() or the model's first keyframe sets."
    )
