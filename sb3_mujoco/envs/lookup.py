"""From an env's name to its source, which builds it."""

import sys
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import gymnasium
from gymnasium.envs.registration import EnvSpec

from sb3_mujoco.config.conventions import Conventions
from sb3_mujoco.config.env_options import EnvOptions
from sb3_mujoco.config.imports import Importer, up_to_date
from sb3_mujoco.config.randomize import Randomization
from sb3_mujoco.config.user_modules import code_held
from sb3_mujoco.config.values import to_mutable
from sb3_mujoco.envs.env_ids import resolve_env_id, without_module
from sb3_mujoco.envs.episode_lengths import refuse_two_lengths
from sb3_mujoco.envs.rendering.opengl import select_opengl
from sb3_mujoco.envs.sources import FAMILIES, TaskFamily, TaskSettings, family_of, listed_ids
from sb3_mujoco.envs.sources.own_tasks import ENTRY_POINT
from sb3_mujoco.errors import ConfigError

if TYPE_CHECKING:
    from sb3_mujoco.envs.batch.episodes import Episodes
    from sb3_mujoco.envs.batch.simulator import Simulator
    from sb3_mujoco.envs.batch.task import Task

#: An id, or the class of an env or of a `Task`, or a function that returns an env.
EnvName = str | Callable[..., object]
_OUTER_CONVENTIONS: ContextVar[Conventions | None] = ContextVar("conventions", default=None)


class Source(NamedTuple):
    """A task that has been found."""

    spec: EnvSpec
    family: TaskFamily
    importer: Importer
    #: False if its envs are drawn only for a `render_mode` or `pixels`, and may else lack looks.
    has_looks: bool = True

    def episodes(
        self,
        options: EnvOptions,
        render_mode: str | None = None,
        indices: range = range(1),
        *,
        apart: bool = False,
    ) -> "Episodes":
        from sb3_mujoco.envs.batch.episodes import Episodes

        return Episodes(
            partial(self.simulator, options, render_mode), options, indices, apart=apart
        )

    def simulator(
        self, options: EnvOptions, render_mode: str | None, count: int, *, apart: bool
    ) -> "Simulator":
        select_opengl()
        refuse_two_lengths(options, self.spec.id)
        token = _OUTER_CONVENTIONS.set(options.conventions)
        try:
            with code_held():
                settings = self.settings(options, render_mode)
                return self.family.simulator(self.spec, settings, count, apart=apart)
        finally:
            _OUTER_CONVENTIONS.reset(token)

    def bare_env(self, options: EnvOptions) -> gymnasium.Env:
        """Without our options. One step is one frame."""
        return self.simulator(options, None, 1, apart=True).env(0)

    def batched_task(self, options: EnvOptions) -> "type[Task] | None":
        return self.family.batched_task(self.spec, options.env_kwargs)

    def top_level(self, options: EnvOptions) -> float | None:
        return self.family.top_level(self.spec, to_mutable(options.env_kwargs))

    def when_evaluated(self, options: EnvOptions) -> dict[str, object]:
        """What the task itself asks to have in `env_kwargs` then."""
        task, top = self.batched_task(options), self.top_level(options)
        return {**(task.when_evaluated if task else {}), **({} if top is None else {"level": top})}

    def check(self, options: EnvOptions) -> None:
        self.family.check(self.spec, self.settings(options, None))

    def settings(self, options: EnvOptions, render_mode: str | None) -> TaskSettings:
        kwargs = to_mutable(options.env_kwargs)
        render_mode = render_mode or kwargs.get("render_mode")
        kwargs.pop("render_mode", None)
        changes = Randomization.parse(options.randomize or {}).fields
        drawn = frozenset(x for name, each in changes.items() for x in (name, *(each.also or ())))
        is_shown = bool(self.has_looks or render_mode or options.pixels)
        rest = self.importer, options.conventions, drawn, is_shown
        return TaskSettings(kwargs, options.episode_length, render_mode, *rest)


def find_source(env: EnvName, importer: Importer) -> Source:
    spec = _find_spec(env, importer)
    return Source(spec, family_of(spec), importer)


def _find_spec(env: EnvName, importer: Importer) -> EnvSpec:
    select_opengl()  # A package that registers envs may import mujoco.
    if callable(env):
        return _spec_of(up_to_date(env))
    if not isinstance(env, str):
        raise ConfigError(f"Expected an env's id, its class or a function that makes it: {env!r}.")
    env_id = resolve_env_id(env, importer)
    if spec := _spec_in_a_family(env_id):
        return spec
    if without_module(env_id) in gymnasium.registry:
        return gymnasium.spec(without_module(env_id))
    source, _, name = env_id.rpartition(":")
    if source.endswith(".py"):
        return _spec_of(getattr(importer.import_file(Path(source)), name))
    return _spec_of(importer.import_function(env_id.replace(":", ".")))


def known_spec(env_id: str) -> EnvSpec | None:
    """The spec for an id that a run has stored, if it can be had without importing anything."""
    if spec := gymnasium.registry.get(without_module(env_id)):
        return spec
    return _spec_in_a_family(env_id) if env_id in listed_ids() else None


def _spec_in_a_family(env_id: str) -> EnvSpec | None:
    for family in FAMILIES.values():
        if family.resolve(env_id) == env_id:
            return family.spec(env_id)
    return None


def _spec_of(factory: Callable[..., Any]) -> EnvSpec:
    name = getattr(factory, "__name__", "")
    env_id = f"custom/{name if name.isidentifier() and name.isascii() else 'Env'}"
    tasks = sys.modules.get("sb3_mujoco.envs.batch.task")
    if tasks and isinstance(factory, type) and issubclass(factory, tasks.Task):
        return EnvSpec(env_id, ENTRY_POINT, kwargs={"task": factory})
    return EnvSpec(env_id, factory)


def with_outer_conventions(options: Mapping[str, object]) -> dict[str, object]:
    """A user's function may make its env with `make_env`, which then belongs to the same run."""
    outer = _OUTER_CONVENTIONS.get()
    return {**({"conventions": outer} if outer else {}), **options}
