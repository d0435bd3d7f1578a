"""What the rest of the package may ask of a back end: the place where a VecEnv's envs run."""

from __future__ import annotations

from abc import ABC, abstractmethod
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from sb3_mujoco.envs.families import family_of
from sb3_mujoco.errors import ConfigError
from sb3_mujoco.machine import available_bytes, release_unused_memory, resident_bytes

if TYPE_CHECKING:
    from collections.abc import Callable, Collection

    import gymnasium
    from gymnasium.envs.registration import EnvSpec
    from stable_baselines3.common.vec_env import VecEnv

    from sb3_mujoco.config.env_options import VecEnvOptions
    from sb3_mujoco.config.imports import Importer

# Every back end takes `n_envs`, and `build_vec_env` applies the rest around what it builds.
_KEYS_OF_EVERY_BACK_END = (
    "conventions",
    "n_envs",
    "vec_env_wrapper",
    "encoder",
    "frame_stack",
    "normalize",
    "privileged",
    "reward_scale",
)
# Other cores pay once a step of all envs takes several times as long as waking them.
_MICROSECONDS_THAT_PAY = 600
_ENVS_THAT_ALWAYS_FIT = 128
_CLEAR_GROWTH = 50_000_000  # bytes


class VecEnvRequest(NamedTuple):
    spec: EnvSpec
    options: VecEnvOptions
    render_mode: str | None = None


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

    @abstractmethod
    def supported_keys(self) -> Collection[str]:
        """The env keys that `build` honours. A request that sets any other is refused."""

    @abstractmethod
    def has_task(self, spec: EnvSpec) -> bool: ...

    @abstractmethod
    def build(self, request: VecEnvRequest, importer: Importer) -> VecEnv:
        """The innermost VecEnv, for a request that meets no `obstacle`."""

    def suits(self, request: VecEnvRequest) -> bool:
        """Whether `auto` should take it, for a request that meets no `obstacle`."""
        return False

    def favours_parallel_episodes(self, request: VecEnvRequest) -> bool:
        """Whether an evaluation is faster with an env for each episode than with one for all."""
        return False

    def obstacle(self, request: VecEnvRequest) -> str | None:
        """Why it cannot serve `request`, as the end of a sentence that starts with its name."""
        from sb3_mujoco.config.env_options import VecEnvOptions

        if not self.has_task(request.spec):
            return f"does not have the task {request.spec.id}"
        supported = {*_KEYS_OF_EVERY_BACK_END, *self.supported_keys()}
        refused = [
            key
            for key, field in VecEnvOptions.model_fields.items()
            if key not in supported and getattr(request.options, key) != field.default
        ]
        if refused:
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

    def supported_keys(self) -> Collection[str]:
        from sb3_mujoco.config.env_options import EnvOptions
        from sb3_mujoco.config.sections import Fact

        per_env = EnvOptions.keys_with(Fact.PER_ENV)
        return ("action_repeat", "episode_length", "env_kwargs", *per_env)

    def has_task(self, spec: EnvSpec) -> bool:
        return True

    def build(self, request: VecEnvRequest, importer: Importer) -> VecEnv:
        from sb3_mujoco.envs.single import build_env

        factory = partial(build_env, request.spec, request.options, importer, request.render_mode)
        _check_memory(partial(factory, 0), request.options.n_envs)
        return self.vectorize([partial(factory, index) for index in range(request.options.n_envs)])


def _check_memory(factory: Callable[[], gymnasium.Env], n_envs: int) -> None:
    """For many envs, from what a few of them take."""
    if n_envs <= _ENVS_THAT_ALWAYS_FIT:
        return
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


def pays_for_other_cores(spec: EnvSpec, frames: int) -> bool:
    """Whether so many frames in one call take long enough to hand them to other cores."""
    cost = family_of(spec).microseconds_per_frame(spec)
    return cost is not None and frames * cost >= _MICROSECONDS_THAT_PAY
