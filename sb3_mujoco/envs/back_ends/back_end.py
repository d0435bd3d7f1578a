"""What the rest of the package may ask of a back end: the place where a VecEnv's envs run."""

from __future__ import annotations

from abc import ABC, abstractmethod
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from sb3_mujoco.errors import ConfigError
from sb3_mujoco.machine import available_bytes, release_unused_memory, resident_bytes

if TYPE_CHECKING:
    from collections.abc import Callable

    import gymnasium
    from stable_baselines3.common.vec_env import VecEnv

    from sb3_mujoco.config.env_options import VecEnvOptions
    from sb3_mujoco.envs.batch.simulator import Simulator
    from sb3_mujoco.envs.lookup import Source

# Other cores pay once a step of all envs takes several times as long as waking them.
_MICROSECONDS_THAT_PAY = 600
_ENVS_THAT_ALWAYS_FIT = 128
_CLEAR_GROWTH = 50_000_000  # bytes


class VecEnvRequest(NamedTuple):
    source: Source
    options: VecEnvOptions
    render_mode: str | None = None

    def batch(self, indices: range) -> VecEnv:
        from sb3_mujoco.envs.batch.vec_env import BatchVecEnv

        return BatchVecEnv(self.source.episodes(self.options, self.render_mode, indices))

    def batch_of(self, new_simulator: Callable[[int], Simulator]) -> VecEnv:
        """All envs, in another engine."""
        from sb3_mujoco.envs.batch.episodes import Episodes
        from sb3_mujoco.envs.batch.vec_env import BatchVecEnv

        indices = range(self.options.n_envs)
        return BatchVecEnv(Episodes(lambda n, apart: new_simulator(n), self.options, indices))

    def factories(self, indices: range) -> list[Callable[[], gymnasium.Env]]:
        from sb3_mujoco.envs.single import build_env

        return [partial(build_env, *self, index) for index in indices]

    def single_envs(self, indices: range) -> VecEnv:
        from sb3_mujoco.envs.vec.single_envs import SingleEnvs

        return SingleEnvs(self.factories(indices))

    def check_memory(self, *, one_by_one: bool = False) -> None:
        """For many envs that each have a model, from what a few of them take."""
        n_envs, options = self.options.n_envs, self.options
        is_batched = self.source.batched_task(options) and not (one_by_one or options.env_wrapper)
        if n_envs > _ENVS_THAT_ALWAYS_FIT and not is_batched:
            _check_memory(self.factories(range(1))[0], n_envs)


class BackEnd(ABC):
    #: Whether a seed gives the episodes that it gives on `dummy`. A resume may move only among
    #: such back ends, and only they run evaluations.
    same_episodes_as_dummy = False
    #: Whether its envs can have a `render_mode`.
    can_draw = False
    #: Whether its envs run in other processes.
    has_workers = False
    #: The extra of pyproject.toml that it needs.
    extra: str | None = None
    #: The env keys that it cannot honour.
    refused_keys: tuple[str, ...] = ()

    def has_task(self, source: Source) -> bool:
        return True

    @abstractmethod
    def build(self, request: VecEnvRequest) -> VecEnv:
        """The innermost VecEnv, for a request that meets no `obstacle`."""

    def suits(self, request: VecEnvRequest) -> bool:
        """Whether `auto` should take it, for a request that meets no `obstacle`."""
        return False

    def favours_parallel_episodes(self, request: VecEnvRequest) -> bool:
        """Whether an evaluation is faster with an env for each episode than with one for all."""
        return False

    def obstacle(self, request: VecEnvRequest) -> str | None:
        """Why it cannot serve `request`, as the end of a sentence that starts with its name."""
        if not self.has_task(request.source):
            return f"does not have the task {request.source.spec.id}"
        if refused := [key for key in self.refused_keys if getattr(request.options, key)]:
            return f"cannot honour {', '.join(refused)}"
        if request.render_mode and not self.can_draw:
            return "cannot draw"
        return None


class PerEnvBackEnd(BackEnd):
    """It steps the envs that `make_env` gives, one by one, and so serves every task."""

    same_episodes_as_dummy = True
    can_draw = True

    @abstractmethod
    def vectorize(self, factories: list[Callable[[], gymnasium.Env]]) -> VecEnv: ...

    def build(self, request: VecEnvRequest) -> VecEnv:
        request.check_memory(one_by_one=True)
        return self.vectorize(request.factories(range(request.options.n_envs)))


class OtherEngine(BackEnd):
    """Its envs have no MjModel, so it draws nothing: no image, no model and no push."""

    def obstacle(self, request: VecEnvRequest) -> str | None:
        drawn = set(request.options.randomize or ()) - {"action_delay", "observation_noise"}
        return super().obstacle(request) or (
            f"cannot honour randomize.{min(drawn)}" if drawn else None
        )


def _check_memory(factory: Callable[[], gymnasium.Env], n_envs: int) -> None:
    release_unused_memory()  # Envs that are built in it would seem to cost nothing.
    with ExitStack() as cleanup:

        def bytes_of_one() -> float:
            """Builds envs until the process has clearly grown, since one may be very small."""
            start, built = resident_bytes(), 0
            while built < n_envs and resident_bytes() - start < _CLEAR_GROWTH:
                cleanup.enter_context(factory())
                built += 1
            return (resident_bytes() - start) / built

        bytes_of_one()  # The first envs also load libraries.
        size = bytes_of_one() * n_envs
    if size > (free := available_bytes()):
        raise ConfigError(
            f"n_envs: {n_envs:,} envs need about {size / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB "
            "of memory are free. Lower it."
        )


def pays_for_other_cores(source: Source, frames: int) -> bool:
    """Whether so many frames in one call take long enough to hand them to other cores."""
    cost = source.family.microseconds_per_frame(source.spec)
    return cost is not None and frames * cost >= _MICROSECONDS_THAT_PAY
