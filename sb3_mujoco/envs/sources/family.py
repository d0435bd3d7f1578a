"""What the rest of the package may ask about a family of tasks."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from collections.abc import Mapping
    from pathlib import Path

    import gymnasium
    from gymnasium.envs.registration import EnvSpec

    from sb3_mujoco.config.conventions import Conventions
    from sb3_mujoco.config.imports import Importer
    from sb3_mujoco.envs.batch.simulator import Simulator
    from sb3_mujoco.envs.batch.task import Task
    from sb3_mujoco.envs.protocols import Snapshottable

#: Rough costs of a frame, in microseconds, for `TaskFamily.microseconds_per_frame`.
LIGHT_FRAME, HEAVY_FRAME = 30, 100


class TaskSettings(NamedTuple):
    """What a user has asked of one bare task."""

    #: `env_kwargs`, without `render_mode`.
    kwargs: dict[str, object]
    #: In frames. None keeps the task's own.
    episode_length: int | None
    render_mode: str | None
    importer: Importer
    conventions: Conventions
    #: The keys of `randomize`, with the fields under `also`.
    drawn: frozenset[str]
    #: False if no image of it will be made.
    is_shown: bool


class TaskFamily(ABC):
    """Tasks that are named, built and described in one way.

    A family's module is imported with the package, so it imports Gymnasium, NumPy and its
    simulator only inside methods. `resolve` and `owns` never import MuJoCo.
    """

    #: False if `ids` has to import the simulator, which globs and hints do not wait for.
    is_listed = True
    #: The extra of pyproject.toml that it needs.
    extra: str | None = None
    #: The package that RL Zoo must import before `gymnasium.make` knows the ids.
    gym_package: str | None = None
    #: The keyword of `gymnasium.make` that sets the length of an episode.
    episode_length_keyword = "max_episode_steps"
    #: All the keys of a config that set it.
    length_keys: tuple[str, ...] = ("episode_length", "env_kwargs.max_episode_steps")

    @abstractmethod
    def ids(self) -> list[str]: ...

    @abstractmethod
    def build(self, spec: EnvSpec, settings: TaskSettings) -> gymnasium.Env:
        """The bare task. One step is one frame."""

    def simulator(
        self, spec: EnvSpec, settings: TaskSettings, count: int, *, apart: bool
    ) -> Simulator:
        """:param apart: whether the envs that `build` gives must exist."""
        from sb3_mujoco.envs.batch.separate_envs import SeparateEnvs

        return SeparateEnvs([self.build(spec, settings) for _ in range(count)])

    def batched_task(self, spec: EnvSpec, kwargs: Mapping[str, object]) -> type[Task] | None:
        """The `Task` that `simulator` steps with these `env_kwargs`, if it has one."""
        return None

    def preset_entries(self, spec: EnvSpec) -> tuple[str, ...]:
        """The entries of a hyperparameter file that serve its kind, the most general first."""
        return ()

    def top_level(self, spec: EnvSpec, kwargs: Mapping[str, object]) -> float | None:
        """That of its curriculum."""
        return None

    def envpool_id(self, spec: EnvSpec) -> str | None:
        """EnvPool's name for the task, if it has it."""
        return None

    def resolve(self, spelling: str) -> str | None:
        """The id that `spelling` means in this family, if it means one."""
        return next((name for name in self.ids() if name.lower() == spelling.lower()), None)

    def spec(self, env_id: str) -> EnvSpec:
        """The spec for an id that `resolve` gave."""
        import gymnasium

        return gymnasium.registry.get(env_id) or gymnasium.envs.registration.EnvSpec(env_id)

    def owns(self, spec: EnvSpec) -> bool:
        """An env that was given as a class has that class as `spec.entry_point`."""
        return self.resolve(spec.id) == spec.id

    def registrations(self) -> list[EnvSpec]:
        """The specs to add to Gymnasium's registry when the package is imported."""
        return []

    def check(self, spec: EnvSpec, settings: TaskSettings) -> None:  # noqa: B027
        """Before training, refuse a task that has one of the usual mistakes."""

    def has_privileged(self, spec: EnvSpec) -> bool:
        """Whether its infos have observations for the critic, and its env their `n_privileged`."""
        return False

    def own_code(self, spec: EnvSpec) -> object:
        """The class or function that defines the task, if that can be a user's."""
        return None

    def own_models(self, spec: EnvSpec, kwargs: Mapping[str, object]) -> list[Path]:
        """The XML files that a user's task loads with these `env_kwargs`, if they are known."""
        return []

    def episode_length(self, spec: EnvSpec) -> int | None:
        """The task's own time limit, in frames."""
        return spec.max_episode_steps

    def return_range(self, spec: EnvSpec) -> tuple[float, float] | None:
        """The returns that count as 0 and as 1 in a report, for episodes of `episode_length`."""
        return None

    def microseconds_per_frame(self, spec: EnvSpec) -> int | None:
        """A rough cost that is the same on every machine. None keeps the envs in this process."""
        return None

    def source_files(self, spec: EnvSpec) -> list[Path]:
        """The code and the model that define the task, as far as they are known."""
        return []

    def video_kwargs(self, width: int, height: int) -> Mapping[str, int]:
        """The `env_kwargs` that give videos this size. With none, they keep the task's size."""
        return {}

    def snapshots_of(self, env: gymnasium.Env) -> Snapshottable | None:
        """What saves and restores `env`, if it is a task of this family that cannot do so."""
        return None
